//! Trials that cannot give an honest answer, and why.

use super::plan::{Plan, Slot};
use crate::model::results::{BrokerKind, Cadence, Client};
use crate::model::time::HumanDuration;
use crate::model::workload::{CrashPoint, GroupProtocol, HandlerMode, Membership, Workload};
use crate::scenario::Need;
use crate::strategy::{Sink, Threads};

/// What the trial needs the proxy for, if anything. Otherwise the proxy is bypassed.
pub fn injection(slot: Slot, workload: &Workload) -> Option<&'static str> {
    if workload.rtt != HumanDuration::default() {
        Some("--rtt")
    } else if !workload.fail_commit.is_empty() {
        Some("--fail-commit")
    } else {
        slot.scenario.has(Need::Proxy).then_some("this scenario")
    }
}

/// Whether running members go through the embedded broker's classic rebalance.
pub fn meets_strict_rebalances(slot: Slot, workload: &Workload, broker: BrokerKind) -> bool {
    (broker, workload.group_protocol) == (BrokerKind::Embedded, GroupProtocol::Classic)
        && slot.scenario.fault.is_some()
        && slot.scenario.peak_consumers(workload) > 1
}

pub fn refusal(plan: &Plan, slot: Slot) -> Option<String> {
    let cell = &plan.cells[slot.cell];
    let workload = &cell.workload;
    if let Some(reason) = mismatch(slot, workload) {
        return Some(reason);
    }
    if plan.target.kind() == BrokerKind::Embedded {
        return beyond_embedded(slot, workload).map(|why| {
            format!("the embedded broker cannot answer this, as {why}. Use --broker local.")
        });
    }
    let injection = injection(slot, workload).filter(|_| cell.settings.is_encrypted())?;
    Some(format!(
        "{injection} needs a proxy on the workers' link, which cannot read TLS. Use --broker local for it."
    ))
}

/// What no broker would help with.
fn mismatch(slot: Slot, workload: &Workload) -> Option<String> {
    let Slot {
        strategy, scenario, ..
    } = slot;
    let consumers = scenario.peak_consumers(workload);
    let commits_to_kafka = strategy.cadence != Cadence::Never && strategy.sink != Sink::Store;
    let plain_loop = strategy.handler_threads(workload) == 1
        && workload.read_ahead == 1
        && workload.handler_tail.is_none();
    let is_java = slot.client == Client::Java;
    if is_java && !strategy.in_java {
        Some("the Java worker has the five core strategies and commit-on-revoke.".into())
    } else if is_java && (!plain_loop || workload.commit_interval.is_some()) {
        Some("the Java worker handles what each poll returns, without --handler-threads, --read-ahead, --handler-tail or --commit-interval.".into())
    } else if slot.client == Client::Command
        && (!plain_loop
            || workload.commit_interval.is_some()
            || workload.handler_mode == HandlerMode::Burn)
    {
        Some("your program is told only --batch-size and --handler-time, so it would not run the same workload.".into())
    } else if slot.client != Client::Rust
        && (scenario.has(Need::Poison) || scenario.has(Need::Seek))
    {
        Some("only the Rust worker can be told to do this.".into())
    } else if strategy.threads == Threads::One && strategy.handler_threads(workload) > 1 {
        Some("this strategy needs records to finish in order. With --handler-threads, see pool-watermark.".into())
    } else if scenario.fault.is_some()
        && workload.crash_point == CrashPoint::MidCommit
        && strategy.sink == Sink::None
        && slot.client != Client::Command
    {
        Some("this strategy's commit is a single request, with no middle to crash in.".into())
    } else if (scenario.has(Need::CommitErrors)
        || scenario.has(Need::Rejection)
        || !workload.fail_commit.is_empty())
        && !commits_to_kafka
    {
        Some("this strategy commits no offsets to Kafka, so there is nothing to reject.".into())
    } else if (scenario.has(Need::Peers) || scenario.has(Need::Newcomers))
        && workload.partitions < consumers
    {
        Some(format!(
            "this scenario runs {consumers} consumers, so it needs --partitions {consumers} or more."
        ))
    } else {
        None
    }
}

fn beyond_embedded(slot: Slot, workload: &Workload) -> Option<&'static str> {
    let eager = workload.membership != Some(Membership::CooperativeSticky);
    if slot.client == Client::Java {
        Some("the Java client does not get past its handshake with it")
    } else if slot.strategy.sink == Sink::Topic {
        Some("it ignores transactions")
    } else if workload.membership == Some(Membership::Static) {
        Some("it ignores static membership")
    } else if slot.strategy.commits_on_revoke
        && eager
        && meets_strict_rebalances(slot, workload, BrokerKind::Embedded)
    {
        Some("it rejects the commit that this strategy makes in an eager rebalance")
    } else {
        slot.scenario.beyond_embedded
    }
}
