//! What a run will do, down to the spec of each trial. Nothing here starts anything.

pub mod cadence;
mod cases;
pub mod check;
pub mod compatibility;
mod copies;
pub mod estimate;
pub mod input;
pub mod length;
pub mod paced;
pub mod schedule;
pub mod settings;
pub mod spec;
pub mod warnings;

pub use cases::{Case, CellPlan, Plan, WarmUpFigures};
