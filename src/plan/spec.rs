//! Resolves one case of a plan into the spec that it runs by.

use std::time::Duration;

use anyhow::{Context, Result};

use super::cases::{Case, Plan, WarmUpFigures};
use super::input::TopicPlan;
use super::{compatibility, paced, schedule, settings};
use crate::fault::Need;
use crate::model::kinds::Input;
use crate::model::program::{ProgramSpec, Reach};
use crate::model::spec::{Capabilities, TrialSpec};
use crate::model::workload::{CrashPoint, OffsetReset, ResetTo, Workload};
use commitbench_core::ids::Ids;
use commitbench_core::produced::ProducedRecords;
use commitbench_core::record::Position;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::info::BrokerKind;
use commitbench_kafka::broker::info::ShareRules;
use commitbench_kafka::broker::proxy::ProxyRules;
use commitbench_kafka::broker::proxy::request_fault::GroupRequest;
use commitbench_kafka::broker::timing::Sessions;
use commitbench_kafka::client::codes;

/// The client checks `max.poll.interval.ms` only twice a second.
const POISON_MARGIN: Duration = Duration::from_millis(1500);
const SHORT_BACKLOG: &str = "The backlog is shorter than one commit cycle for each fault, so these duplicates \
    understate a long-running consumer's. Raise --num-records or --handler-time, or commit more often.";
const STRICT_REBALANCES: &str = "The embedded broker rejects commits as soon as a rebalance starts, which Kafka \
    does not, so duplicates may be overstated.";
const UNSEEN_QUEUE: &str = "Commits may wait behind the delayed requests, which the history does not show, so only real kills \
    tell what a crash does.";

/// What the cluster holds ready for a trial.
pub struct Prepared<'a> {
    pub topic: &'a str,
    pub group: String,
    pub produced: &'a ProducedRecords,
    pub ids: Ids,
    pub sessions: Sessions,
    pub share_rules: ShareRules,
}

