//! From a plan to saved results.

mod baseline;
mod broadcast;
pub mod describe;
pub mod engine;
mod evidence;
mod load_monitor;
mod overlap;
pub mod progress;
mod resources;
pub mod scheduler;
mod sink;
mod timed;
pub mod trial;
pub mod tune;
pub mod unsaved;
mod warm_up;
