//! From a plan to saved results.

mod alone;
pub mod describe;
mod effects;
pub mod engine;
mod evidence;
pub mod folder;
mod gauge;
pub mod matrix;
pub mod progress;
mod room;
pub mod trial;
pub mod tune;
