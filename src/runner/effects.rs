//! Reads a trial's effects, and stalls them.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::supervise::Runner;
use crate::effects::Found;
use crate::history::WorkerId;
use crate::model::event::Event;
use crate::model::time::Nanos;
use crate::os::clock;

/// For the last commits and effects of a worker that has ended to be applied.
pub(super) const LANDING: Duration = Duration::from_millis(200);
/// Longer than the usual timeout of a transaction that a dead worker left open.
const OPEN_TRANSACTION: Duration = Duration::from_secs(90);
const GETTING_ON: Duration = Duration::from_secs(1);
const BETWEEN_READS: Nanos = 50_000_000;

impl Runner<'_> {
    /// Keeps the record in the worker's hands from being done, until the stall ends or the worker does.
    pub fn stall(&mut self, worker: WorkerId) -> Result<()> {
        ensure!(
            self.effects.stall(worker)?,
            "its effects could not be held up, so a window for loss may have been missed. For rows, give --store a role that may write to the query's tables, as locking them needs that"
        );
        self.stalled = Some(worker);
        self.note(worker, Event::Stalled);
        self.read_effects(Duration::ZERO).map(drop)
    }

    /// The stalled work of a worker that has ended is discarded.
    pub fn end_stall(&mut self) -> Result<()> {
        match self.stalled.take() {
            Some(worker) if self.processes[worker].exit.is_some() => self.effects.discard(worker),
            Some(worker) => {
                self.note(worker, Event::Released);
                self.effects.release(worker)
            }
            None => Ok(()),
        }
    }

    /// Waits for the worker to get on after a stall, and says whether it had no record in hand.
    pub fn was_stalled_in_vain(&mut self, worker: WorkerId) -> Result<bool> {
        let since = clock::now();
        let has_got_on = |runner: &Self| {
            runner.has_ended(worker) || runner.group.members[worker].handled_at > since
        };
        self.wait_at_most(GETTING_ON, "the line that was stalled", has_got_on)?;
        Ok(!self.has_ended(worker) && self.effects.was_stalled_in_vain(worker))
    }

    /// Writes something that the harness did into the worker's history.
    pub fn note(&self, worker: WorkerId, event: Event) {
        self.processes[worker].ledger.append(event);
    }

    /// Brings the group's state up to date, and says whether it now has all the effects that there are.
    pub(super) fn read_effects(&mut self, patience: Duration) -> Result<bool> {
        let (started, mut all) = (clock::now(), Vec::new());
        let is_whole = self.effects.read(patience, &mut |found| all.push(found))?;
        // A slow query must leave the database to the service for most of the time.
        let took = if patience.is_zero() {
            clock::now() - started
        } else {
            0
        };
        self.next_read = clock::now() + BETWEEN_READS.max(4 * took);
        // A worker's fetch is in its ledger before any effect of it can be found.
        self.catch_up_all()?;
        for found in all {
            let id = match found {
                Found::Effect(id) => id,
                // A row may be written in several steps, so only a second delivery can repeat a write.
                Found::Change { id, .. } if !self.group.was_redelivered(id) => continue,
                Found::Change {
                    id,
                    is_selected: true,
                } => id,
                Found::Change { .. } => {
                    self.history.notes.hidden_changes += 1;
                    continue;
                }
            };
            let reader = &mut self.processes[self.group.reader(id.partition)];
            reader.recorder.handled(id);
        }
        self.catch_up_all().and(Ok(is_whole))
    }

    /// Reads the effects of workers that have ended, until no more come. Says whether that was all.
    pub(super) fn settle_effects(&mut self) -> Result<bool> {
        let program = &self.spec.program;
        // A transaction that was left open would hide the next trial's effects too.
        let must_be_whole = !program.is_untimed
            || program
                .effects
                .as_ref()
                .is_some_and(|source| source.is_shared());
        let mut is_whole = true;
        while program.polls_effects() {
            let latest = self.group.last_handled();
            self.pause(2 * LANDING, "the last effects")?;
            is_whole = self.read_effects(if must_be_whole {
                OPEN_TRANSACTION
            } else {
                LANDING
            })?;
            ensure!(
                is_whole || !must_be_whole,
                "a transaction or a lock still hides some of its effects"
            );
            if self.group.last_handled() == latest {
                break;
            }
        }
        Ok(is_whole)
    }
}
