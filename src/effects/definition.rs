//! What the rest of the harness knows of a kind of effect.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::listener::Listener;
use super::recorder::{Counts, Recorder};
use crate::downstream::Valve;
use crate::history::WorkerId;
use crate::model::habits::Step;
use crate::model::job::Job;
use commitbench_core::ledger::Ledger;
use commitbench_core::record::RecordId;
use commitbench_core::secret;
use commitbench_kafka::broker::proxy::Link;

/// It names its record by slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Effect(RecordId),
    /// The record's row is not as it was. `is_selected` if the user's query shows the change.
    Change {
        id: RecordId,
        is_selected: bool,
    },
}

/// What belongs to one worker, before it starts.
pub struct Wiring<'a> {
    pub job: &'a mut Job,
    pub ledger: &'a Arc<Ledger>,
    pub link: Option<&'a Arc<Link>>,
    pub valve: &'a Arc<Valve>,
    /// The trial's.
    pub counts: Counts,
}

impl Wiring<'_> {
    pub fn recorder(&self) -> Result<Recorder> {
        Recorder::new(self.job, Arc::clone(self.ledger), Arc::clone(&self.counts))
    }
}

/// One trial's effects, or its dead letters. Those that are made by a request are stalled and
/// failed in the worker's [`Valve`]. The others may have a way of their own to be stalled.
pub trait Effects {
    /// Is told of each worker, in order. Gives where it must write, if anywhere.
    fn attach(&mut self, _worker: &mut Wiring) -> Result<Option<Arc<Listener>>> {
        Ok(None)
    }

    /// Gives each new effect to `found`, unless it goes straight into its worker's ledger. Says
    /// whether that is all: an open transaction or a lock may hide some for longer than `patience`.
    fn read(&mut self, patience: Duration, found: &mut dyn FnMut(Found)) -> Result<bool>;

    /// Those that `stall` can stop at.
    fn steps(&self) -> Vec<Step> {
        Vec::new()
    }

    /// Makes the worker wait when it next comes to that step. Says whether it could.
    fn stall(&mut self, _worker: WorkerId, _step: &Step) -> Result<bool> {
        Ok(false)
    }

    fn release(&mut self, _worker: WorkerId) -> Result<()> {
        Ok(())
    }

    /// Whether the worker's latest stall turned out to hold up something other than a record.
    fn was_stalled_in_vain(&self, _worker: WorkerId) -> bool {
        false
    }

    /// What is there in place of effects, for a user who expected some.
    fn describe(&self) -> String {
        String::new()
    }
}

pub fn excerpt(bytes: &[u8]) -> String {
    secret::excerpt(&String::from_utf8_lossy(bytes), 200)
}
