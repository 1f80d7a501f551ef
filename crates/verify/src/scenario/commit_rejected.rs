//! A commit that meets a rebalance in the middle of work. A service may throw work away with it.

use super::{BASE, Scenario, Trials};
use crate::coverage::{KAFKA, REJECTED};
use crate::history::Event;
use crate::plan::Plan;
use crate::profile::Profile;
use commitbench_kafka::broker::proxy::ConsumerRequest;

/// Enough for a service that gives up after three tries.
const REJECTIONS: u32 = 4;

pub static COMMIT_REJECTED: Scenario = Scenario {
    name: "commit-rejected",
    summary: "Reject a commit and its retries",
    trials: unless_share_group,
    script: |trial| {
        trial.reject_next_commit(REJECTIONS)?;
        trial
            .await_event(trial.plan.commit_timeout, |event| {
                *event == Event::CommitRejected
            })
            .map(drop)
    },
    struck: |event| *event == Event::CommitRejected,
    why_not_injected: "it made no commit to reject. If it commits seldom, raise --stall",
    ..BASE
};

pub fn unless_share_group(plan: &Plan, profile: &Profile) -> Trials {
    match profile.subscription.is_share {
        true => Err("a share group has no commits to reject"),
        false if plan.skips(&[KAFKA, ConsumerRequest::Commit.name(), REJECTED]) => {
            Err("--skip leaves its commits alone")
        }
        false => (BASE.trials)(plan, profile),
    }
}
