//! How many records a trial gets, and whether the broker can hold them.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use anyhow::Result;

use super::cases::{Case, Plan, WarmUpFigures};
use super::{length, paced, schedule};
use crate::fault::{ADDED_PARTITIONS, ADDED_RECORDS, Need, Scenario};
use crate::model::habits::ServiceProfile;
use crate::model::kinds::Input;
use crate::model::pace::Pace;
use crate::model::program::FeedRules;
use crate::model::workload::Workload;
use commitbench_core::error::refuse;
use commitbench_core::ids::Ids;
use commitbench_kafka::broker::embedded;
use commitbench_kafka::broker::info::BrokerKind;
use commitbench_kafka::client::settings::Properties;
use commitbench_kafka::producer::{BATCH_HEADER_BYTES, stored_bytes};

/// The most that a run writes to one topic unless `--num-records` asks for more.
pub const LARGEST_BACKLOG_BYTES: u64 = 256 << 20;
const LARGEST_CHUNK_BYTES: u64 = 1_000_000;
const SMALLEST_CHUNK: u64 = 32;
/// Records that wait for each consumer of a backlog that is topped up: two of Java's polls.
const WAITING_RECORDS: u64 = 1000;
/// The most records that are added to such a backlog in a second, unless the flags call for more.
const MOST_FED_PER_SECOND: u64 = 2000;
const LARGEST_WARM_UP: f64 = 100_000.0;
/// Each record's share of its batch's header, in bytes, at most.
const CHUNK_HEADER_SHARE: u64 = BATCH_HEADER_BYTES / SMALLEST_CHUNK + 1;

/// Records in a produced batch and in one partition's share of a fetch: about 100 ms of work.
///
/// A slow consumer given megabyte chunks would stay on one partition for a whole trial, and not
/// reach the records that a crash left to replay on the others. Smaller chunks would starve it.
pub fn chunk_records(
    plan: &Plan,
    case: Case,
    warm_up_figures: WarmUpFigures,
    round_trip: Duration,
) -> u64 {
    let workload = &plan.cells[case.cell].workload;
    let fastest = plan
        .strategies
        .iter()
        .map(|strategy| strategy.handler_rate(workload))
        .fold(0.0, f64::max);
    let rate = warm_up_figures
        .rate
        .filter(|&rate| needs_small_fetches(case, workload, rate))
        .unwrap_or(fastest);
    let span = (4 * (round_trip + workload.rtt.0)).max(Duration::from_millis(100));
    let wanted = ((rate * span.as_secs_f64()) as u64)
        .next_power_of_two()
        .max(SMALLEST_CHUNK);
    let wanted = if plan
        .clients
        .iter()
        .any(|client| client.can.batches_by_fetch)
    {
        // A real fetch seldom ends just as the handler's buffer fills, which would hide what auto commit loses.
        let odd = workload
            .flush_time
            .map_or(0, |_| 1 + 3 * workload.batch_size / 8);
        wanted.next_multiple_of(workload.batch_size) + odd
    } else {
        wanted
    };
    wanted
        .min(LARGEST_CHUNK_BYTES / stored_bytes(workload.record_size))
        .max(1)
}

/// Timed trials all read the same chunks. Only a strategy far slower than its handler needs
/// smaller ones, to get round its partitions after a fault.
pub fn needs_small_fetches(case: Case, workload: &Workload, rate: f64) -> bool {
    case.scenario.fault.is_some()
        && workload.num_records.is_none()
        && rate < case.strategy.handler_rate(workload) / 16.0
}

/// Random arrivals fill some partitions faster than others, so a paced trial leaves room.
fn room_for_paced(plan: &Plan, workload: &Workload) -> u64 {
    topic_capacity(plan, workload, BATCH_HEADER_BYTES) / 4 * 3
}

pub fn pace(plan: &Plan, case: Case, warm_up_figures: WarmUpFigures) -> Pace {
    paced::pace(
        plan,
        case,
        warm_up_figures,
        room_for_paced(plan, &plan.cells[case.cell].workload),
    )
}

/// Gives each cell its backlog, and refuses a workload that the broker cannot hold.
pub fn size_backlogs(plan: &mut Plan) -> Result<()> {
    let kind = plan.target.kind();
    let is_paced = |scenario: &&Scenario| scenario.input == Input::Paced;
    for cell in 0..plan.cells.len() {
        let workload = &plan.cells[cell].workload;
        let times = plan.strategies.iter().map(|strategy| {
            // A tuned batch may be far larger, and so flush far less often.
            let (rate, tuned) = match plan.tunes() {
                true => (strategy.handler_rate(workload), length::LONGEST_TUNED_CYCLE),
                false => (strategy.ceiling_rate(workload), Duration::ZERO),
            };
            let timed = length::on_backlog(strategy, workload, rate, plan.tunes());
            rate * longest_work(
                plan,
                workload,
                strategy.cycle(workload, rate).max(tuned),
                timed,
            )
        });
        let (records, needed) = backlog(plan, workload, 1.1 * times.fold(0.0, f64::max));
        if !plan.scenarios.iter().all(is_paced) {
            check_fits(workload, kind, needed, CHUNK_HEADER_SHARE)?;
        }
        for scenario in plan.scenarios.iter().copied().filter(is_paced) {
            let workload = &scenario.adapt(workload);
            let (needed, room) = (
                paced::least_records(workload),
                room_for_paced(plan, workload),
            );
            if workload.burst.is_some() && needed > room {
                let remedy = match kind {
                    BrokerKind::Embedded => ", add partitions, or use --broker local",
                    _ => "",
                };
                refuse!(
                    "the trial with the burst needs {needed} records, and its topic has room for {room}. Make --burst smaller{remedy}."
                );
            }
            check_fits(workload, kind, needed, BATCH_HEADER_BYTES)?;
        }
        plan.cells[cell].backlog = records;
    }
    Ok(())
}

