//! The one rule: no commit may pass a record that is not done.
//!
//! When a commit seems to break the rule, the proxy freezes its worker at once, since the record
//! may be done a millisecond later. A frozen worker is exactly as a crash would find it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::done::Done;
use crate::history::WorkerId;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::locked;
use commitbench_core::record::Settled;
use commitbench_kafka::broker::proxy::{CommitHook, Hook};

/// What the proxy's thread shares with the supervisor's.
#[derive(Default)]
pub(super) struct Shared {
    pub done: Done,
    /// Commits that were found to pass only records that are done.
    pub cleared: u64,
    /// The workers that the proxy has frozen, each with its commit's offsets.
    pub frozen: VecDeque<(WorkerId, Vec<Settled>)>,
}

#[derive(Default)]
pub struct CommitCheck {
    pub kills: u32,
    pub(super) shared: Arc<Mutex<Shared>>,
    pub(super) is_armed: bool,
    /// The workers whose commits the proxy checks.
    pub(super) hooked: Vec<WorkerId>,
}

impl CommitCheck {
    pub(super) fn new(done: Done) -> Self {
        let shared = Shared {
            done,
            ..Shared::default()
        };
        Self {
            shared: Arc::new(Mutex::new(shared)),
            ..Self::default()
        }
    }

    /// For the proxy to call at each of the worker's commits. The supervisor has read its ledger up to `cursor`.
    pub(super) fn hook(
        &self,
        worker: WorkerId,
        ledger: Arc<Ledger>,
        mut cursor: usize,
        freeze: Hook,
    ) -> CommitHook {
        let shared = Arc::clone(&self.shared);
        Box::new(move |offsets| {
            let mut shared = locked(&shared);
            while let Some(entry) = ledger.get(cursor) {
                shared.done.note(entry.event);
                cursor += 1;
            }
            if shared.done.is_overtaken_by(offsets) {
                freeze();
                shared.frozen.push_back((worker, offsets.into()));
            } else {
                shared.cleared += 1;
            }
        })
    }
}
