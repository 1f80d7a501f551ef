//! The ways to run a consumer: one file each, and one line in [`ALL`].

mod definition;
#[cfg(test)]
pub mod fake;
mod jvm;
mod lines;
mod native;
mod program;

pub use definition::{Client, Driver, Options, Worker};

pub static ALL: &[&Client] = &[&native::CLIENT, &jvm::CLIENT, &program::CLIENT];
