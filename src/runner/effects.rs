//! Holds a worker's effects up, and fetches those that are in a database or a topic.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::supervise::Runner;
use crate::broker::proxy::Output;
use crate::effects::{Hold, Polled};
use crate::history::WorkerId;
use crate::model::program::EffectSource;

/// For the last commits and effects of a worker that has ended to be applied.
pub(super) const LANDING: Duration = Duration::from_millis(200);
/// Longer than the usual timeout of a transaction that a dead worker left open.
const OPEN_TRANSACTION: Duration = Duration::from_secs(90);

impl Runner<'_> {
    /// Makes the record in the worker's hands slow, until it is let go.
    pub fn hold(&mut self, worker: WorkerId, on: bool) -> Result<()> {
        let running = &self.processes[worker];
        self.control.hold(on);
        running.worker.hold(on);
        let (hold, output) = match (on, running.exit) {
            (true, _) => (Hold::On, Output::Waits),
            (false, None) => (Hold::Off, Output::Passes),
            // The other workers' statements are waiting too, and must not fail.
            (false, Some(_)) if self.group.active().count() > 0 => (Hold::Off, Output::IsDropped),
            (false, Some(_)) => (Hold::Cancel, Output::IsDropped),
        };
        if matches!(self.spec.program.effects, Some(EffectSource::Topic(_))) {
            self.link(worker)?.set_output(output);
        }
        self.is_holding = on;
        if let Some(polling) = &mut self.polling {
            let (is_held, has_held) = (
                polling.reader.hold(hold)?,
                &mut self.history.notes.has_held_effects,
            );
            *has_held = on.then_some(is_held).max(*has_held);
        }
        Ok(())
    }

    /// Ends a hold, if there is one.
    pub fn let_go(&mut self, worker: WorkerId) -> Result<()> {
        if self.is_holding {
            self.hold(worker, false)
        } else {
            Ok(())
        }
    }

    /// Whether a hold that has ended caught the worker writing some other line, with no record in hand.
    pub fn held_in_vain(&mut self, worker: WorkerId) -> Result<bool> {
        let caught = |runner: &Self| runner.processes[worker].worker.held_a_record();
        if self.polling.is_none() {
            self.wait_at_most(LANDING, "the line that was held up", |runner| {
                caught(runner).is_some()
            })?;
        }
        Ok(caught(self) == Some(false))
    }

    /// Says whether it has seen all the effects that there are.
    pub fn fetch_effects(&mut self, patience: Duration) -> Result<bool> {
        let Some(polling) = &mut self.polling else {
            return Ok(true);
        };
        let Polled { found, is_whole } = polling.poll(patience)?;
        // A worker's fetch is in its ledger before any effect of it can be found.
        self.catch_up_all()?;
        for id in found {
            self.processes[self.group.reader(id.partition)]
                .worker
                .credit(id);
        }
        self.catch_up_all().and(Ok(is_whole))
    }

    /// Reads the effects of workers that have ended, until no more come.
    pub(super) fn settle_effects(&mut self) -> Result<()> {
        while self.polling.is_some() {
            let latest = self.group.last_handled();
            self.pause(2 * LANDING, "the last effects")?;
            ensure!(
                self.fetch_effects(OPEN_TRANSACTION)?,
                "a transaction or a lock still hides some of its effects"
            );
            if self.group.last_handled() == latest {
                break;
            }
        }
        Ok(())
    }
}