/// What makes one backlog differ from another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// The records that the trial starts with, or for paced input that it will be sent.
    pub records: u64,
    pub record_size: u32,
    pub partitions: u32,
    /// As [`chunk_records`].
    pub chunk: u64,
    pub input: Input,
    pub has_plain_keys: bool,
    producer: Properties,
}

/// The topic that a trial needs.
pub struct TopicPlan {
    pub shape: Shape,
    pub feed: Option<FeedRules>,
    pub pace: Option<Pace>,
    /// Whether other trials may read the same topic.
    pub is_shared: bool,
    pub ids: Ids,
    pub habits: ServiceProfile,
}

pub fn topic_plan(
    plan: &Plan,
    case: Case,
    warm_up_figures: WarmUpFigures,
    habits: ServiceProfile,
    round_trip: Duration,
) -> TopicPlan {
    let kept = habits.yields.share_kept();
    let (cell, feed, effects) = (
        &plan.cells[case.cell],
        feed(plan, case, warm_up_figures, kept),
        plan.effects(case),
    );
    let (workload, input) = (&cell.workload, case.scenario.input);
    let pace = (input == Input::Paced).then(|| pace(plan, case, warm_up_figures));
    // A program's backlog is sized by its own rate and commit cycle.
    let records = match (feed, needed_by_program(plan, case, warm_up_figures, kept)) {
        _ if let Some(pace) = pace => pace.records,
        (Some(feed), _) => feed.lead * u64::from(workload.partitions),
        (None, Some(needed)) => backlog(plan, workload, needed).0,
        (None, None) => cell.backlog,
    };
    // Effects outlast their trial, so each trial gets new ids, whatever the seed.
    let salt = effects.map_or(0, |_| RandomState::new().hash_one(0));
    let added = if case.scenario.has(Need::NewPartitions) {
        ADDED_PARTITIONS
    } else {
        0
    };
    let most_each = feed.map_or(records.max(ADDED_RECORDS), |feed| feed.most);
    let most_each = (most_each as f64 / kept) as u64 + habits.yields.by_sample().len() as u64;
    TopicPlan {
        shape: Shape {
            records,
            record_size: workload.record_size,
            partitions: workload.partitions,
            chunk: chunk_records(plan, case, warm_up_figures, round_trip),
            input,
            has_plain_keys: !case.is_program(),
            producer: cell.settings.producer.clone(),
        },
        is_shared: input != Input::Paced
            && !case.scenario.has(Need::OwnTopic)
            && feed.is_none()
            && effects.is_none(),
        ids: plan
            .payload
            .ids(salt, workload.partitions + added, most_each),
        feed,
        pace,
        habits,
    }
}

/// The records that a program needs, not counting those that it filters out. It keeps a share of `kept`.
fn needed_by_program(
    plan: &Plan,
    case: Case,
    warm_up_figures: WarmUpFigures,
    kept: f64,
) -> Option<f64> {
    let (workload, effects) = (
        &plan.cells[case.cell].workload,
        &plan.program(case)?.effects,
    );
    let consumers = f64::from(workload.working_consumers());
    if case.is_warm_up {
        let each = (6.0 * warm_up_figures.rate.unwrap_or(0.0))
            .clamp(2.0 * WAITING_RECORDS as f64 * kept, LARGEST_WARM_UP);
        let every_sample =
            2.0 * kept * plan.payload.samples() as f64 * f64::from(workload.partitions);
        return effects.as_ref().map(|_| every_sample.max(each * consumers));
    }
    let (rate, cycle) = (
        warm_up_figures.rate?,
        warm_up_figures
            .cycle
            .unwrap_or(workload.auto_commit_interval.0),
    );
    let seconds = match case.scenario.fault {
        Some(_) => longest_work(plan, workload, cycle, None),
        None => {
            effects
                .as_ref()
                .and(plan.duration(case, rate))?
                .as_secs_f64()
                * consumers
        }
    };
    // The rate comes from one short warm-up, hence the margin.
    Some(rate * (1.3 * seconds + 3.0))
}

