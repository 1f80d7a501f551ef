//! A blocking commit and a close have no deadline of their own, so the grace period is theirs.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "restart-during-outage",
    summary: "Cut a consumer off, SIGTERM it, SIGKILL it after --grace-period, start it again",
    fault: Fault::new("restart", |stage, victim| {
        stage.cut(&[victim], 2 * stage.workload().grace_period.0)?;
        stage.stop(&[victim])?;
        stage.replace(victim)
    }),
    needs: &[Need::Proxy, Need::OneFault, Need::Stalls],

    ..Definition::BASE
};
