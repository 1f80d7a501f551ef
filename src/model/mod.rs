//! Plain data that every layer shares.

pub mod chance;
pub mod error;
pub mod event;
pub mod job;
pub mod kinds;
pub mod produced;
pub mod ranges;
pub mod record;
pub mod spec;
pub mod suggest;
pub mod time;
pub mod workload;
