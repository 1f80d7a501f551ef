//! Plain data that every layer shares.

pub mod chance;
pub mod effect_source;
pub mod error;
pub mod event;
pub mod habits;
pub mod ids;
pub mod job;
pub mod kinds;
pub mod pace;
pub mod placeholder;
pub mod produced;
pub mod program;
pub mod queue;
pub mod ranges;
pub mod record;
pub mod request_fault;
pub mod secret;
pub mod shell;
pub mod spec;
pub mod suggest;
pub mod tail;
pub mod time;
pub mod workload;
pub mod yields;
