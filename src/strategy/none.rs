//! The ceiling on throughput. Every restart begins again from the start.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "none",
    summary: "Never commits",
    cadence: Cadence::Never,
    threads: Threads::Free,
    ..Definition::BASE
};
