//! Makes a record's work wait, for `crash-aimed`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::supervise::Runner;
use crate::control::Control;
use crate::history::WorkerId;
use crate::model::job::Job;
use commitbench_core::event::Event;
use commitbench_service::effects::{Effects, Found, Outputs, Step};

const DOWNSTREAM_BYPASSED: &str = "none of its work came through commitbench, so it could not be stalled. \
    It must reach its downstream at the placeholder of --downstream, {store} or {http}, and produce through {bootstrap}";

impl Runner<'_> {
    /// Makes the worker's next effect wait, until the stall or the worker ends.
    pub fn stall(&mut self, worker: WorkerId) -> Result<()> {
        if self.outputs.effects.stall(worker, &Step::Write)? {
            self.note(worker, Event::Stalled);
        } else {
            self.stall_next_request(worker)?;
        }
        self.stalled = Some(worker);
        self.read_effects(Duration::ZERO).map(drop)
    }

    /// A stall begins with one request, and lets the others pass. This extends it to all.
    pub fn stall_all_requests(&mut self, worker: WorkerId) -> Result<()> {
        self.processes[worker].request_gate.widen();
        self.read_effects(Duration::ZERO).map(drop)
    }

    /// The stalled work of a worker that has ended is discarded.
    pub fn end_stall(&mut self) -> Result<()> {
        let Some(worker) = self.stalled.take() else {
            return Ok(());
        };
        if self.has_ended(worker) {
            self.processes[worker].request_gate.shut();
        } else {
            self.note(worker, Event::Released);
            self.processes[worker].request_gate.open();
        }
        self.outputs.effects.release(worker)
    }

    /// Returns once a request waits in the worker's request gate.
    fn stall_next_request(&mut self, worker: WorkerId) -> Result<()> {
        let request_gate = std::sync::Arc::clone(&self.processes[worker].request_gate);
        request_gate.aim(None);
        let is_over = |runner: &Self| !request_gate.is_aimed() || runner.has_ended(worker);
        self.wait_at_most(2 * self.longest_silence(), "a request to stall", is_over)?;
        if request_gate.is_aimed() && self.has_ended(worker) {
            return Err(self.error_with_output(worker, "it exited before the fault could strike"));
        }
        ensure!(!request_gate.is_aimed(), DOWNSTREAM_BYPASSED);
        Ok(())
    }
}

/// A built-in handler, whose effect is its own entry in the ledger. Holds the path of the trial's control words.
struct Handler(PathBuf);

pub fn built_in_outputs(job: &Job) -> Outputs {
    Outputs::of(Box::new(Handler(job.control.clone())))
}

impl Effects for Handler {
    fn read(&mut self, _: Duration, _: &mut dyn FnMut(Found)) -> Result<bool> {
        Ok(true)
    }

    fn stall(&mut self, _: WorkerId, _: &Step) -> Result<bool> {
        Control::open(&self.0)?.hold(true);
        Ok(true)
    }

    fn release(&mut self, _: WorkerId) -> Result<()> {
        Control::open(&self.0).map(|control| control.hold(false))
    }
}
