//! A commit that meets a rebalance, at a deploy or in the middle of work.

use super::definition::*;
use super::stall::await_fetched_records;

/// Enough for a program that gives up after three tries.
const REJECTIONS: u32 = 4;

/// Only a strategy that commits again gets its last offsets in.
pub static RESTART_COMMIT_REJECTED: Scenario = Scenario {
    name: "restart-commit-rejected",
    summary: "SIGTERM a consumer, and reject its next commit",
    in_default_run: true,
    in_default_gate: true,
    fault: Fault::new("restart", act),
    needs: &[Need::Proxy, Need::Rejection, Need::Restarts],
    flags: &["commit-error"],
    ..Scenario::BASE
};

fn act(runner: &mut Runner, _: &Topic, worker: WorkerId) -> Result<Outcome> {
    runner.link(worker)?.reject_next_commit(1);
    runner.stop(&[worker])?;
    runner.await_last_requests()?;
    let is_still_armed = runner.link(worker)?.reject_next_commit(0) > 0;
    runner.replace(worker)?;
    match is_still_armed {
        true => missed("no commit followed the signal, so there was none to reject"),
        false => fired("next commit rejected, SIGTERM"),
    }
}

/// A program may throw work away with the commit.
pub static COMMIT_REJECTED: Scenario = Scenario {
    name: "commit-rejected",
    summary: "Reject a commit in mid-run, and its retries",
    in_default_gate: true,
    fault: Fault::new("rejection", in_mid_run),
    needs: &[
        Need::Gate(0),
        Need::Proxy,
        Need::UnevenRate,
        Need::Rejection,
        Need::ShortBacklog,
    ],
    flags: &["commit-error", "stall"],
    ..Scenario::BASE
};

fn in_mid_run(runner: &mut Runner, _: &Topic, worker: WorkerId) -> Result<Outcome> {
    runner.arm_if_loss_is_forbidden();
    runner.link(worker)?.reject_next_commit(REJECTIONS);
    let has_struck =
        runner.wait_at_most(commit_timeout(runner), "a commit to reject", |runner| {
            runner.group.members[worker].was_rejected
                || runner.has_ended(worker)
                || has_run_out(runner)
        })?;
    match has_struck && runner.group.members[worker].was_rejected {
        true => await_fetched_records(runner).and(fired("a commit rejected")),
        false => Ok(Outcome::NotReached),
    }
}
