//! The one place where trials become figures. Only `ok` trials count towards them.

mod capacity;
mod cell;
pub mod choice;
pub mod crashes;
pub mod exposure;
mod group;
mod harm;
pub mod latency;
pub mod limits;

pub use cell::{
    CRASH, Design, PACED, RESTART, RESTART_COMMIT_REJECTED, STEADY, Scenario, Summary, label,
};
pub use group::{Group, name};
pub use harm::Harm;
