//! One worker's ledger as the steps that decide a crash: what it handled, and from when each of
//! its commits would stand if it died.
//!
//! A commit stands from the moment that it leaves the client, provided that the broker accepts it.

use std::collections::HashMap;
use std::collections::VecDeque;
use std::iter::Peekable;

use super::deliveries;
use crate::history::WorkerHistory;
use crate::model::spec::TrialSpec;
use commitbench_core::event::{Entry, Event};
use commitbench_core::record::{Position, RecordId, Settled};
use commitbench_core::time::{Nanos, nanos};
use commitbench_kafka::broker::proxy::ProxyRules;

/// Once this many later commits have been answered, a commit is taken to have got no answer.
const MOST_ANSWERS_AHEAD: usize = 1024;

#[derive(Clone, Copy)]
pub enum Step {
    Began(RecordId),
    Handled(RecordId),
    /// A commit stands. Its offsets follow.
    Commit,
    Stands(Settled),
    /// The worker has given a partition up.
    Released(u32),
}

type Entries<'a> = Peekable<Box<dyn Iterator<Item = Entry> + 'a>>;

pub struct Steps<'a> {
    entries: Entries<'a>,
    /// The wire's answers alone, read ahead of `entries`.
    answers: Entries<'a>,
    /// Answers to later commits. A process with several connections gets them out of order.
    answers_ahead: HashMap<u64, Entry>,
    /// Without the wire, a commit stands once the worker has its answer.
    on_wire: bool,
    /// How long after a kill the broker goes on serving the dead client's requests.
    linger: Nanos,
    now: Nanos,
    /// When the commit before was answered, or `None` if it never was.
    previous_answer: Option<Nanos>,
    /// From when the latest commit stands, if it does.
    stands_at: Option<Nanos>,
    was_refused: bool,
    /// By producer: the offsets of its open transaction.
    open: HashMap<u32, Vec<Settled>>,
    /// The producer whose transaction the latest commit belongs to.
    producer: Option<u32>,
    /// The start of the range that is being read.
    from: Option<Position>,
    /// A record that is delivered this often will not be delivered again.
    delivery_limit: Option<u16>,
    shares_partitions: bool,
    /// Steps that are known, and whose time has not yet come.
    coming: VecDeque<(Nanos, Step)>,
}

impl<'a> Steps<'a> {
    pub fn new(worker: &'a WorkerHistory, spec: &TrialSpec) -> Self {
        let entries: Box<dyn Iterator<Item = Entry>> = Box::new(worker.entries.iter());
        let answers: Box<dyn Iterator<Item = Entry>> = Box::new(
            worker
                .entries
                .iter()
                .filter(|entry| matches!(entry.event, Event::WireAnswer { .. })),
        );
        Self {
            entries: entries.peekable(),
            answers: answers.peekable(),
            answers_ahead: HashMap::new(),
            on_wire: spec.commits_on_wire(),
            linger: nanos(spec.workload.rtt.0 + ProxyRules::LINGER),
            now: 0,
            previous_answer: Some(0),
            stands_at: None,
            was_refused: false,
            open: HashMap::new(),
            producer: None,
            from: None,
            // A program may mean to let a record run out of deliveries. Only a real loss counts against it.
            delivery_limit: spec.delivery_limit().filter(|_| !spec.is_program()),
            shares_partitions: spec.workload.shares_partitions,
            coming: VecDeque::new(),
        }
    }

    fn sent(&mut self, sent: u64) {
        while !self.answers_ahead.contains_key(&sent)
            && self.answers_ahead.len() < MOST_ANSWERS_AHEAD
            && let Some(entry) = self.answers.next()
        {
            if let Event::WireAnswer { commit, .. } = entry.event
                && commit >= sent
            {
                self.answers_ahead.insert(commit, entry);
            }
        }
        let answer = self.answers_ahead.remove(&sent);
        // A broker serves one request of a connection at a time, and drops those that are still
        // queued when the connection goes. The one that it has begun, it finishes.
        let is_accepted = answer.map_or(self.previous_answer.is_some(), |entry| {
            matches!(entry.event, Event::WireAnswer { error: 0, .. })
        });
        let begun = self
            .previous_answer
            .unwrap_or(0)
            .saturating_sub(self.linger);
        self.was_refused = answer.is_some() && !is_accepted;
        self.stands_at = is_accepted.then_some(begun.max(self.now));
        self.previous_answer = answer.map(|entry| entry.at);
    }

    fn take(&mut self, event: Event) -> Option<Step> {
        match event {
            Event::Began(id) => return Some(Step::Began(id)),
            Event::Handled(id) => return Some(Step::Handled(id)),
            // A share consumer keeps the records that it has been handed.
            Event::Revoked { partition, .. } if !self.shares_partitions => {
                return Some(Step::Released(partition));
            }
            Event::CommitAnswered { error: 0, .. } if !self.on_wire => return Some(Step::Commit),
            Event::Committed(position) if !self.on_wire => {
                return Some(Step::Stands(position.into()));
            }
            _ if !self.on_wire => {}
            Event::WireCommit { commit } => {
                self.sent(commit);
                self.producer = None;
                let is_kept_back = self
                    .entries
                    .peek()
                    .is_some_and(|next| matches!(next.event, Event::WireWithheld { .. }));
                self.coming.extend(
                    self.stands_at
                        .filter(|_| !is_kept_back)
                        .map(|at| (at, Step::Commit)),
                );
            }
            Event::WireWithheld { .. } => self.stands_at = None,
            Event::WireInTransaction { producer } => self.producer = Some(producer),
            Event::WireFrom(position) => self.from = Some(position),
            Event::WireDelivery { records, count } => {
                let is_last = self.delivery_limit.is_some_and(|limit| count >= limit);
                let from = self.from.take().filter(|_| is_last)?;
                return Some(Step::Stands(deliveries::span(from, records)));
            }
            Event::WireOffset(to) => {
                let from = self.from.take().map(|from| from.offset);
                match (self.stands_at, self.producer) {
                    (Some(_), Some(producer)) => {
                        self.open.entry(producer).or_default().push(to.into())
                    }
                    (Some(at), None) => self
                        .coming
                        .push_back((at, Step::Stands(Settled { from, to }))),
                    // The records' lock had run out, so they are repeated, crash or no crash.
                    (None, _) if from.is_some() && self.was_refused => {
                        return Some(Step::Released(to.partition));
                    }
                    (None, _) => {}
                }
            }
            Event::WireTransactionEnd {
                producer,
                committed,
            } => {
                let offsets = self.open.remove(&producer).filter(|_| committed);
                let stands = |settled| (self.now, Step::Stands(settled));
                self.coming
                    .extend(offsets.into_iter().flatten().map(stands));
            }
            _ => {}
        }
        None
    }
}

impl Iterator for Steps<'_> {
    type Item = (Nanos, Step);

    /// In the ledger's order, which the entries' own times may contradict by a little.
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let upcoming = self
                .entries
                .peek()
                .map_or(Nanos::MAX, |entry| entry.at.max(self.now));
            if let Some((at, step)) = self.coming.pop_front_if(|(at, _)| *at <= upcoming) {
                self.now = self.now.max(at);
                return Some((self.now, step));
            }
            let event = self.entries.next()?.event;
            self.now = upcoming;
            if let Some(step) = self.take(event) {
                return Some((self.now, step));
            }
        }
    }
}
