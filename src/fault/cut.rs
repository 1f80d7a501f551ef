//! A load balancer or a broker restart drops a worker's connections. A commit in flight gets no
//! answer, whether or not it was applied.

use std::time::Duration;

use super::definition::*;
use super::inject::await_commit;
use super::restart::restart;

pub static DISCONNECT: Scenario = Scenario {
    name: "disconnect",
    summary: "Cut a consumer's connections, which it may open again at once",
    fault: Fault::new("cut", |runner, _, worker| {
        let outcome = cut(runner, &[worker], Duration::ZERO, "connections cut");
        await_commit(runner, Duration::ZERO).and(outcome)
    }),
    needs: &[Need::Proxy, Need::UnevenRate, Need::FullSession],
    ..Scenario::BASE
};

/// A blocking commit and a close have no deadline of their own, so the grace period is theirs.
pub static RESTART_DURING_OUTAGE: Scenario = Scenario {
    name: "restart-during-outage",
    summary: "Cut a consumer off, SIGTERM it, SIGKILL it after --grace-period, start it again",
    fault: Fault::new("restart", |runner, _, worker| {
        let outage = 2 * runner.spec.workload.grace_period.0;
        let outcome = cut(runner, &[worker], outage, "connections cut, SIGTERM");
        restart(runner, worker).and(outcome)
    }),
    needs: &[Need::Proxy, Need::OneFault, Need::UnevenRate],
    ..Scenario::BASE
};

/// Closes the workers' connections, and refuses new ones for `outage`.
pub fn cut(
    runner: &Runner,
    workers: &[WorkerId],
    outage: Duration,
    action: &str,
) -> Result<Outcome> {
    let mut any = false;
    for &worker in workers {
        any |= runner.link(worker)?.has_connections();
        runner.link(worker)?.cut(outage);
    }
    if any {
        fired(action)
    } else {
        missed("no connection was open through the proxy")
    }
}
