//! What the warm-up, a short trial without faults, shows of a service. The other trials go by it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use crate::check::{self, Record};
use crate::coverage::START_UP;
use crate::expected::Expected;
use crate::history::{Event, History};
use crate::plan::Plan;
use commitbench_core::time::{Nanos, nanos, seconds};
use commitbench_service::downstream::{Failure, Shape, topics};
use commitbench_service::effects::Step;
use commitbench_service::source::EffectSource;
use commitbench_service::view::Subscription;

/// Each step takes two more copies of the service: one to stall, and one to fail. Any further ones are failed only briefly.
const MOST_STEPS: usize = 16;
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
/// So many records may go through a retry topic although nothing was made to fail.
const STRAY_RETRIES: usize = 2;

#[derive(Clone)]
pub struct Profile {
    pub expected: Expected,
    pub subscription: Subscription,
    pub joins_group: bool,
    /// The kinds of request that it keeps making, those nearest to its effects first.
    pub all_steps: Vec<Step>,
    /// The servers that it uses, and the topics that it writes to only as it starts.
    pub all_dependencies: Vec<String>,
    /// Those of each that the user does not skip.
    pub steps: Vec<Step>,
    pub dependencies: Vec<String>,
    /// The places that get records which also have their effects, and so hold no dead letters.
    pub usual_places: BTreeSet<String>,
    /// The records that it handles in a second.
    pub rate: f64,
    /// How many records wait ahead of each consumer.
    pub backlog: f64,
    /// The longest that it may go without an effect while it has records.
    pub silence: Duration,
    /// The processor time of one start.
    pub start_cost: Duration,
    /// Those that one copy holds to the server of `--store`.
    pub store_connections: usize,
    /// The bytes that one copy holds.
    pub memory: u64,
}

/// What a warm-up finds out that is not in its history.
pub struct Measured {
    /// When it had seen enough. A kill and a drain may follow.
    pub until: Nanos,
    pub steps: Vec<Step>,
    pub start_cost: Duration,
    pub store_connections: usize,
    pub memory: u64,
}

impl Profile {
    /// For the warm-up itself.
    pub fn assumed(plan: &Plan, subscription: Subscription) -> Self {
        Self {
            expected: Expected::default(),
            subscription,
            joins_group: true,
            steps: Vec::new(),
            all_steps: Vec::new(),
            dependencies: Vec::new(),
            all_dependencies: Vec::new(),
            rate: 0.0,
            usual_places: BTreeSet::new(),
            backlog: USUAL_BACKLOG,
            silence: LEAST_SILENCE.max(plan.stall),
            start_cost: Duration::ZERO,
            store_connections: 0,
            memory: 0,
        }
    }

    pub fn learn(
        plan: &Plan,
        subscription: Subscription,
        history: &History,
        measured: Measured,
    ) -> Self {
        let (tally, end) = (
            check::tally(history),
            history.entries.last().map_or(0, |entry| entry.at),
        );
        let (expected, usual_places) = expectations(plan, history, &tally, end);
        let all_steps = in_order(plan, measured.steps);
        let all_dependencies = dependencies(history, &all_steps);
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
        Self {
            expected,
            joins_group: history
                .events()
                .any(|event| matches!(event, Event::Joined { .. })),
            usual_places,
            rate,
            backlog: (rate * BACKLOG_TIME)
                .min(USUAL_BACKLOG.max(first_batch as f64))
                .max(for_the_limit.min(rate * LONGEST_BACKLOG_TIME)),
            silence: LEAST_SILENCE.max(3 * Duration::from_nanos(longest_wait)),
            memory: measured.memory,
            start_cost: measured.start_cost,
            store_connections: measured.store_connections,
            steps: Vec::from_iter(
                all_steps
                    .iter()
                    .filter(|step| !is_skipped(plan, step))
                    .cloned(),
            ),
            dependencies: Vec::from_iter(
                all_dependencies
                    .iter()
                    .filter(|place| !plan.skips(&[place, START_UP, &Failure::Down.name()]))
                    .cloned(),
            ),
            all_steps,
            all_dependencies,
            subscription,
        }
    }

