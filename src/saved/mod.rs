//! The format of `results.json`. Reports are drawn from these types and nothing else, and no code
//! that runs a trial uses them, so either can change without the other.

pub mod distribution;
pub mod program;
pub mod results;
pub mod timeline;
pub mod trial;
pub mod upgrade;
pub mod workload;
