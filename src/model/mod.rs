//! Plain data that every layer shares.

pub mod burst;
pub mod habits;
pub mod job;
pub mod kinds;
pub mod pace;
pub mod program;
pub mod queue;
pub mod spec;
pub mod tail;
pub mod workload;
