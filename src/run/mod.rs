//! From a plan to saved results.

mod baseline;
pub mod describe;
pub mod engine;
mod evidence;
pub mod folder;
mod gauge;
pub mod matrix;
mod neighbours;
mod overlap;
pub mod progress;
mod room;
mod sink;
pub mod trial;
pub mod tune;
pub mod unsaved;
mod warm_up;
