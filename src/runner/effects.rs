//! Reads a trial's effects and dead letters.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::supervise::Runner;
use crate::effects::Found;
use crate::history::WorkerId;
use commitbench_core::event::Event;
use commitbench_core::ids::MALFORMED;
use commitbench_core::os::clock;
use commitbench_core::time::Nanos;

/// How long the last commits and effects of a worker that has ended take to be applied.
pub(super) const LANDING_TIME: Duration = Duration::from_millis(200);
/// Longer than the usual timeout of a transaction that a dead worker left open.
const TRANSACTION_WAIT: Duration = Duration::from_secs(90);
const LEAST_BETWEEN_READS: Nanos = 50_000_000;
const MOST_BETWEEN_READS: Nanos = 1_000_000_000;

impl Runner<'_> {
    /// Writes something that the harness did into the worker's history.
    pub fn note(&self, worker: WorkerId, event: Event) {
        self.processes[worker].ledger.append(event);
    }

    /// Brings the group's state up to date. `false` if a lock or an open transaction still hides some effects.
    pub(super) fn read_effects(&mut self, patience: Duration) -> Result<bool> {
        let (started, mut all) = (clock::now(), Vec::new());
        let mut is_whole = self
            .outputs
            .effects
            .read(patience, &mut |found| all.push(found))?;
        is_whole &= self.read_dead_letters(patience)?;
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
                Found::Effect(id) => id,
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
            let reader = &mut self.processes[self.group.reader(id.partition)];
            reader.recorder.effect(id);
        }
        self.read_ledgers().and(Ok(is_whole))
    }

    fn read_dead_letters(&mut self, patience: Duration) -> Result<bool> {
        let Some(letters) = &mut self.outputs.dead_letters else {
            return Ok(true);
        };
        // Before the program's first fetch, a topic that it asks for is more likely a wrong input than an output.
        let proxy = self
            .proxy
            .as_ref()
            .filter(|_| self.group.first_fetch.is_some());
        for topic in proxy.iter().flat_map(|proxy| proxy.seen().outputs) {
            letters.notice(&topic, &self.job)?;
        }
        let (spec, counts) = (self.spec, &mut self.history.notes.set_aside);
        letters.read(patience, |place, slot| {
            let id = match slot {
                MALFORMED => Some(slot),
                _ => spec.program.habits.yields.record(slot),
            };
            let Some(id) = id.filter(|_| spec.may_set_aside_in(place)) else {
                return;
            };
            *counts.entry(place.into()).or_default() += 1;
            if !spec.program.learns_habits {
                let reader = &self.processes[self.group.reader(id.partition)];
                reader.ledger.append(Event::SetAside(id));
            }
        })
    }

    /// Reads the effects of workers that have ended, until no more come. Answers as `read_effects` does.
    pub(super) fn settle_effects(&mut self) -> Result<bool> {
        let program = &self.spec.program;
        // A transaction that was left open would hide the next trial's effects too.
        let must_be_whole = !program.is_untimed
            || program
                .effects
                .as_ref()
                .is_some_and(|source| source.is_shared());
        let mut is_whole = program.polls_effects() || self.read_effects(LANDING_TIME)?;
        while program.polls_effects() {
            let latest = self.group.last_handled();
            self.pause(2 * LANDING_TIME, "the last effects")?;
            is_whole = self.read_effects(if must_be_whole {
                TRANSACTION_WAIT
            } else {
                LANDING_TIME
            })?;
            ensure!(
                is_whole || !must_be_whole,
                "its effects cannot all be read: a transaction or a lock still hides some, or their command fails"
            );
            if self.group.last_handled() == latest {
                break;
            }
        }
        Ok(is_whole)
    }
}
