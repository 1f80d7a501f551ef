//! The ways to run a consumer: one file each, and one line in [`ALL`].

mod definition;
mod java_settings;
mod jvm;
mod native;
mod program;
mod recipe;
#[cfg(test)]
pub mod tests;

pub use definition::{Client, Driver, Options, Worker};

pub static ALL: &[&Client] = &[&native::CLIENT, &jvm::CLIENT, &program::CLIENT];
