//! Scaling out and in. From one consumer the group goes to 3, 2, 3, 2 and so on.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "rebalance",
    summary: "Two consumers join; then one leaves and joins by turns",
    fault: Fault::new("rebalance", |stage, victim| {
        match stage.workers().len() as u32 - stage.workload().consumers {
            0 => stage.add_workers(2),
            1 => stage.add_workers(1),
            _ => stage.stop(&[victim]),
        }
    }),
    needs: &[Need::Newcomers],

    ..Definition::BASE
};
