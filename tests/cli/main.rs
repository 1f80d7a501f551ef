//! Runs the binary as a user would.

mod bad_input;
mod exact;
mod measures;
mod signals;
mod support;
