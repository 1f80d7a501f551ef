//! Makes a record's work wait or fail, at the step that the trial has been given.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::silence::FIRST_EFFECT;
use super::supervise::Runner;
use crate::downstream::Order;
use crate::history::WorkerId;
use commitbench_core::event::Event;
use commitbench_core::os::clock;

/// How long a worker gets to handle a record once its stall has ended.
const RESUME_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) const DOWNSTREAM_BYPASSED: &str = "none of its work came through commitbench, so it could be neither stalled nor failed. \
    It must reach its downstream at the placeholder of --downstream, {store} or {http}, and produce through {bootstrap}";

impl Runner<'_> {
    /// Makes the worker's next effect wait, until the stall or the worker ends.
    pub fn stall(&mut self, worker: WorkerId) -> Result<()> {
        let step = &self.spec.program.step;
        if step.shape().is_none() && self.outputs.effects.stall(worker, step)? {
            self.note(worker, Event::Stalled);
        } else {
            self.aim_valve(worker, Order::Stall)?;
        }
        self.stalled = Some(worker);
        self.read_effects(Duration::ZERO).map(drop)
    }

    /// A stall or an outage begins with one request, and lets the others pass. This extends it to all.
    pub fn strike_all_requests(&mut self, worker: WorkerId) -> Result<()> {
        self.processes[worker].valve.widen();
        self.read_effects(Duration::ZERO).map(drop)
    }

    /// The stalled work of a worker that has ended is discarded.
    pub fn end_stall(&mut self) -> Result<()> {
        let Some(worker) = self.stalled.take() else {
            return Ok(());
        };
        if self.has_ended(worker) {
            self.processes[worker].valve.shut();
        } else {
            self.note(worker, Event::Released);
            self.processes[worker].valve.open();
        }
        self.outputs.effects.release(worker)
    }

    /// Waits for the worker to resume, and says whether the stall held a line that was no record's.
    pub fn stall_missed_records(&mut self, worker: WorkerId) -> Result<bool> {
        let since = clock::now();
        let has_resumed = |runner: &Self| {
            runner.has_ended(worker) || runner.group.members[worker].handled_at > since
        };
        self.wait_at_most(RESUME_TIMEOUT, "the line that was stalled", has_resumed)?;
        Ok(!self.has_ended(worker) && self.outputs.effects.was_stalled_in_vain(worker))
    }

    /// Fails the worker's downstream for `time`, and that of any worker which starts meanwhile.
    pub fn begin_outage(&mut self, worker: WorkerId, time: Duration) -> Result<()> {
        self.aim_valve(worker, Order::Fail(time))?;
        self.outage_end = self.processes[worker].valve.outage_end();
        self.read_effects(Duration::ZERO).map(drop)
    }

    pub fn is_in_outage(&self) -> bool {
        clock::now() < self.outage_end
    }

    pub(super) fn end_outage(&mut self) {
        if self.is_in_outage() {
            self.outage_end = clock::now();
            self.processes
                .iter()
                .for_each(|running| running.valve.open());
        }
    }

    /// Returns once the valve has struck. If the trial's step does not come, any request will do.
    fn aim_valve(&mut self, worker: WorkerId, order: Order) -> Result<()> {
        let valve = std::sync::Arc::clone(&self.processes[worker].valve);
        let shape = self.spec.program.step.shape();
        valve.aim(shape.cloned(), order);
        let is_over = |runner: &Self| !valve.is_aimed() || runner.has_ended(worker);
        let has_come = self.wait_at_most(self.longest_silence(), "the step to come", is_over)?;
        self.history.notes.step_never_came = shape.is_some() && !has_come;
        if !has_come {
            valve.aim_at_any();
            self.wait_at_most(FIRST_EFFECT, "any request", is_over)?;
        }
        if valve.is_aimed() && self.has_ended(worker) {
            return Err(self.error_with_output(worker, "it exited before the fault could strike"));
        }
        ensure!(!valve.is_aimed(), DOWNSTREAM_BYPASSED);
        Ok(())
    }
}
