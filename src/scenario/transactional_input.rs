//! Aborted records and transaction markers take up offsets, so offsets have gaps and lag never
//! reaches zero. Neither is a loss.

use super::{Definition, Input};

pub static DEFINITION: Definition = Definition {
    name: "transactional-input",
    summary: "Drain a backlog written in transactions, some of them aborted",
    input: Input::Transactions,
    beyond_embedded: Some("it ignores transactions"),
    ..Definition::BASE
};
