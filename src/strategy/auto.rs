//! The client does everything. librdkafka stores an offset inside `poll`, before the handler
//! runs, and commits it from a background thread: a crash in mid-handler can lose that record.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "auto",
    summary: "Auto commit: the client commits on a timer, and on close",
    claims: Guarantee::None,
    role: Role::Core,
    cadence: Cadence::ClientTimer,
    commits_on_revoke: true,
    threads: Threads::Free,
    is_in_java_worker: true,
    ..Definition::BASE
};
