//! On three local brokers, a real failover. Elsewhere the proxy keeps the cluster away.

use std::time::Duration;

use super::cut::cut;
use super::definition::*;
use super::inject::await_commit;

pub static BROKER_OUTAGE: Scenario = Scenario {
    name: "broker-outage",
    summary: "Kill the coordinator (three local brokers), or cut all links for --outage",
    fault: Fault::new("outage", act),
    needs: &[
        Need::Proxy,
        Need::OneFault,
        Need::UnevenRate,
        Need::WholeCluster,
        Need::FullSession,
    ],
    flags: &["outage"],
    ..Scenario::BASE
};

fn act(runner: &mut Runner, topic: &Topic, _: WorkerId) -> Result<Outcome> {
    if topic.broker.can_fail_over() {
        topic.broker.kill_coordinator(&runner.spec.group)?;
        await_commit(runner, Duration::ZERO)?;
        return topic
            .broker
            .restart_nodes()
            .and(fired("coordinator killed"));
    }
    let outage = runner.spec.workload.outage.0;
    let outcome = cut(runner, &runner.group.workers(), outage, "connections cut");
    await_commit(runner, outage).and(outcome)
}
