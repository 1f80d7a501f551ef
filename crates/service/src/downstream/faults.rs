//! Decides which of a trial's requests fail, and how. It outlasts the service's restarts, as a real outage does.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use super::failure::{Failure, Skipped};
use super::shapes::{Shape, UNREAD};
use commitbench_core::os::{clock, locked};
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, nanos};

#[derive(Default)]
pub struct Faults {
    /// The kinds of request that have trials of their own.
    steps: Vec<Shape>,
    skipped: Skipped,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    outage: Option<Outage>,
    /// The records whose next request fails.
    once: HashSet<RecordId>,
    briefly: Option<BriefFaults>,
    /// By place and name: the kinds of request that are no step.
    others: BTreeMap<(String, String), Other>,
    /// By place and name: how many such requests have failed in each way.
    failed: HashMap<(String, String), HashMap<Failure, u64>>,
    /// Whether an outage gives another error for each try.
    rotates: bool,
    quiet_at: Nanos,
}

enum Outage {
    /// It begins at this step's next request.
    Aimed(Shape),
    /// Later records can overtake this one.
    OfRecord(Shape, RecordId),
    OfStep(Shape),
    Down(String),
}

/// What is done to each kind of request that is no step, from when it first comes.
#[derive(Clone)]
pub struct BriefFaults {
    /// Those at other places are left alone.
    pub only_at: Option<String>,
    pub fail: Duration,
    /// Its next request then waits this long.
    pub stall: Duration,
}

enum Other {
    /// It came before any was to be struck, or the user skips it.
    Spared,
    New,
    FailsUntil(Nanos),
    Struck,
}

/// What becomes of one request.
pub(super) struct Decision {
    /// That of its step, or its own.
    pub name: String,
    /// Whether it is the first of a kind that is no step.
    pub is_new: bool,
    pub failure: Option<Failure>,
    pub waits_until: Nanos,
}

impl Faults {
    pub fn new(steps: Vec<Shape>, skipped: Skipped) -> Self {
        Self {
            steps,
            skipped,
            state: Mutex::default(),
        }
    }

    /// Fails the step's next request. Where that names a record, only this record's requests go on failing.
    pub fn aim(&self, step: &Shape) {
        locked(&self.state).outage = Some(Outage::Aimed(step.clone()));
    }

    pub fn is_aimed(&self) -> bool {
        matches!(locked(&self.state).outage, Some(Outage::Aimed(_)))
    }

    pub fn fail_all(&self, step: &Shape) {
        locked(&self.state).outage = Some(Outage::OfStep(step.clone()));
    }

    /// Until now an outage keeps to one error, since a service may count its tries anew when the error changes, as Spring Kafka does.
    pub fn rotate_errors(&self) {
        locked(&self.state).rotates = true;
    }

    pub fn take_down(&self, place: &str) {
        locked(&self.state).outage = Some(Outage::Down(place.into()));
    }

    pub fn end_outage(&self) {
        locked(&self.state).outage = None;
    }

    /// In place of any that have not failed yet.
    pub fn fail_once(&self, records: impl IntoIterator<Item = RecordId>) {
        locked(&self.state).once = records.into_iter().collect();
    }

    pub fn fail_new_requests(&self, briefly: BriefFaults) {
        locked(&self.state).briefly = Some(briefly);
    }

    /// No request fails from now on.
    pub fn end_all(&self) {
        let mut state = locked(&self.state);
        (state.outage, state.briefly, state.quiet_at) = (None, None, 0);
        state.once.clear();
    }

    /// When the brief faults so far will be over.
    pub fn quiet_at(&self) -> Nanos {
        locked(&self.state).quiet_at
    }

    /// Those that the user does not skip.
    pub fn failures_of(&self, shape: &Shape) -> Vec<Failure> {
        let all = shape.failures.iter().copied();
        Vec::from_iter(all.filter(|failure| !self.skipped.has(&failure.name())))
    }

    /// In how many ways the step has not yet failed.
    pub fn untried(&self, step: &Shape) -> usize {
        let key = (step.place.clone(), step.name.clone());
        let failed = locked(&self.state).failed.get(&key).map_or(0, HashMap::len);
        self.failures_of(step).len().saturating_sub(failed)
    }

    pub(super) fn is_down(&self, place: &str) -> bool {
        matches!(&locked(&self.state).outage, Some(Outage::Down(down)) if down == place)
    }

