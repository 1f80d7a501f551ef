//! What the supervisor has asked the proxy to do to one worker, and what the proxy remembers of it.

use std::collections::{HashMap, HashSet};

use crate::broker::proxy::membership::{Join, Member};
use commitbench_core::record::{Positions, Settled};

/// Something that the proxy does to a worker, without waiting for the supervisor's next look.
pub type Hook = Box<dyn Fn() + Send + Sync>;

/// Is shown the offsets of each commit as it leaves the worker, before the broker has them.
pub type CommitHook = Box<dyn FnMut(&[Settled]) + Send>;

#[derive(Default)]
pub struct Orders {
    /// Moves all that the worker has reported so far into its ledger.
    pub flush: Option<Hook>,
    pub before_commit: Option<CommitHook>,
    /// Stops the worker as its next commit leaves. That commit and all later ones are withheld.
    pub stop_at_commit: Option<Hook>,
    pub(super) withholds: bool,
    /// How often the next commit is still to be rejected, should the worker send it again.
    pub rejections: u32,
    rejected: Option<Vec<Settled>>,
    /// By transactional id: its number, and the offsets of its open transaction, which stand only at the end.
    producers: HashMap<String, (u32, Vec<Settled>)>,
    /// The group's offsets, as the worker was told them.
    pub(super) committed: Positions,
    /// The partitions that the worker has fetched.
    pub(super) fetched: HashSet<u32>,
    /// Its first request to join the group.
    pub join: Option<Join>,
    pub members: Vec<Member>,
    pub(super) hang_ups: u32,
}

impl Orders {
    pub(super) fn rejects(&mut self, offsets: &[Settled]) -> bool {
        let is_due =
            self.rejections > 0 && self.rejected.get_or_insert_with(|| offsets.into()) == offsets;
        self.rejections = if is_due { self.rejections - 1 } else { 0 };
        self.rejected.take_if(|_| self.rejections == 0);
        is_due
    }

    pub(super) fn producer(&mut self, id: String) -> &mut (u32, Vec<Settled>) {
        let number = self.producers.len() as u32;
        self.producers.entry(id).or_insert((number, Vec::new()))
    }

    pub(super) fn show(&mut self, offsets: &[Settled]) {
        self.before_commit.iter_mut().for_each(|hook| hook(offsets));
    }
}
