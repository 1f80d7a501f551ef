//! How far a group has got. It is fed with events, and does no I/O.

use std::time::Duration;

use crate::history::{Jump, WorkerId};
use crate::model::kinds::{Input, Sink};
use crate::model::spec::TrialSpec;
use commitbench_core::event::{Entry, Event};
use commitbench_core::produced::{OffsetMap, ProducedRecords};
use commitbench_core::record::{Position, Positions, RecordId, Sample};
use commitbench_core::time::Nanos;

pub struct GroupState {
    pub members: Vec<Member>,
    /// What the topic holds, or will hold once a live producer has finished.
    pub produced: ProducedRecords,
    /// By partition, one past the highest sequence number that any worker has handled.
    pub highest: Vec<u64>,
    pub first_handled: Option<Nanos>,
    pub first_fetch: Option<Nanos>,
    /// Whether more records will be added as these are read.
    pub is_fed: bool,
    /// By partition: the worker that last began to read it, and how many records lay before its start.
    readers: Vec<(WorkerId, u64)>,
    pub jumps: Vec<Jump>,
    /// The broker's latest answer.
    pub offsets: Option<Sample>,
    /// Offsets that were read before this instant may have been overtaken by a fault.
    pub disturbed_until: Nanos,
    /// The longest session that a client has asked for.
    pub asked_session: Duration,
    /// By partition: how many records had been handled when a worker last began to read it.
    delivered_before: Vec<u64>,
    /// Whether the answers to commits are taken from the proxy, and not from the workers.
    answers_from_proxy: bool,
    live_input: bool,
    /// After a seek back, or with offsets in a database, the committed offsets do not show what is still to come.
    trusts_offsets: bool,
    sees_partition_ends: bool,
    /// Whether a partition may move to a worker that has fetched it before, and so gets no new `WireStart`.
    follows_assignments: bool,
    shares_partitions: bool,
}

/// A partition that is assigned to a worker.
#[derive(Clone, Copy, Default)]
pub struct Holding {
    /// One past the highest sequence number handled since it was assigned.
    pub next: u64,
    pub at_end: bool,
}

#[derive(Default)]
pub struct Member {
    /// Whether it has been sent SIGTERM or SIGKILL, so that its exit is expected.
    pub dismissed: bool,
    pub frozen: bool,
    /// By partition.
    holdings: Vec<Option<Holding>>,
    /// The partitions that it began to fetch at their end.
    began_at_end: Vec<u32>,
    pub assigned_at: Nanos,
    pub handled_at: Nanos,
    /// When it first joined its group, fetched or reported.
    pub joined_at: Option<Nanos>,
    /// When it first handled a record after its latest assignment.
    pub resumed_at: Option<Nanos>,
    pub answers: Occurrences,
    pub acknowledged_at: Nanos,
    /// When it reached an exact fault that has yet to be acted on.
    pub at_fault: Option<Nanos>,
    pub evictions: Occurrences,
    pub poisonings: Occurrences,
}

#[derive(Clone, Copy, Default)]
pub struct Occurrences {
    pub count: u64,
    pub latest: Nanos,
}

impl Occurrences {
    fn add(&mut self, at: Nanos) {
        (self.count, self.latest) = (self.count + 1, at);
    }
}

impl Member {
    pub fn holding(&self, partition: usize) -> Option<Holding> {
        *self.holdings.get(partition)?
    }

    pub fn partitions(&self) -> usize {
        self.holdings.iter().flatten().count()
    }

    fn holding_mut(&mut self, partition: u32) -> &mut Option<Holding> {
        let index = partition as usize;
        if index >= self.holdings.len() {
            self.holdings.resize(index + 1, None);
        }
        &mut self.holdings[index]
    }
}

impl GroupState {
    pub fn new(spec: &TrialSpec, produced: ProducedRecords) -> Self {
        Self {
            asked_session: Duration::ZERO,
            delivered_before: vec![0; produced.partitions.len()],
            answers_from_proxy: spec.proxy.is_some() && !spec.can.reports_commits,
            members: Vec::new(),
            highest: vec![0; produced.partitions.len()],
            readers: vec![(0, 0); produced.partitions.len()],
            produced,
            first_handled: None,
            first_fetch: None,
            is_fed: spec.program.feed.is_some(),
            jumps: Vec::new(),
            offsets: None,
            disturbed_until: 0,
            live_input: spec.input == Input::Paced || spec.program.feed.is_some(),
            trusts_offsets: !spec.seeks && spec.sink != Sink::Store,
            sees_partition_ends: spec.can.reports_partition_ends,
            shares_partitions: spec.workload.shares_partitions,
            follows_assignments: spec.wire_reports_assignments(),
        }
    }