    pub(super) fn decide(&self, shape: &Shape, named: &[RecordId]) -> Decision {
        let at_place = |step: &&Shape| step.place == shape.place;
        let step = (self.steps.iter().filter(|step| step.covers(shape)))
            .max_by_key(|step| step.fixed_marks());
        // Bytes that are no step cannot be told from data, or from the greeting of a new connection.
        let is_other =
            step.is_none() && (shape.is_read || !self.steps.iter().any(|step| at_place(&step)));
        let name = match step {
            Some(step) => &step.name,
            None if shape.is_read => &shape.name,
            None => UNREAD,
        };
        let (key, now) = ((shape.place.clone(), name.to_owned()), clock::now());
        let is_skipped = self.skipped.has(&key.0) || self.skipped.has(name);
        let state = &mut *locked(&self.state);
        let mut decision = Decision {
            name: name.into(),
            is_new: is_other && !state.others.contains_key(&key),
            failure: None,
            waits_until: 0,
        };

        if let Some(Outage::Aimed(step)) = &state.outage
            && step.covers_with_turn(shape)
        {
            state.outage = Some(match named.first() {
                Some(&record) => Outage::OfRecord(step.clone(), record),
                None => Outage::OfStep(step.clone()),
            });
        }
        let mut fails = match &state.outage {
            Some(Outage::OfRecord(step, record)) => step.covers(shape) && named.contains(record),
            Some(Outage::OfStep(step)) => step.covers(shape),
            Some(Outage::Down(place)) if *place == shape.place => {
                decision.failure = Some(Failure::Down);
                false
            }
            _ => false,
        };
        let keeps_error = fails && !state.rotates;
        if !is_skipped && !state.once.is_empty() {
            (named.iter()).for_each(|record| fails |= state.once.remove(record));
        }
        if is_other {
            let applies = |briefly: &&BriefFaults| {
                !is_skipped
                    && briefly
                        .only_at
                        .as_ref()
                        .is_none_or(|place| *place == shape.place)
            };
            let briefly = state.briefly.as_ref().filter(applies);
            let other = state.others.entry(key.clone());
            let other = other.or_insert(briefly.map_or(Other::Spared, |_| Other::New));
            if let Some(briefly) = briefly.filter(|_| decision.failure.is_none()) {
                match *other {
                    Other::New => {
                        let end = now + nanos(briefly.fail);
                        (*other, fails) = (Other::FailsUntil(end), true);
                        state.quiet_at = state.quiet_at.max(end);
                    }
                    Other::FailsUntil(end) if now < end => fails = true,
                    Other::FailsUntil(_) => {
                        (*other, decision.waits_until) =
                            (Other::Struck, now + nanos(briefly.stall));
                        state.quiet_at = state.quiet_at.max(decision.waits_until);
                    }
                    Other::Spared | Other::Struck => {}
                }
            }
        }
        if fails && decision.failure.is_none() {
            let failed = state.failed.entry(key).or_default();
            let uses = |way: &Failure| failed.get(way).copied().filter(|_| !keeps_error);
            decision.failure = self.failures_of(shape).into_iter().min_by_key(uses);
            (decision.failure.iter()).for_each(|&way| *failed.entry(way).or_default() += 1);
        }
        decision
    }
}

#[cfg(test)]
mod tests {
    use super::super::Request;
    use super::super::shapes::Shapes;
    use super::*;

    const WAYS: &[Failure] = &[Failure::Status(429), Failure::Status(500), Failure::Reset];

    fn shape(place: &str, name: &str) -> Shape {
        let request = Request {
            place,
            name,
            marks: vec![name.into()],
            parts: &[],
            failures: WAYS,
            is_write: true,
            is_read: true,
        };
        Shapes::default().note(&request, None)
    }

    fn record(sequence: u64) -> [RecordId; 1] {
        [RecordId::nth(sequence, 1)]
    }

    #[test]
    fn an_outage_keeps_one_error_then_rotates_and_spares_other_records_and_places() {
        let (post, letter) = (
            shape("{http}", "POST /a"),
            shape("the topic dead", "Produce"),
        );
        let faults = Faults::new(vec![post.clone()], Skipped(vec!["500".into()]));
        faults.aim(&post);
        let try_it = || faults.decide(&post, &record(1)).failure.unwrap();
        assert_eq!([try_it(), try_it()], [WAYS[0]; 2]);
        assert_eq!(faults.untried(&post), 1);
        faults.rotate_errors();
        assert_eq!([try_it(), try_it(), try_it()], [WAYS[2], WAYS[2], WAYS[0]]);
        assert_eq!(faults.untried(&post), 0);
        assert_eq!(faults.decide(&post, &record(2)).failure, None);
        faults.take_down("{http}");
        assert_eq!(
            faults.decide(&post, &record(2)).failure,
            Some(Failure::Down)
        );
        assert_eq!(faults.decide(&letter, &record(2)).failure, None);
    }

    #[test]
    fn a_new_kind_of_request_is_failed_and_then_stalled_unless_it_is_skipped() {
        let faults = Faults::new(Vec::new(), Skipped(vec!["reg".into()]));
        let (login, letter) = (
            shape("{http}", "POST /token"),
            shape("the topic dead", "Produce"),
        );
        assert!(faults.decide(&login, &[]).is_new);
        faults.fail_new_requests(BriefFaults {
            only_at: None,
            fail: Duration::ZERO,
            stall: Duration::from_secs(60),
        });
        assert_eq!(faults.decide(&login, &[]).failure, None);
        assert_eq!(faults.decide(&shape("{reg}", "GET /"), &[]).failure, None);
        assert_eq!(faults.decide(&letter, &[]).failure, Some(WAYS[0]));
        assert!(faults.decide(&letter, &[]).waits_until > clock::now());
        assert_eq!(faults.decide(&letter, &[]).waits_until, 0);
    }
}
