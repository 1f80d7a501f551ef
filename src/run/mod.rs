//! From a plan to saved results.

mod alone;
pub mod describe;
pub mod engine;
mod evidence;
pub mod folder;
mod gauge;
pub mod matrix;
mod neighbours;
pub mod progress;
mod room;
mod sink;
pub mod trial;
pub mod tune;
