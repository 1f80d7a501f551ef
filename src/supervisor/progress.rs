//! Questions about how far a group has got.

use super::Group;
use super::member::{Holding, Member};
use crate::model::record::Positions;
use crate::model::time::Nanos;
use crate::scenario::Worker;

impl Group<'_> {
    /// The workers that are meant to be working.
    pub(super) fn active(&self) -> impl Iterator<Item = (Worker, &Member)> {
        self.members
            .iter()
            .enumerate()
            .filter(|(_, member)| member.dismissed_at.is_none() && !member.frozen)
    }

    fn holdings(&self, partition: usize) -> impl Iterator<Item = Holding> {
        self.active()
            .filter_map(move |(_, member)| member.holding(partition))
    }

    fn partitions(&self) -> std::ops::Range<usize> {
        0..self.highest.len()
    }

    /// Each partition has one owner and the shares are even, so no rebalance is left to come.
    pub(super) fn is_settled(&self) -> bool {
        let shares = || self.active().map(|(_, member)| member.partitions());
        shares().max() <= shares().min().map(|least| least + 1)
            && self
                .partitions()
                .all(|partition| self.holdings(partition).count() == 1)
    }

    /// Every owner has fetched from its partitions and found nothing more.
    pub fn is_listening(&self) -> bool {
        self.partitions()
            .all(|partition| self.holdings(partition).any(|holding| holding.at_end))
    }

    /// When the settled group first handled a record after its latest assignment.
    pub(super) fn resumed_at(&self) -> Option<Nanos> {
        let (_, latest) = self.active().max_by_key(|(_, member)| member.assigned_at)?;
        latest.resumed_at.filter(|_| self.is_settled())
    }

    /// The worker with the latest assignment found nothing to read in it.
    pub(super) fn has_nothing_to_resume(&self) -> bool {
        // A user's program does not say when it is at the end.
        if self.setup.program.is_command() {
            return self.is_drained();
        }
        let latest = self.active().max_by_key(|(_, member)| member.assigned_at);
        self.is_settled()
            && latest.is_some_and(|(_, member)| {
                member
                    .holdings
                    .iter()
                    .flatten()
                    .all(|holding| holding.at_end)
            })
    }

    pub fn first_handled(&self) -> Option<Nanos> {
        self.members
            .iter()
            .filter_map(|member| member.resumed_at)
            .min()
    }

    pub(super) fn last_handled(&self) -> Nanos {
        self.members
            .iter()
            .map(|member| member.handled_at)
            .max()
            .unwrap_or(0)
    }

    pub(super) fn committed_since(&self, instant: Nanos) -> Option<&Positions> {
        self.samples
            .last()
            .filter(|sample| sample.asked_at >= instant)
            .map(|sample| &sample.committed)
    }

    /// The group will deliver nothing more.
    pub fn is_drained(&self) -> bool {
        self.partitions().all(|partition| {
            self.has_passed(
                partition,
                self.setup.produced.partitions[partition].records(),
            )
        })
    }

    /// Whatever the faults so far will repeat has been repeated.
    pub fn is_caught_up(&self) -> bool {
        self.partitions()
            .all(|partition| self.has_passed(partition, self.highest[partition]))
    }

    /// None of a partition's first `records` is still to come. Lost records never arrive, so
    /// the ledgers alone cannot tell.
    fn has_passed(&self, partition: usize, records: u64) -> bool {
        let offsets = &self.setup.produced.partitions[partition];
        let since = self.faults.last().map_or(0, |fault| fault.done_at);
        // After a seek back, the committed offset is ahead of what is still to come.
        let trusted = self
            .committed_since(since)
            .filter(|_| self.setup.job.seek_to.is_empty() && !self.setup.keeps_own_offsets);
        let committed = trusted.and_then(|offsets| offsets.get(partition as u32));
        committed.map_or(0, |offset| offsets.records_before(offset)) >= records
            || self
                .holdings(partition)
                .any(|holding| holding.next >= records || holding.at_end && !self.setup.live_input)
    }

    /// The worker that has waited longest at an exact fault, and since when.
    pub(super) fn pending_fault(&self) -> Option<(Nanos, Worker)> {
        self.active()
            .filter_map(|(worker, member)| Some((member.at_fault?, worker)))
            .min()
    }
}
