//! What the rest of the harness knows of a kind of effect.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::listener::Listener;
use crate::broker::proxy::Link;
use crate::history::WorkerId;
use crate::ledger::Ledger;
use crate::model::job::Job;
use crate::model::record::RecordId;
use crate::model::secret;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Effect(RecordId),
    /// The record's row is not as it was. `is_selected` if the user's query shows the change.
    Change {
        id: RecordId,
        is_selected: bool,
    },
}

/// One trial's effects.
pub trait Effects {
    /// Is told of each worker, in order, before it starts. Gives where it must write, if anywhere.
    fn attach(
        &mut self,
        _job: &Job,
        _ledger: &Arc<Ledger>,
        _link: Option<&Arc<Link>>,
    ) -> Result<Option<Arc<Listener>>> {
        Ok(None)
    }

    /// Gives each new effect to `found`, unless it goes straight into its worker's ledger. Says
    /// whether that is all: an open transaction or a lock may hide some for longer than `patience`.
    fn read(&mut self, patience: Duration, found: &mut dyn FnMut(Found)) -> Result<bool>;

    /// Makes the worker's next effect wait, as it would for a slow server. Says whether it could.
    fn stall(&mut self, worker: WorkerId) -> Result<bool>;

    fn release(&mut self, worker: WorkerId) -> Result<()>;

    /// Ends the stall of a worker that has died. What was waiting is dropped, as if it was never sent.
    fn discard(&mut self, worker: WorkerId) -> Result<()> {
        self.release(worker)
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
