//! Plain data shared by every layer: what to run, what happened, what came out.

pub mod chance;
pub mod distribution;
pub mod error;
pub mod event;
pub mod job;
pub mod produced;
pub mod record;
pub mod results;
pub mod suggest;
pub mod time;
pub mod timeline;
pub mod trial;
pub mod workload;
