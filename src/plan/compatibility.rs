//! Trials that cannot give an honest answer, and why.

use super::cases::{Case, Plan};
use crate::driver::Client;
use crate::fault::Need;
use crate::model::kinds::{Cadence, Input, Sink};
use crate::model::workload::{CrashPoint, HandlerMode, Membership, Workload};
use crate::strategy::Threads;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::info::BrokerKind;
use commitbench_kafka::broker::local::distribution::has_share_groups;
use commitbench_kafka::broker::timing::GroupProtocol;
use commitbench_service::source::EffectSource;

/// The proxy injects faults and delays, and sees the commits that decide what a crash does.
pub fn uses_proxy(plan: &Plan, case: Case) -> bool {
    let workload = plan.workload(case);
    let injects = case.scenario.has(Need::Proxy)
        || workload.rtt != HumanDuration::default()
        || !workload.request_fault.is_empty();
    // Tuning reads the worst crash from trials without faults, whose workers may not show their commits.
    let watches = case.scenario.kills()
        || case.shares_partitions
        || plan.tunes() && !case.client.can.times_async_commits;
    let mends = needs_kafkas_fetches(plan, case) || needs_kafkas_rebalances(plan, case);
    // A user's program always goes through it, and what is compared with one must take the same way.
    injects || watches || mends || !plan.programs.commands.is_empty()
}

/// The embedded broker's own fetches would add to the latency.
pub fn needs_kafkas_fetches(plan: &Plan, case: Case) -> bool {
    plan.target.kind() == BrokerKind::Embedded && case.scenario.input == Input::Paced
}

/// Whether running members meet the embedded broker's classic rebalance, which rejects commits at once.
fn rebalances_on_embedded(plan: &Plan, case: Case) -> bool {
    let workload = &plan.cells[case.cell].workload;
    (plan.target.kind(), workload.group_protocol) == (BrokerKind::Embedded, GroupProtocol::Classic)
        && case.scenario.fault.is_some()
        && case.scenario.peak_consumers(workload) > 1
}

/// The proxy can keep such commits, as long as nothing else moves the group's offsets.
pub fn needs_kafkas_rebalances(plan: &Plan, case: Case) -> bool {
    rebalances_on_embedded(plan, case) && case.scenario.leaves_offsets_alone()
}

pub fn meets_strict_rebalances(plan: &Plan, case: Case) -> bool {
    rebalances_on_embedded(plan, case) && !needs_kafkas_rebalances(plan, case)
}

/// One trial of each kind that can run.
pub fn runnable_cases(plan: &Plan) -> impl Iterator<Item = Case> {
    plan.cases()
        .filter(|&case| case.run == 0 && refusal(plan, case).is_none())
}

/// Why the trial is `unsupported`, if it is.
pub fn refusal(plan: &Plan, case: Case) -> Option<String> {
    let workload = &plan.workload(case);
    if let Some(reason) = refusal_on_any_broker(case, workload)
        .or_else(|| refusal_for_program(plan, case).map(String::from))
    {
        return Some(reason);
    }
    if case.shares_partitions
        && let Some(reason) = refusal_for_share_group(plan, case, workload)
    {
        return Some(reason.into());
    }
    if plan.target.kind() == BrokerKind::Embedded {
        return refusal_on_embedded(plan, case, workload).map(|why| {
            format!("the embedded broker cannot answer this, as {why}. Use --broker local.")
        });
    }
    let why = plan
        .target
        .topic
        .as_ref()
        .and(refusal_on_users_topic(plan, case))?;
    Some(format!(
        "--topic gives the run one topic that it may only add to, and {why}."
    ))
}

fn refusal_for_share_group(plan: &Plan, case: Case, workload: &Workload) -> Option<&'static str> {
    let needs = |needs: &[Need]| needs.iter().any(|&need| case.scenario.has(need));
    let is_old = plan
        .kafka_version
        .as_deref()
        .is_some_and(|version| !has_share_groups(version));
    if plan.target.kind() == BrokerKind::Embedded {
        Some("the embedded broker has no share groups. Use --broker local.")
    } else if is_old {
        Some("share groups need Kafka 4.2 or later. Raise --kafka-version.")
    } else if plan.target.topic.is_some() {
        Some("a share group would read earlier trials' records in --topic.")
    } else if needs(&[Need::Rejection, Need::CommitErrors]) || !workload.request_fault.is_empty() {
        Some("the proxy cannot reject a share group's requests.")
    } else if needs(&[Need::Owners]) || workload.membership.is_some() {
        Some("in a share group no consumer owns a partition.")
    } else if !case.scenario.leaves_offsets_alone()
        || needs(&[Need::NewGroup, Need::WholeCluster])
        || case.scenario.input == Input::Transactions
    {
        Some("this scenario is about a consumer group's offsets or its coordinator.")
    } else if workload.flush_time.is_some()
        || workload.commit_interval.is_some()
        || workload.read_ahead > 1
    {
        Some(
            "a share consumer finishes each poll's records before the next, so it does not follow --flush-time, --commit-interval or --read-ahead.",
        )
    } else {
        None
    }
}

