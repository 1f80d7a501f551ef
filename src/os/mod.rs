//! The operating system: clock, signals, processes and scratch space.

pub mod clock;
pub mod interrupt;
pub mod java;
pub mod machine;
pub mod process;
pub mod scratch;
pub mod text;
mod usage;
mod watcher;

/// Writes a line to standard error, which may have been closed.
pub fn say(line: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{line}");
}
