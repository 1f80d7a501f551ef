//! The user's own program, held to the claim that most consumers mean to make.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "worker-cmd",
    summary: "Your own consumer, given with --worker-cmd",
    role: Role::Custom,
    cadence: Cadence::Unknown,
    ..Definition::BASE
};
