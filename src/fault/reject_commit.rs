//! A commit that meets a rebalance at a deploy.

use super::definition::*;

/// Only a strategy that commits again gets its last offsets in.
pub static RESTART_COMMIT_REJECTED: Scenario = Scenario {
    name: "restart-commit-rejected",
    summary: "SIGTERM a consumer, and reject its next commit",
    in_default_run: true,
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
