//! Reads a trial's effects .

use std::time::Duration;

use anyhow::{Result, ensure};

use super::supervise::Runner;
use crate::history::WorkerId;
use crate::model::program::IN_HAND;
use commitbench_core::event::Event;
use commitbench_core::os::{clock, locked};
use commitbench_core::time::Nanos;
use commitbench_service::effects::Found;
use commitbench_service::sink::Kind;

/// How long the last commits and effects of a worker that has ended take to be applied.
pub(super) const LANDING_TIME: Duration = Duration::from_millis(200);
/// Longer than the usual timeout of a transaction that a dead worker left open.
const TRANSACTION_WAIT: Duration = Duration::from_secs(90);
const LEAST_BETWEEN_READS: Nanos = 50_000_000;
const MOST_BETWEEN_READS: Nanos = 1_000_000_000;

impl Runner<'_> {
    /// Writes something that commitbench did into the worker's history.
    pub fn note(&self, worker: WorkerId, event: Event) {
        self.processes[worker].ledger.append(event);
    }

    /// Brings the group's state up to date. `false` if a lock or an open transaction still hides some effects.
    pub(super) fn read_effects(&mut self, patience: Duration) -> Result<bool> {
        let (started, mut all) = (clock::now(), Vec::new());
        let is_whole = self
            .outputs
            .effects
            .read(patience, &mut |found| all.push(found))?;
        // Slow queries must leave the database to the service for most of the time.
        let took = if patience.is_zero() {
            clock::now() - started
        } else {
            0
        };
        self.next_read =
            clock::now() + (8 * took).clamp(LEAST_BETWEEN_READS, MOST_BETWEEN_READS.max(took));
        // A worker's fetch is in its ledger before any effect of it can be found.
        self.read_ledgers()?;
        let yields = &self.spec.program.habits.yields;
        for found in all {
            let was_redelivered = |slot| {
                yields
                    .record(slot)
                    .is_some_and(|id| self.group.was_redelivered(id))
            };
            let id = match found {
                Found::Effect(id, _) => id,
                // A row may be written in several steps, so only a second delivery can repeat a write.
                Found::Change { id, .. } if !was_redelivered(id) => continue,
                Found::Change {
                    id,
                    is_selected: true,
                } => id,
                Found::Change { .. } => {
                    self.history.notes.hidden_changes += 1;
                    continue;
                }
            };
            let reader = &self.processes[self.group.reader(id.partition)];
            reader.recorder.effect(id, Kind::default());
        }
        self.read_ledgers().and(Ok(is_whole))
    }

    /// Reads the effects of workers that have ended, until no more come.
    pub(super) fn settle_effects(&mut self) -> Result<()> {
        if !self.spec.program.polls_effects() {
            return self.read_effects(LANDING_TIME).map(drop);
        }
        loop {
            let latest = self.group.last_handled();
            self.pause(2 * LANDING_TIME, "the last effects")?;
            ensure!(
                self.read_effects(TRANSACTION_WAIT)?,
                "its effects cannot all be read: a transaction or a lock still hides some, or their command fails"
            );
            if self.group.last_handled() == latest {
                return Ok(());
            }
        }
    }

    /// For a trial that broke off, and so will have no counts.
    pub fn note_missing_records(&mut self) {
        // The offsets are taken before the effects are read, since effects may be found late.
        let committed = self.group.committed_records();
        let is_any_missing =
            |runner: &Self| locked(&runner.commit_check.shared).done.missing(&committed) > 0;
        self.history.notes.has_missing_records = self.spec.checks_commits()
            && self.spec.claims.forbids_loss()
            && is_any_missing(self)
            && self.read_effects(LANDING_TIME).unwrap_or(false)
            && is_any_missing(self);
    }

    /// Ends a service's warm-up once it has met every sample of the payload, to learn how many effects each has.
    pub fn await_every_sample(&mut self) -> Result<()> {
        while !self.has_met_every_sample() {
            let latest = self.group.last_handled();
            let goes_on = |runner: &Self| runner.group.last_handled() > latest;
            if !self.wait_at_most(self.longest_silence(), "the other samples", goes_on)? {
                break;
            }
        }
        self.pause(IN_HAND.mul_f64(1.3), "a record without an effect to show")
    }

    fn has_met_every_sample(&self) -> bool {
        let (yields, samples) = (&self.spec.program.habits.yields, self.payload.samples());
        let mut partitions = (0..).zip(&self.group.highest);
        self.group.is_drained()
            || partitions.any(|(partition, &records)| {
                yields.slots_taken(partition, records) >= samples as u64
            })
    }
}