    /// The profile anew, if a longer trial shows what the warm-up was too short for, such as an
    /// effect that is written every few seconds. It goes by the records of that trial's first half.
    pub fn revised(&self, plan: &Plan, history: &History) -> Option<Self> {
        let (mut at_work, killed) = (
            history.clone(),
            history.time_of(|event| matches!(event, Event::Killed(_)))?,
        );
        // A rare request is failed when it first comes, which may send records through a retry topic.
        let calm = check::tally(history).disturbed_at + nanos(IN_HAND);
        at_work.entries.retain(|entry| {
            entry.at < killed
                && (entry.at > calm || !matches!(entry.event, Event::DeadLetter { .. }))
        });
        at_work.setup.expected = Expected::default();
        let middle = at_work.entries.first()?.at.midpoint(killed);
        let (expected, mut usual_places) =
            expectations(plan, &at_work, &check::tally(&at_work), middle);
        usual_places.extend(self.usual_places.clone());
        (expected.has_more_than(&self.expected) || usual_places != self.usual_places).then(|| {
            Self {
                expected,
                usual_places,
                ..self.clone()
            }
        })
    }

    pub fn shapes(&self) -> Vec<Shape> {
        let shape = |step: &Step| match step {
            Step::Request(shape) => Some(shape.clone()),
            _ => None,
        };
        self.all_steps.iter().filter_map(shape).collect()
    }
}

fn is_skipped(plan: &Plan, step: &Step) -> bool {
    matches!(step, Step::Request(shape) if plan.skips(&[&shape.place, &shape.name]))
}

/// The scenarios that stall one step take the first, so writes to other topics than that of `--effects` come last.
fn in_order(plan: &Plan, mut steps: Vec<Step>) -> Vec<Step> {
    steps.sort_by_key(|step| match (step, &plan.programs.effects) {
        (Step::Request(shape), Some(EffectSource::Topic(name)))
            if shape.place == topics::place(name) =>
        {
            0
        }
        (Step::Request(shape), Some(source)) if source.server().as_ref() == Some(&shape.place) => 0,
        (Step::Request(shape), _) if topics::is_topic(&shape.place) => 2,
        _ => 1,
    });
    steps.truncate(MOST_STEPS);
    steps
}

/// The warm-up knows no steps, so each kind of request is new to it.
fn dependencies(history: &History, steps: &[Step]) -> Vec<String> {
    let has_step = |place: &String| {
        steps
            .iter()
            .any(|step| matches!(step, Step::Request(shape) if shape.place == *place))
    };
    let places = history.events().filter_map(|event| match event {
        Event::NewKind { place, .. } => Some(place.clone()),
        _ => None,
    });
    Vec::from_iter(BTreeSet::from_iter(
        places.filter(|place| !topics::is_topic(place) || !has_step(place)),
    ))
}

/// The effects that its records have, and the places that hold no dead letters.
fn expectations(
    plan: &Plan,
    history: &History,
    tally: &check::Tally,
    end: Nanos,
) -> (Expected, BTreeSet<String>) {
    let letters = history.events().filter_map(|event| match event {
        Event::DeadLetter { record, place } => Some((*record, place)),
        _ => None,
    });
    let has_effect = |id| {
        tally
            .record(id)
            .is_some_and(|record| !record.effects.is_empty())
    };
    let mut beside_effects = BTreeMap::<&String, usize>::new();
    for (_, place) in letters.clone().filter(|&(id, _)| has_effect(id)) {
        *beside_effects.entry(place).or_default() += 1;
    }
    beside_effects.retain(|_, records| *records > STRAY_RETRIES);
    let usual = BTreeSet::from_iter(beside_effects.into_keys().cloned());
    let set_aside = HashSet::<_>::from_iter(
        letters
            .filter(|&(id, place)| !usual.contains(place) && !has_effect(id))
            .map(|(id, _)| id),
    );
    let settled = settled_records(tally, end).filter(|record| !set_aside.contains(&record.id));
    let mut expected = Expected::learn(
        plan.payload.samples(),
        settled.map(|record| (record.id, &record.effects[..])),
    );
    expected.set_aside(set_aside.into_iter());
    (expected, usual)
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
