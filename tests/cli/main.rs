//! Runs the binary as a user would.

mod bad_input;
mod exact;
mod kafka;
mod local;
mod measures;
mod security;
mod shared_cluster;
mod signals;
mod support;
mod troubles;
mod troubles_on_kafka;
