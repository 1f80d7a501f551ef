//! What happened in one trial, on one clock. The runner writes it, and analysis reads nothing else.

pub mod file;
mod soundness;
mod types;

pub use types::*;
