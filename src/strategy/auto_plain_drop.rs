//! A control: closing polls, so prefetched records are stored and committed, and never handled.
//! This is what dropping an rdkafka consumer does under auto commit.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "auto-plain-drop",
    summary: "Like auto, but closes without pausing its partitions first",
    role: Role::Control,
    cadence: Cadence::ClientTimer,
    commits_on_revoke: true,
    threads: Threads::Free,
    pauses_before_close: false,
    ..Definition::BASE
};
