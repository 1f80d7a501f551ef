//! Measures what each way of committing Kafka offsets costs, and what it repeats or loses in a
//! crash. The product is the `commitbench` binary; the library exports only what the binary and
//! `cargo bench` need.

mod analyse;
mod bench;
mod cli;
mod consumer;
mod control;
mod driver;
mod fault;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod history;
mod judge;
mod model;
mod plan;
mod report;
mod run;
mod runner;
mod saved;
mod stats;
mod store;
mod strategy;
mod worker;

pub use bench::{Bench, Measurement};
pub use cli::{command, run};
