//! The operating system: clock, signals, processes and scratch space.

pub mod clock;
pub mod interrupt;
pub mod machine;
pub mod process;
pub mod scratch;
mod usage;
mod watcher;