    pub fn apply(&mut self, worker: WorkerId, Entry { at, event }: Entry) {
        let member = &mut self.members[worker];
        member.joined_at.get_or_insert(at);
        match event {
            Event::Handled(id) => {
                member.handled_at = at;
                member.resumed_at.get_or_insert(at);
                self.first_handled.get_or_insert(at);
                if let Some(highest) = self.highest.get_mut(id.partition as usize) {
                    *highest = (*highest).max(id.sequence + 1);
                }
                if let Some(holding) = member.holding_mut(id.partition) {
                    holding.next = holding.next.max(id.sequence + 1);
                }
            }
            Event::Assigned { partition } | Event::Sought(Position { partition, .. }) => {
                *member.holding_mut(partition) = Some(Holding::default());
                (member.assigned_at, member.resumed_at) = (at, None);
                if let Event::Sought(to) = event {
                    self.note_jump(to);
                }
            }
            Event::Revoked { partition, lost } => {
                *member.holding_mut(partition) = None;
                if lost && member.evictions.latest < member.assigned_at {
                    member.evictions.add(at);
                }
            }
            Event::AtEnd { partition } => {
                if let Some(holding) = member.holding_mut(partition) {
                    holding.at_end = true;
                }
            }
            Event::WireJoin { session_ms } => {
                self.asked_session = self.asked_session.max(Duration::from_millis(session_ms))
            }
            Event::WireStart(position) => {
                self.first_fetch.get_or_insert(at);
                if let Some(reader) = self.readers.get_mut(position.partition as usize) {
                    *reader = (worker, self.produced.records_before(position));
                    self.delivered_before[position.partition as usize] =
                        self.highest[position.partition as usize];
                }
                if !self.sees_partition_ends
                    && !self.live_input
                    && self.produced.is_at_end(position)
                {
                    member.began_at_end.push(position.partition)
                }
            }
            Event::WireAssigned { partition } if self.follows_assignments => {
                if let Some((reader, _)) = self.readers.get_mut(partition as usize) {
                    *reader = worker;
                }
            }
            Event::CommitAnswered { error, .. } | Event::WireAnswer { error, .. }
                if self.answers_from_proxy == matches!(event, Event::WireAnswer { .. }) =>
            {
                member.answers.add(at);
                if error == 0 {
                    member.acknowledged_at = at;
                }
            }
            Event::AtFault => member.at_fault = Some(at),
            Event::Poisoned => member.poisonings.add(at),
            _ => {}
        }
    }

    pub fn note_jump(&mut self, to: Position) {
        let from = self.highest.get(to.partition as usize);
        self.jumps.extend(from.map(|&from| Jump { from, to }));
    }

    /// How far the workers have got, in records over all partitions.
    pub fn progress(&self) -> u64 {
        self.highest.iter().sum()
    }

    /// The worker that an effect in this partition must have come from.
    pub fn reader(&self, partition: u32) -> WorkerId {
        let reader = self.readers.get(partition as usize);
        reader.map_or(self.members.len() - 1, |&(worker, _)| worker)
    }

    pub fn was_redelivered(&self, id: RecordId) -> bool {
        self.delivered_before.get(id.partition as usize) > Some(&id.sequence)
    }

    /// By partition: how many records the group's offsets have passed.
    pub fn committed_records(&self) -> Vec<u64> {
        let offsets = self.committed_since(0);
        let records = |(partition, map): (u32, &OffsetMap)| {
            map.records_before(offsets.and_then(|all| all.get(partition)).unwrap_or(0))
        };
        (0..).zip(&self.produced.partitions).map(records).collect()
    }

    /// By partition: how many records have been committed, skipped or handled.
    pub fn reached(&self) -> Vec<u64> {
        let partitions = self
            .committed_records()
            .into_iter()
            .zip(&self.readers)
            .zip(&self.highest);
        partitions
            .map(|((committed, &(_, start)), &highest)| committed.max(start).max(highest))
            .collect()
    }

    /// The workers that are meant to be working.
    pub fn active(&self) -> impl Iterator<Item = (WorkerId, &Member)> {
        let members = self.members.iter().enumerate();
        members.filter(|(_, member)| !member.dismissed && !member.frozen)
    }

    pub fn workers(&self) -> Vec<WorkerId> {
        self.active().map(|(worker, _)| worker).collect()
    }

