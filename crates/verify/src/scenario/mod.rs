//! The scenarios. Each is one file, with a short script over a trial's methods, and is listed in [`ALL`].
//!
//! Most scripts begin once the service is at work. Every trial then ends in the same way, with a kill,
//! a restart and a drain. A script that returns during a stall has the service killed in it.

mod backlog;
mod bad_record;
mod commit_rejected;
mod connection_cut;
mod crash;
mod down_at_start;
mod downstream_fails;
mod no_offsets;
mod poll_edges;
mod restart;
mod stall;
pub mod stall_log;
mod stall_rebalance;
mod stall_restart;
mod unhindered;

use anyhow::Result;

use crate::history::{Event, History};
use crate::plan::Plan;
use crate::profile::Profile;
use crate::trial::Trial;
use commitbench_service::effects::Step;

pub use backlog::BACKLOG;
pub use commit_rejected::COMMIT_REJECTED;
pub use connection_cut::CONNECTION_CUT;
pub use crash::AIMED;
pub use down_at_start::DOWN_AT_START;
pub use downstream_fails::DOWNSTREAM_FAILS;
pub use no_offsets::NO_OFFSETS;
pub use stall::STALL;
pub use unhindered::UNHINDERED;

pub static ALL: [&Scenario; 17] = [
    &unhindered::UNHINDERED,
    &backlog::BACKLOG,
    &stall::STALL,
    &stall_log::STALL_LOG,
    &stall_restart::STALL_RESTART,
    &stall_rebalance::STALL_REBALANCE,
    &downstream_fails::DOWNSTREAM_FAILS,
    &down_at_start::DOWN_AT_START,
    &poll_edges::POLL_EDGES,
    &bad_record::BAD_RECORD,
    &connection_cut::CONNECTION_CUT,
    &commit_rejected::COMMIT_REJECTED,
    &no_offsets::NO_OFFSETS,
    &crash::CRASH,
    &crash::AIMED,
    &restart::RESTART,
    &restart::COMMIT_REJECTED,
];

/// It is a scenario of the verdict only if it lost a record itself.
pub static WARM_UP: Scenario = Scenario {
    name: "warm-up",
    summary: "Start for the first time, without faults",
    ..BASE
};

/// A trial for each step that a scenario strikes, or why it cannot be tried on this service.
pub type Trials = Result<Vec<Option<Step>>, &'static str>;

pub struct Scenario {
    pub name: &'static str,
    pub summary: &'static str,
    pub is_default: bool,
    pub trials: fn(&Plan, &Profile) -> Trials,
    pub script: fn(&mut Trial) -> Result<()>,
    /// Whether the script begins before the service does, and starts it.
    pub script_starts_service: bool,
    /// Whether kinds of request that first come while it works are failed and stalled.
    pub fails_new_requests: bool,
    /// Whether one instance runs, whatever `--consumers` says.
    pub has_one_consumer: bool,
    /// Whether a commit that passes an unfinished record ends the script with a kill.
    pub kills_at_early_commit: bool,
    /// Whether this event shows that its fault was injected.
    pub struck: fn(&Event) -> bool,
    /// Why it may not have.
    pub why_not_injected: &'static str,
    /// Whether it has a trial for each step or dependency.
    pub has_trial_for_each_step: bool,
    /// Whether `--max-duplicates` applies. A scenario that upsets commits on purpose repeats more.
    pub limits_duplicates: bool,
    /// Whether the group begins with offsets.
    pub has_offsets: bool,
    /// What else its history shows of the service.
    pub note: fn(&History) -> Option<String>,
}

const BASE: Scenario = Scenario {
    name: "",
    summary: "",
    is_default: true,
    trials: |_, profile| Ok(vec![profile.steps.first().cloned()]),
    script: |_| Ok(()),
    script_starts_service: false,
    fails_new_requests: true,
    has_one_consumer: false,
    kills_at_early_commit: true,
    struck: |event| matches!(event, Event::Started(_)),
    why_not_injected: "",
    has_trial_for_each_step: false,
    limits_duplicates: false,
    has_offsets: true,
    note: |_| None,
};

fn at_each(steps: impl Iterator<Item = Step>, if_none: &'static str) -> Trials {
    Some(Vec::from_iter(steps.map(Some)))
        .filter(|all| !all.is_empty())
        .ok_or(if_none)
}
