//! A deploy: the service finishes its work, commits and closes.

use anyhow::Result;

use super::commit_rejected::unless_share_group;
use super::{BASE, Scenario};
use crate::history::Event;
use crate::trial::Trial;

pub static RESTART: Scenario = Scenario {
    name: "restart",
    summary: "SIGTERM a consumer, then start it again",
    is_default: false,
    script: |trial| {
        trial.work_for_a_random_time()?;
        stop(trial)
    },
    struck: |event| matches!(event, Event::Terminated(_)),
    fails_new_requests: false,
    limits_duplicates: true,
    ..BASE
};

/// Only a service that commits again gets its last offsets in.
pub static COMMIT_REJECTED: Scenario = Scenario {
    name: "restart-commit-rejected",
    summary: "SIGTERM a consumer, and reject its next commit",
    trials: unless_share_group,
    script: |trial| {
        trial.work_for_a_random_time()?;
        trial.reject_next_commit(1)?;
        stop(trial)
    },
    struck: |event| *event == Event::CommitRejected,
    why_not_injected: "no commit followed the signal, so there was none to reject",
    fails_new_requests: false,
    limits_duplicates: true,
    ..BASE
};

fn stop(trial: &mut Trial) -> Result<()> {
    let instance = trial.terminate()?;
    trial.await_exit(instance, trial.plan.grace_period)
}