fn refusal_on_users_topic(plan: &Plan, case: Case) -> Option<&'static str> {
    if case.strategy.sink == Sink::Topic {
        Some("this strategy writes to a second")
    } else if case.scenario.has(Need::OwnTopic) {
        Some("this scenario changes its topic")
    } else if case.scenario.has(Need::ResetPolicy) {
        Some("a group without offsets would read earlier trials' records")
    } else if plan.effects(case).is_some_and(EffectSource::goes_by_offset) {
        Some("offsets do not start at 0 there, so the pattern must find each record's id")
    } else {
        None
    }
}

fn refusal_on_any_broker(case: Case, workload: &Workload) -> Option<String> {
    let Case {
        strategy, scenario, ..
    } = case;
    let consumers = scenario.peak_consumers(workload);
    let commits_to_kafka = strategy.cadence != Cadence::Never && strategy.sink != Sink::Store;
    let plain_loop = strategy.handler_threads(workload) == 1
        && workload.read_ahead == 1
        && workload.handler_tail.is_empty()
        && workload.handler_mode == HandlerMode::Sleep
        && workload.commit_interval.is_none()
        && workload.flush_time.is_none();
    let Client { title, can, .. } = case.client;
    if let Some(reason) = (case.client.refusal)(strategy) {
        Some(reason)
    } else if case.is_program() && !plain_loop {
        Some(format!(
            "{title} does not follow --handler-threads, --read-ahead, --handler-tail, --handler-mode, --commit-interval or --flush-time."
        ))
    } else if !can.takes_commands && (scenario.has(Need::SlowRecord) || scenario.has(Need::Seek)) {
        Some(format!("{title} cannot be told to do this."))
    } else if strategy.threads == Threads::One && strategy.handler_threads(workload) > 1 {
        Some("this strategy needs records to finish in order. With --handler-threads, see pool-watermark.".into())
    } else if scenario.fault.is_some()
        && workload.crash_point == CrashPoint::MidCommit
        && strategy.sink == Sink::None
        && !case.is_program()
    {
        Some("this strategy's commit is a single request, with no middle to crash in.".into())
    } else if (scenario.has(Need::CommitErrors) || scenario.has(Need::Rejection))
        && !commits_to_kafka
    {
        Some("this strategy commits no offsets to Kafka, so there is nothing to reject.".into())
    } else if scenario.has(Need::Aim) && strategy.cadence == Cadence::Never {
        Some("this strategy makes no commit to aim at.".into())
    } else if (scenario.has(Need::TwoConsumers) || scenario.has(Need::TwoMoreConsumers))
        && workload.partitions < consumers
        && !case.shares_partitions
    {
        Some(format!(
            "this scenario runs {consumers} consumers, so it needs --partitions {consumers} or more."
        ))
    } else {
        None
    }
}

fn refusal_for_program(plan: &Plan, case: Case) -> Option<&'static str> {
    let (programs, scenario) = (plan.program(case)?, case.scenario);
    let goes_by_offset = programs
        .effects
        .as_ref()
        .is_some_and(EffectSource::goes_by_offset);
    if programs.polls_effects() && scenario.fault.is_none() && !case.is_warm_up {
        Some("these effects are found too late to be timed.")
    } else if goes_by_offset && scenario.input == Input::Transactions {
        Some("transactions leave gaps in the offsets, so the pattern must find each record's id.")
    } else {
        None
    }
}

fn refusal_on_embedded(plan: &Plan, case: Case, workload: &Workload) -> Option<&'static str> {
    let eager = workload.membership != Some(Membership::CooperativeSticky);
    if case.client.refusal_on_embedded.is_some() {
        case.client.refusal_on_embedded
    } else if case.strategy.sink == Sink::Topic {
        Some("it ignores transactions")
    } else if workload.membership == Some(Membership::Static) {
        Some("it ignores static membership")
    } else if case.strategy.commits_on_revoke && eager && meets_strict_rebalances(plan, case) {
        Some("it rejects the commit that this strategy makes in an eager rebalance")
    } else {
        case.scenario.refusal_on_embedded
    }
}