    fn holdings(&self, partition: usize) -> impl Iterator<Item = Holding> {
        self.active()
            .filter_map(move |(_, member)| member.holding(partition))
    }

    /// Each partition has one owner and the shares are even, so no rebalance is left to come.
    /// In a share group, each has a reader and each member reads.
    pub fn is_settled(&self) -> bool {
        let shares = || self.active().map(|(_, member)| member.partitions());
        if self.shares_partitions {
            let is_read = |partition| self.holdings(partition).next().is_some();
            return shares().min() > Some(0) && (0..self.highest.len()).all(is_read);
        }
        shares().max() <= shares().min().map(|least| least + 1)
            && (0..self.highest.len()).all(|partition| self.holdings(partition).count() == 1)
    }

    /// The workers began at the end of every partition, and so will report nothing.
    pub fn has_begun_at_end(&self) -> bool {
        (0..self.highest.len()).all(|partition| self.began_at_end(partition))
    }

    fn began_at_end(&self, partition: usize) -> bool {
        self.active()
            .any(|(_, member)| member.began_at_end.contains(&(partition as u32)))
    }

    /// Every owner has fetched from its partitions and found nothing more.
    pub fn is_listening(&self) -> bool {
        (0..self.highest.len()).all(|partition| self.holdings(partition).any(|held| held.at_end))
    }

    /// The worker with the latest assignment, once the group has settled.
    fn last_assigned(&self) -> Option<&Member> {
        let members = self.active().map(|(_, member)| member);
        members
            .max_by_key(|member| member.assigned_at)
            .filter(|_| self.is_settled())
    }

    /// When the settled group first handled a record after its latest assignment.
    pub fn resumed_at(&self) -> Option<Nanos> {
        self.last_assigned()?.resumed_at
    }

    /// Since when every worker that owns a partition has been handling records.
    pub fn all_at_work_since(&self) -> Option<Nanos> {
        let owners = self.active().filter(|(_, member)| member.partitions() > 0);
        let starts: Option<Vec<Nanos>> = owners.map(|(_, member)| member.resumed_at).collect();
        starts?.into_iter().max()
    }

    /// The group is at work again after a fault, or has nothing to work on.
    pub fn has_recovered(&self) -> bool {
        let at_end = |member: &Member| member.holdings.iter().flatten().all(|held| held.at_end);
        self.resumed_at().is_some()
            || self.last_assigned().is_some_and(at_end)
            || !self.sees_partition_ends && self.is_drained()
    }

    pub fn last_handled(&self) -> Nanos {
        self.members
            .iter()
            .map(|member| member.handled_at)
            .max()
            .unwrap_or(0)
    }

    pub fn committed_since(&self, instant: Nanos) -> Option<&Positions> {
        let sample = self.offsets.as_ref()?;
        (sample.asked_at >= instant).then_some(&sample.committed)
    }

    /// The group will deliver nothing more.
    pub fn is_drained(&self) -> bool {
        let mut partitions = self.produced.partitions.iter().enumerate();
        !self.is_fed
            && partitions.all(|(partition, offsets)| self.has_passed(partition, offsets.records()))
    }

    /// A condition that holds once the workers have handled again all that the faults so far will
    /// repeat. A share group always has records being processed, so it need only settle those reached by now.
    pub fn catching_up(&self) -> impl Fn(&Self) -> bool + use<> {
        let reached = self.shares_partitions.then(|| self.highest.clone());
        move |group| {
            let mut partitions = reached
                .as_ref()
                .unwrap_or(&group.highest)
                .iter()
                .enumerate();
            partitions.all(|(partition, &highest)| group.has_passed(partition, highest))
        }
    }

    /// None of a partition's first `records` is still to come. Lost records never arrive, so
    /// the ledgers alone cannot tell.
    fn has_passed(&self, partition: usize, records: u64) -> bool {
        let offsets = self
            .committed_since(self.disturbed_until)
            .filter(|_| self.trusts_offsets);
        let committed = offsets.and_then(|offsets| offsets.get(partition as u32));
        let map = &self.produced.partitions[partition];
        committed.map_or(0, |offset| map.records_before(offset)) >= records
            || self.began_at_end(partition)
            || !self.shares_partitions
                && self
                    .holdings(partition)
                    .any(|held| held.next >= records || held.at_end && !self.live_input)
    }

    /// The worker that has waited longest at an exact fault, and since when.
    pub fn pending_fault(&self) -> Option<(Nanos, WorkerId)> {
        self.active()
            .filter_map(|(worker, member)| Some((member.at_fault?, worker)))
            .min()
    }
}
