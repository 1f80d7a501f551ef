//! Plain data shared by every layer: what to run, what happened, what came out.

pub mod distribution;
pub mod results;
pub mod time;
pub mod trial;
pub mod workload;
