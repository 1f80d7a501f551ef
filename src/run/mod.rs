//! From a plan to saved results.

mod alone;
pub mod describe;
mod disk;
mod effects;
pub mod engine;
mod evidence;
pub mod folder;
mod gauge;
pub mod matrix;
pub mod progress;
pub mod trial;
pub mod tune;
