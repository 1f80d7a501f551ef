//! The one place where trials become figures. Only `ok` trials count towards them.

mod cell;
pub mod choice;
pub mod exposure;
mod group;
mod harm;
pub mod latency;
mod limits;

pub use cell::{CRASH, Design, PACED, RESTART, STEADY, Scenario, Summary, label};
pub use group::{Group, name};
pub use harm::Harm;
