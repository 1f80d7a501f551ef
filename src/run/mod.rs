//! From a plan to saved results.

mod baseline;
mod broadcast;
pub mod describe;
pub mod engine;
mod evidence;
mod gauge;
pub mod matrix;
mod overlap;
pub mod progress;
mod resources;
mod sink;
mod timed;
pub mod trial;
pub mod tune;
pub mod unsaved;
mod warm_up;
