//! On three local brokers, a real failover. Elsewhere the proxy keeps the cluster away.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "broker-outage",
    summary: "Kill the coordinator (three local brokers), or cut all links for --outage",
    fault: Fault::new("outage", |stage, _| {
        if stage.kill_coordinator()? {
            stage.await_commit()?;
            return stage.restart_brokers();
        }
        stage.cut(&stage.workers(), stage.workload().outage.0)?;
        stage.await_commit()
    }),
    needs: &[
        Need::Proxy,
        Need::OneFault,
        Need::Stalls,
        Need::WholeCluster,
    ],

    ..Definition::BASE
};
