//! Turns saved trials into figures, verdicts and a ranking. Every command reads these answers, so
//! no two can disagree on one results file. Nothing here does I/O or words anything.

mod burst;
mod capacity;
mod cell;
pub mod change;
pub mod choice;
pub mod crashes;
pub mod duplicates;
pub mod exposure;
mod group;
mod harm;
pub mod latency;
pub mod limits;
pub mod ranking;
pub mod regression;
pub mod sweep;
pub mod verdict;

pub use cell::{Design, Scenario, Summary, label};
pub use group::{Group, TimedBy, tally};
pub use harm::Harm;
