//! The client does everything. librdkafka stores an offset inside `poll`, before the handler
//! runs, and commits it from a background thread: a crash in mid-handler can lose that record.

use super::prelude::*;

pub static DEFINITION: Definition = Definition {
    name: "auto",
    summary: "The client commits on its own timer, and on close",
    claims: Guarantee::None,
    role: Role::Core,
    cadence: Cadence::ClientTimer,
    build: |_| Ok(Box::new(Auto)),
};

struct Auto;

impl Strategy for Auto {}
