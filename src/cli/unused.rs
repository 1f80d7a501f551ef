//! Flags that nothing in a plan would use.

use std::collections::BTreeSet;

use anyhow::Result;

use super::given::Given;
use crate::model::error::refuse;
use crate::run::plan::Plan;
use crate::scenario::Need;
use crate::strategy::Sink;

/// An unused flag gets a notice. Sweeping one is refused, since noise would pass for its effect.
pub fn check(given: &Given, plan: &Plan, notices: &mut BTreeSet<String>) -> Result<()> {
    let runs = |name: &str| plan.scenarios.iter().any(|scenario| scenario.name == name);
    let needs = |need| plan.scenarios.iter().any(|scenario| scenario.has(need));
    let has_faults = plan
        .scenarios
        .iter()
        .any(|scenario| scenario.fault.is_some());
    let rejects = needs(Need::Rejection)
        || needs(Need::CommitErrors)
        || !given.values("fail-commit").is_empty();
    let uses: [(&[&str], bool, &str); 8] = [
        (&["faults", "fault-at"], has_faults, "--scenario crash"),
        (&["throughput"], runs("paced"), "--scenario paced"),
        (
            &["outage"],
            runs("broker-outage"),
            "--scenario broker-outage",
        ),
        (&["commit-error"], rejects, "--fail-commit"),
        (
            &["commit-error-rate"],
            needs(Need::CommitErrors),
            "--scenario commit-errors",
        ),
        (
            &["reset-to", "reset-partitions"],
            runs("reset") || runs("seek"),
            "--scenario reset",
        ),
        (
            &["auto-offset-reset"],
            needs(Need::ResetPolicy) || needs(Need::NewPartitions),
            "--scenario new-group-id",
        ),
        (
            &["store"],
            plan.strategies
                .iter()
                .any(|strategy| strategy.sink == Sink::Store),
            "--strategy external-store",
        ),
    ];
    for (flags, _, user) in uses.into_iter().filter(|(_, is_used, _)| !is_used) {
        for flag in flags {
            let words =
                format!("nothing in this run uses --{flag}. It is for the likes of {user}.");
            if plan.cells[0]
                .swept
                .iter()
                .any(|swept| swept.name.replace('.', "-") == *flag)
            {
                refuse!("{words}");
            }
            notices.extend((!given.values(flag).is_empty()).then_some(words));
        }
    }
    Ok(())
}
