//! The operating system: clock, signals, processes and scratch space.

pub mod clock;
pub mod file;
pub mod folder;
pub mod interrupt;
pub mod java;
pub mod keeper;
pub mod log;
pub mod machine;
pub mod outputs;
pub mod peer;
pub mod process;
pub mod runtime;
pub mod scratch;
pub mod server;
pub mod terminal;
pub mod text;
pub mod tree;
pub mod usage;
mod watcher;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Writes a line to standard error, which may have been closed.
pub fn say(line: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// No lock here guards an invariant that a panic could break.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
