//! A long stretch of work reaches a service's rare paths.

use super::{BASE, Scenario};

pub static UNHINDERED: Scenario = Scenario {
    name: "unhindered",
    summary: "Run without faults, and check every commit",
    script: |trial| trial.work(trial.plan.stall),
    ..BASE
};
