//! What the warm-up, a short trial without faults, shows of a service. The other trials go by it.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::check::{self, Record};
use crate::expected::Expected;
use crate::history::{Event, History};
use crate::plan::Plan;
use commitbench_core::time::{Nanos, nanos, seconds};
use commitbench_service::effects::Step;
use commitbench_service::source::EffectSource;

/// Each step takes two more copies of the service: one to stall, and one to fail.
const MOST_STEPS: usize = 8;
/// The backlog is as much as the service handles in this time, so that any service drains it quickly.
const BACKLOG_TIME: f64 = 2.0;
/// With `--max-duplicates` it may be this long, so that the limit can be exceeded.
const LONGEST_BACKLOG_TIME: f64 = 30.0;
/// For each consumer, unless it waits for a larger batch.
const USUAL_BACKLOG: f64 = 1000.0;
/// A service that has gone beyond a record this long ago no longer has it in hand.
pub const IN_HAND: Duration = Duration::from_secs(1);
/// A service that has had records for this long, and has handled none, is taken to have stopped.
const LEAST_SILENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Profile {
    pub expected: Expected,
    pub group: Group,
    pub joins_group: bool,
    /// Whether that is by KIP-848.
    pub has_consumer_protocol: bool,
    /// The kinds of request that it keeps making, those nearest to a record first.
    pub steps: Vec<Step>,
    pub steps_left_out: usize,
    /// The places that get records although nothing fails, and so hold no dead letters.
    pub usual_places: BTreeSet<String>,
    /// How many records wait ahead of each consumer.
    pub backlog: f64,
    /// The longest that it may go without an effect while it has records.
    pub silence: Duration,
    /// The processor time of one start.
    pub start_cost: Duration,
    /// Whether one copy's transactions would fence another's, or hide its output.
    pub transacts_alone: bool,
}

/// How the service's group differs from the consumer group that it is given.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// What it adds to the name.
    pub prefix: String,
    pub suffix: String,
    pub is_share: bool,
}

/// What a warm-up finds out that is not in its history.
pub struct Measured {
    /// When it had seen enough. A kill and a drain may follow.
    pub until: Nanos,
    pub steps: Vec<Step>,
    pub start_cost: Duration,
    /// The trial's topic and group.
    pub names: [String; 2],
}

impl Profile {
    /// For the warm-up itself.
    pub fn assumed(plan: &Plan, group: Group) -> Self {
        Self {
            expected: Expected::default(),
            group,
            joins_group: true,
            has_consumer_protocol: false,
            steps: Vec::new(),
            steps_left_out: 0,
            usual_places: BTreeSet::new(),
            backlog: USUAL_BACKLOG,
            silence: LEAST_SILENCE.max(plan.stall),
            start_cost: Duration::ZERO,
            transacts_alone: false,
        }
    }

    pub fn learn(plan: &Plan, group: Group, history: &History, mut measured: Measured) -> Self {
        let (tally, end) = (
            check::tally(history),
            history.entries.last().map_or(0, |entry| entry.at),
        );
        let settled = settled_records(&tally, end).map(|record| (record.id, &record.effects[..]));
        let began = history
            .time_of(|event| matches!(event, Event::Effect { .. }))
            .unwrap_or(end);
        let handled = tally.partitions.iter().zip(&history.setup.first_offsets);
        let handled: i64 = handled
            .map(|(partition, first)| partition.reached - first)
            .sum();
        let rate = handled as f64 / seconds(end - began).max(1.0);
        let first_batch = tally
            .records()
            .filter(|record| record.produced_at < began)
            .count();
        let for_the_limit = 2.0 * plan.limits.max_duplicates.unwrap_or(0) as f64;

        let marks = (history.entries.iter())
            .filter(|entry| matches!(entry.event, Event::Fetched(_) | Event::Effect { .. }));
        let times = Vec::from_iter(marks.map(|entry| entry.at));
        let longest_wait = times
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .max()
            .unwrap_or(0);
        let sessions = Vec::from_iter(history.events().filter_map(|event| match event {
            Event::Joined { session_ms } => Some(*session_ms),
            _ => None,
        }));
        let shares_output = matches!(&plan.programs.effects, Some(source @ EffectSource::Topic(_)) if source.is_shared());
        let is_own = |id: &String| measured.names.iter().any(|name| id.contains(name));
        Self {
            expected: Expected::learn(plan.payload.samples(), settled),
            joins_group: !sessions.is_empty(),
            has_consumer_protocol: sessions.contains(&0),
            usual_places: check::check(history).dead_letters.into_keys().collect(),
            backlog: (rate * BACKLOG_TIME)
                .min(USUAL_BACKLOG.max(first_batch as f64))
                .max(for_the_limit.min(rate * LONGEST_BACKLOG_TIME)),
            silence: LEAST_SILENCE.max(3 * Duration::from_nanos(longest_wait)),
            transacts_alone: (history.seen.transactional_ids.iter())
                .any(|id| shares_output || !is_own(id)),
            start_cost: measured.start_cost,
            steps_left_out: measured
                .steps
                .drain(MOST_STEPS.min(measured.steps.len())..)
                .count(),
            steps: measured.steps,
            group,
        }
    }
}

/// Those before a record that had its first effect a while before `now`.
pub fn settled_records(tally: &check::Tally, now: Nanos) -> impl Iterator<Item = &Record> {
    tally.partitions.iter().flat_map(move |partition| {
        let is_old = |record: &&Record| record.done_at.is_some_and(|at| at + nanos(IN_HAND) < now);
        let last = partition
            .records()
            .filter(is_old)
            .last()
            .map_or(0, |record| record.offset);
        partition
            .records()
            .take_while(move |record| record.offset < last)
    })
}
