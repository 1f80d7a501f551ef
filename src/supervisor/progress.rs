//! Questions about how far a group has got.

use super::Group;
use super::member::{Holding, Member};
use crate::model::record::Positions;
use crate::model::time::Nanos;
use crate::scenario::Worker;

impl Group<'_> {
    /// The workers that have not been signalled.
    pub(super) fn active(&self) -> impl Iterator<Item = (Worker, &Member)> {
        self.members
            .iter()
            .enumerate()
            .filter(|(_, member)| !member.dismissed)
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
        self.sample
            .as_ref()
            .filter(|sample| sample.asked_at >= instant)
            .map(|sample| &sample.committed)
    }

    /// The group will deliver nothing more.
    pub fn is_drained(&self) -> bool {
        self.partitions().all(|partition| {
            self.has_passed(
                partition,
                self.setup.manifest.partitions[partition].records(),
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
        let layout = &self.setup.manifest.partitions[partition];
        let since = self.faults.last().map_or(0, |fault| fault.done_at);
        let committed = self
            .committed_since(since)
            .and_then(|offsets| offsets.get(partition as u32));
        committed.map_or(0, |offset| layout.records_before(offset)) >= records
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
