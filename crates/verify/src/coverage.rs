//! The table of what was tried. Its rows are the kinds of request that the service was seen to make, and its
//! cells the ways in which each can fail.

use std::collections::{BTreeMap, BTreeSet};

use crate::history::{Event, History};
use crate::plan::Plan;
use crate::profile::Profile;
use crate::saved::Row;
use crate::scenario::{self, Scenario};
use crate::verdict::Judged;
use commitbench_kafka::broker::proxy::ConsumerRequest;
use commitbench_service::downstream::Failure;
use commitbench_service::effects::Step;
use commitbench_service::sink::RequestOutcome;

pub const KAFKA: &str = "Kafka";
pub const CUT: &str = "cut";
pub const STALL: &str = "stall";
pub const REJECTED: &str = "rejected";
pub const START_UP: &str = "start-up";
/// For a kind of request that is no step. It may come only once, so any one failure is enough.
const ANY: &str = "any failure";

/// A place and a request.
type Key = (String, String);

/// What one trial saw, and what it struck.
#[derive(Default)]
pub struct FailuresInjected {
    /// The kinds of request that are no step, and that came before any kill.
    others: BTreeSet<Key>,
    /// Those that came only after one.
    pub after_a_kill: BTreeSet<Key>,
    kafka: BTreeSet<ConsumerRequest>,
    /// The names of the ways in which each request was struck.
    struck: BTreeMap<Key, BTreeSet<String>>,
}

fn at_kafka(request: ConsumerRequest) -> Key {
    (KAFKA.into(), request.name().into())
}

impl FailuresInjected {
    pub fn of(history: &History) -> Self {
        let (mut met, mut was_killed, mut is_closing) = (Self::default(), false, false);
        met.kafka.clone_from(&history.seen.requests);
        // A commit that it makes only as it closes cannot be met at work.
        met.kafka.remove(&ConsumerRequest::Commit);
        for event in history.events() {
            let mut strike =
                |key: Key, way: &str| _ = met.struck.entry(key).or_default().insert(way.into());
            match event {
                Event::Request {
                    place,
                    request,
                    fate,
                    ..
                } => match fate {
                    RequestOutcome::Failed(Failure::Down) => {
                        strike((place.clone(), START_UP.into()), &Failure::Down.name())
                    }
                    RequestOutcome::Failed(failure) => {
                        strike((place.clone(), request.clone()), &failure.name())
                    }
                    RequestOutcome::Held | RequestOutcome::Abandoned => {
                        strike((place.clone(), request.clone()), STALL)
                    }
                },
                Event::Cut(request) => strike(at_kafka(*request), CUT),
                Event::CommitRejected => strike(at_kafka(ConsumerRequest::Commit), REJECTED),
                Event::NewKind { place, request } if was_killed => {
                    _ = met.after_a_kill.insert((place.clone(), request.clone()))
                }
                Event::NewKind { place, request } => {
                    _ = met.others.insert((place.clone(), request.clone()))
                }
                Event::Commit(_) if !is_closing => _ = met.kafka.insert(ConsumerRequest::Commit),
                Event::Terminated(_) => is_closing = true,
                Event::Killed(_) => was_killed = true,
                _ => {}
            }
        }
        met
    }
}

pub struct Coverage<'a> {
    pub plan: &'a Plan,
    pub profile: &'a Profile,
    pub trials: &'a [Judged],
}

