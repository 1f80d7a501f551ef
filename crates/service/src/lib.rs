//! Runs someone else's consumer: starts it, finds its effects, and stands between it and what it
//! writes to. `run --worker` and `verify` both use this. docs/services.md is its manual.

pub mod database;
pub mod downstream;
pub mod effects;
pub mod flags;
pub mod launch;
pub mod network;
pub mod placeholder;
pub mod programs;
pub mod shared_cluster;
pub mod sink;
pub mod source;
pub mod view;
