//! An out-of-memory kill or a lost machine: nothing gets to run on the way down.

use super::{BASE, Scenario};
use crate::history::Event;

pub static CRASH: Scenario = KILL;

const KILL: Scenario = Scenario {
    name: "crash",
    summary: "SIGKILL a consumer, then start it again",
    script: |trial| {
        trial.work_for_a_random_time()?;
        trial.kill()
    },
    struck: |event| matches!(event, Event::Killed(_)),
    fails_new_requests: false,
    limits_duplicates: true,
    ..BASE
};

/// Random kills seldom meet the peak of duplicates, and miss a chance of loss of a millisecond.
pub static AIMED: Scenario = Scenario {
    name: "crash-aimed",
    summary: "SIGKILL before a commit, and during a hang",
    script: |trial| {
        // The commit before begins a whole cycle.
        let commits = trial.commits();
        if trial.wait(trial.plan.commit_timeout, |tally| tally.commits > commits)? {
            trial.freeze_at_next_commit()?;
        }
        trial.kill()?;
        trial.catch_up()?;
        trial.stall(
            trial
                .plan
                .stall
                .min(trial.plan.commit_interval.mul_f64(1.2)),
        )
    },
    ..KILL
};