/// A way to fail, the scenario that tries it, and whether it struck.
type Cell = (String, &'static Scenario, bool);

impl Coverage<'_> {
    pub fn table(&self) -> Vec<Row> {
        let steps = self.profile.all_steps.iter().map(|step| self.of_step(step));
        let starts = self.profile.all_dependencies.iter().map(|place| {
            let (own, step) = (&scenario::DOWN_AT_START, Step::Connect(place.clone()));
            let fault_was_injected = self.aimed(own, &step).any(|trial| trial.fault_was_injected);
            self.row(
                (place.clone(), START_UP.into()),
                vec![(Failure::Down.name(), own, fault_was_injected)],
            )
        });
        let others = BTreeSet::from_iter(self.trials.iter().flat_map(|trial| &trial.met.others));
        let kafka = BTreeSet::from_iter(self.trials.iter().flat_map(|trial| &trial.met.kafka));
        let mut rows = Vec::from_iter(
            steps
                .chain(starts)
                .chain(others.into_iter().map(|key| self.of_other(key))),
        );
        rows.sort_by(|a, b| a.dependency.cmp(&b.dependency));
        rows.extend(kafka.into_iter().map(|&request| self.of_kafka(request)));
        rows
    }

    /// The kinds of request that came only after a kill, when a trial no longer strikes.
    pub fn left_out(&self, table: &[Row]) -> Vec<String> {
        let late =
            BTreeSet::from_iter(self.trials.iter().flat_map(|trial| &trial.met.after_a_kill));
        let is_listed = |key: &Key| {
            table
                .iter()
                .any(|row| (&row.dependency, &row.request) == (&key.0, &key.1))
        };
        let unlisted = late.into_iter().filter(|key| !is_listed(key));
        Vec::from_iter(unlisted.map(|(place, request)| {
            format!("{request} to {place}, which it made only after a kill.")
        }))
    }

    fn aimed<'s>(
        &'s self,
        scenario: &'s Scenario,
        step: &'s Step,
    ) -> impl Iterator<Item = &'s Judged> {
        (self.trials.iter()).filter(move |trial| {
            trial.scenario.name == scenario.name && trial.step.as_ref() == Some(step)
        })
    }

    fn ways(&self, key: &Key) -> BTreeSet<&String> {
        let each = self
            .trials
            .iter()
            .filter_map(|trial| trial.met.struck.get(key));
        each.flatten().collect()
    }

    fn of_step(&self, step: &Step) -> Row {
        let (stall, fails) = (&scenario::STALL, &scenario::DOWNSTREAM_FAILS);
        let mut cells = vec![(
            STALL.into(),
            stall,
            self.aimed(stall, step)
                .any(|trial| trial.fault_was_injected),
        )];
        let Step::Request(shape) = step else {
            let request = if *step == Step::Commit {
                "COMMIT"
            } else {
                "write"
            };
            return self.row(("its output".into(), request.into()), cells);
        };
        let key = (shape.place.clone(), shape.name.clone());
        let struck = Vec::from_iter(
            self.aimed(fails, step)
                .filter_map(|trial| trial.met.struck.get(&key))
                .flatten(),
        );
        cells.extend(
            (shape.failures.iter())
                .map(|failure| (failure.name(), fails, struck.contains(&&failure.name()))),
        );
        let mut row = self.row(key, cells);
        if shape.turn > 1 {
            row.request += &format!(", number {} for a record", shape.turn);
        }
        row
    }

    fn of_other(&self, key: &Key) -> Row {
        let own = &scenario::DOWN_AT_START;
        let mut cells = Vec::from_iter(
            self.ways(key)
                .into_iter()
                .map(|way| (way.clone(), own, true)),
        );
        cells.extend(cells.is_empty().then(|| (ANY.into(), own, false)));
        self.row(key.clone(), cells)
    }

    fn of_kafka(&self, request: ConsumerRequest) -> Row {
        let key = at_kafka(request);
        let struck = |way: &str, own| {
            (
                way.to_owned(),
                own,
                self.ways(&key).contains(&way.to_owned()),
            )
        };
        let ran = |own: &'static Scenario| {
            let is_own =
                |trial: &Judged| trial.scenario.name == own.name && trial.fault_was_injected;
            (own.name.to_owned(), own, self.trials.iter().any(is_own))
        };
        let further = match request {
            ConsumerRequest::Join => None,
            ConsumerRequest::OffsetLookup => Some(ran(&scenario::NO_OFFSETS)),
            ConsumerRequest::Fetch => Some(ran(&scenario::BACKLOG)),
            ConsumerRequest::Commit => Some(struck(REJECTED, &scenario::COMMIT_REJECTED)),
        };
        // A share group has no offsets of its own, and no backlog in hand.
        let applies = |_: &Cell| !self.profile.subscription.is_share;
        let cells = [struck(CUT, &scenario::CONNECTION_CUT)]
            .into_iter()
            .chain(further.filter(applies));
        self.row(key.clone(), cells.collect())
    }

    fn row(&self, (dependency, request): Key, cells: Vec<Cell>) -> Row {
        let (plan, mut row) = (
            self.plan,
            Row {
                dependency,
                request,
                ..Row::default()
            },
        );
        for (way, scenario, fault_was_injected) in cells {
            let is_skipped = plan.skips(&[&row.dependency, &row.request, &way])
                || plan
                    .scenarios
                    .iter()
                    .all(|chosen| chosen.name != scenario.name);
            match (fault_was_injected, is_skipped) {
                (true, _) => row.tried.push(way),
                (_, true) => row.skipped.push(way),
                _ => row.missed.push(way),
            }
        }
        row
    }
}