pub fn resolve(
    plan: &Plan,
    case: Case,
    warm_up_figures: WarmUpFigures,
    topic_plan: &TopicPlan,
    prepared: Prepared,
) -> Result<TrialSpec> {
    let Case {
        strategy,
        scenario,
        client,
        ..
    } = case;
    let (mut workload, sessions) = (plan.workload(case), prepared.sessions);
    let rate = warm_up_figures
        .rate
        .unwrap_or(strategy.ceiling_rate(&workload));
    let program = plan.program(case).map(|programs| ProgramSpec {
        ids: prepared.ids,
        effects: programs.effects.clone(),
        habits: topic_plan.habits.clone(),
        learns_habits: case.is_warm_up,
        reach: plan.reach(),
        start_timeout: Some(programs.start_timeout),
        feed: topic_plan.feed,
    });
    let program = program.unwrap_or(ProgramSpec {
        ids: prepared.ids,
        reach: if client.can.takes_commands {
            Reach::Stall
        } else {
            Reach::Watch
        },
        ..ProgramSpec::default()
    });
    let partitions = f64::from(workload.partitions);
    let (fed_rate, records) = match program.feed {
        Some(feed) => (
            rate.min(feed.per_second * partitions),
            feed.most * partitions as u64,
        ),
        None => (rate, prepared.produced.records()),
    };
    let (triggers, whole_cycles) =
        schedule::triggers(plan, case, fed_rate, warm_up_figures, records);
    if let Some(pace) = topic_plan.pace {
        workload.duration = workload
            .duration
            .map(|_| HumanDuration(Duration::from_secs_f64(pace.seconds())));
    } else if scenario.fault.is_none() {
        workload.duration = plan.duration(case, rate).map(HumanDuration);
    }
    // Seeded calls stand in for random instants, which find a consumer at work on a record.
    if workload.fault_at.is_empty() && client.can.stops_at_calls {
        workload.crash_point = if scenario.has(Need::Aim) {
            CrashPoint::MidCommit
        } else {
            CrashPoint::BeforeHandle
        };
    }
    let share_rules = Some(prepared.share_rules).filter(|_| case.shares_partitions);
    let session = share_rules.map_or_else(
        || settings::session(plan, case, &workload, sessions),
        |rules| rules.session.0,
    );
    let poison_time = scenario
        .has(Need::SlowRecord)
        .then(|| settings::poll_limit(plan, case).unwrap_or(session) + POISON_MARGIN);
    let longest_handler = strategy
        .longest_gap(&workload)
        .max(poison_time.unwrap_or_default());
    let awaited_session = if settings::is_undisturbed(case, &workload) {
        session.min(sessions.short)
    } else {
        session
    };
    let is_strict = compatibility::meets_strict_rebalances(plan, case);
    let delays_others = workload.request_fault.iter().any(|fault| {
        fault.delay().is_some()
            && ![GroupRequest::OffsetCommit, GroupRequest::TxnOffsetCommit].contains(&fault.request)
    });
    let caveats = [
        delays_others.then_some(UNSEEN_QUEUE),
        (!whole_cycles).then_some(SHORT_BACKLOG),
        is_strict.then_some(STRICT_REBALANCES),
    ];
    let rules = ProxyRules {
        rtt: workload.rtt,
        reject_share: if scenario.has(Need::CommitErrors) {
            workload.commit_error_rate
        } else {
            0.0
        },
        seed: plan.seed.wrapping_add(case.run.into()),
        error: codes::by_name(&workload.commit_error).context("unknown --commit-error")?,
        faults: workload.request_fault.clone(),
        reports_assignments: case.shares_partitions
            || program.effects.is_some() && scenario.peak_consumers(&workload) > 1,
        delivery_limit: share_rules.map(|rules| rules.delivery_limit),
        is_mock: case.is_program() && plan.target.kind() == BrokerKind::Embedded,
        answers_fetches: compatibility::needs_kafkas_fetches(plan, case),
        keeps_commits: compatibility::needs_kafkas_rebalances(plan, case),
    };
    Ok(TrialSpec {
        strategy: strategy.name.into(),
        client: client.name.into(),
        scenario: scenario.name.into(),
        cell: case.cell,
        run: case.run,
        claims: plan.claims(strategy),
        cadence: strategy.cadence,
        commits_async: strategy.commits_async,
        sink: strategy.sink,
        // A share consumer learns neither offsets nor the ends of partitions.
        can: Capabilities {
            reports_commits: client.can.reports_commits && !case.shares_partitions,
            reports_partition_ends: client.can.reports_partition_ends && !case.shares_partitions,
            ..client.can
        },
        threads: strategy.handler_threads(&workload),
        capacity: paced::capacity(case, &workload, warm_up_figures)
            .filter(|_| scenario.input == Input::Paced),
        seed: plan.seed_of(case),
        input: scenario.input,
        topic: prepared.topic.into(),
        group: prepared.group,
        // With offsets to start from, a program's own reset policy cannot skip the backlog, and only
        // partitions that are added later are left to the policy.
        seeds_offsets: client.can.may_ignore_settings
            && !case.shares_partitions
            && !scenario.has(Need::ResetPolicy)
            || scenario.has(Need::NewPartitions)
            || plan.target.topic.is_some(),
        settings: settings::for_trial(plan, case, sessions, topic_plan.shape.chunk),
        resets_to_latest: workload.auto_offset_reset == OffsetReset::Latest
            && (scenario.has(Need::ResetPolicy) || scenario.has(Need::NewPartitions)),
        session: HumanDuration(session),
        session_is_shortened: sessions.is_ours(workload.group_protocol)
            && session < sessions.usual(),
        stall_timeout: HumanDuration(
            Duration::from_secs(20)
                + 3 * awaited_session
                + 2 * longest_handler
                + 46 * workload.rtt.0
                + 4 * workload.longest_delay(),
        ),
        proxy: compatibility::uses_proxy(plan, case).then_some(rules),
        triggers,
        kills: scenario.kills(),
        poison_time: poison_time.map(HumanDuration),
        targets: match scenario.has(Need::Seek) || scenario.has(Need::Reset) {
            true => targets(&workload, prepared.produced),
            false => Vec::new(),
        },
        seeks: scenario.has(Need::Seek),
        may_expire: scenario.has(Need::OwnTopic),
        samples_cycles: scenario.has(Need::Cycles),
        computes_crashes: !program.polls_effects()
            && !delays_others
            && scenario.leaves_offsets_alone(),
        caveats: caveats.into_iter().flatten().map(String::from).collect(),
        workload,
        program,
    })
}

/// Where a reset or a seek sends each partition.
fn targets(workload: &Workload, produced: &ProducedRecords) -> Vec<Position> {
    let chosen = |partition: &u32| {
        workload.reset_partitions.is_empty() || workload.reset_partitions.contains(partition)
    };
    let target = |partition: u32| {
        let offsets = &produced.partitions[partition as usize];
        let (start, end) = (offsets.start, offsets.end_offset());
        let offset = match workload.reset_to {
            ResetTo::Earliest => start,
            ResetTo::Latest => end,
            ResetTo::Offset(offset) => (start + offset).min(end),
        };
        Position { partition, offset }
    };
    (0..workload.partitions)
        .filter(chosen)
        .map(target)
        .collect()
}
