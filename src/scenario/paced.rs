//! The producer never waits for the consumer, so a stall shows in every record behind it.

use super::{Definition, Input};

pub static DEFINITION: Definition = Definition {
    name: "paced",
    summary: "Follow a live producer that sends at a fixed rate",
    input: Input::Paced,
    ..Definition::BASE
};
