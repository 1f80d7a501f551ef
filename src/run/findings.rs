//! Sentences on what happened in a trial that its figures do not show.

use super::plan::Slot;
use super::support;
use crate::check::records::Tally;
use crate::check::timings::Timings;
use crate::model::workload::OffsetReset;
use crate::scenario::{Input, Need};
use crate::supervisor::Group;

pub fn list(group: &Group, slot: Slot, tally: &Tally, timings: &Timings) -> Vec<String> {
    let (workload, scenario) = (&group.setup.job.workload, slot.scenario);
    let mut findings = group.findings.clone();
    let mut add =
        |happened: bool, finding: &str| findings.extend(happened.then(|| finding.to_owned()));
    add(
        group.members.iter().any(|member| member.overdue),
        &format!(
            "A worker had not closed when the grace period of {} ran out, and was killed.",
            workload.grace_period
        ),
    );
    add(
        group.members.iter().any(|member| member.evictions.0 > 0),
        "The group evicted a running worker, which lost its partitions.",
    );
    add(
        timings.backwards > 0,
        "The committed offset went backwards: a commit landed after one that was further on.",
    );
    add(
        scenario.input == Input::Paced && tally.unseen > 0,
        "The consumer fell behind the producer and was cut off, so end-to-end latency is understated.",
    );
    add(
        tally.total.lost > 0
            && workload.auto_offset_reset == OffsetReset::Latest
            && (scenario.has(Need::ResetPolicy) || scenario.has(Need::NewPartitions)),
        "auto.offset.reset=latest skipped records where the group had no valid offset.",
    );
    add(
        support::meets_strict_rebalances(slot, workload, group.setup.broker.info.kind),
        "The embedded broker rejects commits as soon as a rebalance starts, which Kafka does not, so duplicates may be overstated.",
    );
    let requests = group
        .setup
        .proxy
        .as_ref()
        .map_or(0, |proxy| proxy.seen().commits.requested);
    add(
        workload.fail_commit.last() > Some(&requests),
        "The trial made too few commit requests to reach every --fail-commit.",
    );
    let lag = group
        .samples
        .last()
        .and_then(|sample| sample.lag())
        .unwrap_or(0);
    add(
        scenario.input == Input::Transactions && tally.unseen == 0 && lag > 0,
        &format!(
            "Every record was handled, yet lag stays at {lag}: transaction markers take up offsets."
        ),
    );
    findings
}
