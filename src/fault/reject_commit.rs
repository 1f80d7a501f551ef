//! A deploy during a rebalance. Only a strategy that commits again gets its last offsets in.

use super::definition::*;

pub static RESTART_COMMIT_REJECTED: Scenario = Scenario {
    name: "restart-commit-rejected",
    summary: "As restart, but the first commit after the signal is rejected",
    in_default_run: true,
    fault: Fault::new("restart", act),
    needs: &[Need::Proxy, Need::Rejection, Need::Restarts],
    flags: &["commit-error"],
    ..Scenario::BASE
};

fn act(runner: &mut Runner, _: &Topic, worker: WorkerId) -> Result<Outcome> {
    runner.link(worker)?.reject_next_commit(true);
    runner.stop(&[worker])?;
    runner.await_last_requests()?;
    let is_still_armed = runner.link(worker)?.reject_next_commit(false);
    runner.replace(worker)?;
    match is_still_armed {
        true => missed("no commit followed the signal, so there was none to reject"),
        false => fired("next commit rejected, SIGTERM"),
    }
}