/// A trial with faults tops up its backlog if it reads effects, or has a program
/// that would outrun the largest backlog.
fn feed(plan: &Plan, case: Case, warm_up_figures: WarmUpFigures, kept: f64) -> Option<FeedRules> {
    let workload = &plan.workload(case);
    let is_fixed = workload.num_records.is_some()
        || !workload.fault_at.is_empty()
        || case.scenario.fault.is_none()
        || [Need::OwnTopic, Need::Reset]
            .iter()
            .any(|&need| case.scenario.has(need));
    let outruns = needed_by_program(plan, case, warm_up_figures, kept)
        .is_some_and(|needed| needed as u64 > topic_capacity(plan, workload, CHUNK_HEADER_SHARE));
    let partitions = u64::from(workload.partitions);
    let counted = |records: u64| ((records as f64 * kept) as u64).max(1);
    let most = counted(topic_capacity(plan, workload, BATCH_HEADER_BYTES) / partitions);
    // The program must have enough records to exceed a limit on duplicates, even in one partition.
    let limit = plan.limits.max_duplicates.unwrap_or(0);
    let lead =
        counted(WAITING_RECORDS.max(2 * workload.batch_size)) * u64::from(workload.consumers);
    (!is_fixed && (outruns || plan.effects(case).is_some())).then(|| FeedRules {
        lead: lead
            .div_ceil(partitions)
            .max(limit.saturating_add(limit / 10 + 1))
            .min(most / 4)
            .max(1),
        per_second: counted(MOST_FED_PER_SECOND.max(workload.throughput)).max(limit) as f64
            / partitions as f64,
        most,
    })
}

/// The seconds that all the consumers of a trial may work between them.
fn longest_work(plan: &Plan, workload: &Workload, cycle: Duration, timed: Option<Duration>) -> f64 {
    // Some members start to fetch later than others.
    let waiting = Duration::from_secs(if workload.consumers > 1 { 2 } else { 0 });
    let work = |scenario: &&Scenario| {
        let time = match scenario.fault {
            Some(_) => {
                let search = plan.contenders().filter(|_| scenario.has(Need::Aim));
                let search = search.map(|(strategy, client)| {
                    schedule::time_to_watch_auto_commits(strategy, client, workload)
                });
                schedule::working_time(scenario, &scenario.adapt(workload), cycle)
                    + search.max().unwrap_or_default()
            }
            None => timed.unwrap_or_default() + waiting,
        };
        time.as_secs_f64() * f64::from(scenario.peak_consumers(workload))
    };
    plan.scenarios.iter().map(work).fold(0.0, f64::max)
}

/// Gives two counts: enough records for every trial, within what the broker can hold, and the
/// fewest that make a meaningful trial.
fn backlog(plan: &Plan, workload: &Workload, most: f64) -> (u64, u64) {
    if let Some(records) = workload.num_records {
        return (records, records);
    }
    let last_fault = workload.fault_at.last().copied().unwrap_or(0);
    let wanted = (most as u64).max(2 * last_fault).max(last_fault + 200);
    let wanted = wanted.max(10 * u64::from(workload.partitions));
    let room = topic_capacity(plan, workload, CHUNK_HEADER_SHARE);
    let needed = wanted.min(2 * workload.batch_size).max(last_fault);
    (wanted.min(room).max(needed), needed)
}

/// The most records that a program's topic gets, however fast the program is.
pub fn most_for_a_program(plan: &Plan, workload: &Workload) -> u64 {
    backlog(plan, workload, f64::MAX).0
}

/// An upper bound on what a record takes in the log. `batch_share` is its share of a batch header.
pub fn record_bytes(plan: &Plan, workload: &Workload, batch_share: u64) -> u64 {
    stored_bytes(workload.record_size) + plan.payload.key_and_header_bytes() + batch_share
}

/// The most records that one topic may hold.
fn topic_capacity(plan: &Plan, workload: &Workload, batch_share: u64) -> u64 {
    let room = match plan.target.kind() {
        BrokerKind::Embedded => embedded_capacity(workload, batch_share),
        _ => u64::MAX,
    };
    room.min(plan.topic_bytes / record_bytes(plan, workload, batch_share))
}

/// `batch_share` is each record's share of a batch header, in bytes.
fn embedded_capacity(workload: &Workload, batch_share: u64) -> u64 {
    embedded::partition_capacity(stored_bytes(workload.record_size) + batch_share)
        * u64::from(workload.partitions)
}

fn check_fits(
    workload: &Workload,
    broker: BrokerKind,
    records: u64,
    batch_share: u64,
) -> Result<()> {
    let room = embedded_capacity(workload, batch_share);
    if broker != BrokerKind::Embedded || records <= room {
        return Ok(());
    }
    let remedy = match room / u64::from(workload.partitions) {
        0 => "a smaller --record-size".into(),
        each => format!(
            "--partitions {} or more, --num-records {room} or fewer",
            records.div_ceil(each)
        ),
    };
    refuse!(
        "the embedded broker keeps 5 MiB a partition and silently drops the rest, so {records} records of {} B \
         do not fit in {} partition(s). Use {remedy}, or --broker local.",
        workload.record_size,
        workload.partitions
    );
}
