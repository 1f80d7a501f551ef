//! Scaling out and in. From one consumer the group goes to 3, 2, 3, 2 and so on.

use super::definition::*;

pub static REBALANCE: Scenario = Scenario {
    name: "rebalance",
    summary: "Two consumers join, and then one of them keeps leaving and rejoining",
    fault: Fault::new("rebalance", |runner, _, worker| {
        match runner.group.workers().len() as u32 - runner.spec.workload.consumers {
            0 => runner.add_workers(2).and(fired("members join")),
            1 => runner.add_workers(1).and(fired("a member joins")),
            _ => runner.stop(&[worker]).and(fired("SIGTERM")),
        }
    }),
    needs: &[Need::TwoMoreConsumers],
    ..Scenario::BASE
};
