//! A trial's history as it is written, by the trial's own thread and by those of its proxies.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::Thread;

use crate::check::Tally;
use crate::history::{Entry, Event, Setup};
use commitbench_core::os::{clock, locked, say};
use commitbench_core::record::{RecordId, Settled};
use commitbench_core::secret::mask;
use commitbench_core::time::Nanos;
use commitbench_kafka::broker::proxy::{CommitHook, Hook};
use commitbench_service::sink::{Disturbed, EventSink, Kind};

/// A bulk request that is retried without a pause would fill the memory. After this many tries,
/// only its first record is written down.
const MOST_TRIES_IN_FULL: u64 = 100;

pub struct Journal {
    state: Mutex<State>,
    trial_thread: Thread,
    /// Whether effects name their records by offset.
    goes_by_offset: bool,
    /// The trial's name, under `--verbose`.
    label: Option<String>,
}

pub struct State {
    pub entries: Vec<Entry>,
    pub tally: Tally,
    /// Whether a commit that seems to pass an unfinished record freezes its instance. The record
    /// may be done a millisecond later, and a frozen instance is exactly as a crash would find it.
    pub checks_commits: bool,
    /// By instance: what freezes it.
    pub freezers: HashMap<usize, Hook>,
    /// Frozen instances, each with its commit.
    pub frozen: Vec<(usize, Vec<Settled>)>,
    /// By slot: the record that was sent there for the second time, or the malformed one.
    pub out_of_place: HashMap<RecordId, RecordId>,
}

impl Journal {
    pub fn new(setup: Setup, goes_by_offset: bool, label: Option<String>) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::new(State {
                entries: Vec::new(),
                tally: Tally::new(setup),
                checks_commits: false,
                freezers: HashMap::new(),
                frozen: Vec::new(),
                out_of_place: HashMap::new(),
            }),
            trial_thread: std::thread::current(),
            goes_by_offset,
            label,
        })
    }

    /// Must not be held during a call to a proxy, which writes here with its own lock held.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub fn write(&self, event: Event) -> Nanos {
        let at = clock::now();
        self.write_at(at, event);
        at
    }

    pub fn write_at(&self, at: Nanos, event: Event) {
        if let Some(label) = self
            .label
            .as_ref()
            .filter(|_| !matches!(event, Event::Commit(_) | Event::Request { .. }))
        {
            event
                .in_words()
                .iter()
                .for_each(|words| say(format_args!("{label}: {words}")));
        }
        let (entry, mut state) = (Entry { at, event }, self.lock());
        state.tally.note(&entry);
        state.entries.push(entry);
    }

    /// For the Kafka proxy to call as each of an instance's commits leaves.
    pub fn commit_hook(self: &Arc<Self>, instance: usize) -> CommitHook {
        let journal = Arc::clone(self);
        Box::new(move |offsets| {
            journal.write(Event::Commit(offsets.into()));
            let mut state = journal.lock();
            if state.checks_commits && state.tally.unfinished_in(offsets).next().is_some() {
                state
                    .freezers
                    .get(&instance)
                    .iter()
                    .for_each(|freeze| freeze());
                state.frozen.push((instance, offsets.into()));
                journal.trial_thread.unpark();
            }
        })
    }

    /// The record that an effect or a dead letter names.
    pub fn resolve(&self, named: RecordId, goes_by_offset: bool) -> RecordId {
        let state = self.lock();
        let first = state
            .tally
            .setup
            .first_offsets
            .get(named.partition as usize);
        let slot = match first.filter(|_| goes_by_offset) {
            Some(&first) => RecordId {
                sequence: named.sequence.wrapping_sub(first as u64),
                ..named
            },
            None => named,
        };
        state.out_of_place.get(&slot).copied().unwrap_or(slot)
    }
}

impl EventSink for Journal {
    fn effect(&self, record: RecordId, kind: Kind) {
        let kind = Kind {
            name: mask(&kind.name),
            ..kind
        };
        self.write(Event::Effect {
            record: self.resolve(record, self.goes_by_offset),
            kind,
        });
    }

    fn new_kind(&self, place: &str, request: &str) {
        let (place, request) = (place.into(), mask(request));
        self.write(Event::NewKind { place, request });
    }

    fn request(&self, disturbed: &Disturbed) {
        let mut records = disturbed.records.to_vec();
        let tries = |&first| {
            self.lock()
                .tally
                .record(first)
                .map(|record| record.tries.count)
        };
        if records.first().and_then(tries) > Some(MOST_TRIES_IN_FULL) {
            records.truncate(1);
        }
        self.write(Event::Request {
            place: disturbed.place.into(),
            request: mask(disturbed.request),
            records,
            fate: disturbed.fate,
        });
    }
}
