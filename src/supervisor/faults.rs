//! When a trial's faults come.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Group;
use crate::model::time::{Nanos, nanos};
use crate::os::clock;
use crate::scenario::{Fault, Step, Worker};

/// A worker runs for at least this long before a fault, so that it is up to speed.
pub const LEAD: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    /// At these handler calls of the trial, from 1.
    AtCalls(Vec<u64>),
    /// At these fractions of a commit cycle, after an answered commit.
    AtPhases { phases: Vec<f64>, cycle: Duration },
}

/// A fault that has happened.
pub struct Injected {
    pub action: Vec<&'static str>,
    pub at: Nanos,
    /// When the scenario had finished injecting it.
    pub done_at: Nanos,
    pub worker: Worker,
    pub recovered_at: Option<Nanos>,
    /// Not a fault of the scenario's, but the group being put back for the next.
    pub restores: bool,
}

impl Group<'_> {
    pub fn inject_faults(&mut self, fault: &Fault, schedule: &Schedule) -> Result<()> {
        let count = self.setup.job.workload.faults as usize;
        for index in 0..count {
            let (at, worker) = match schedule {
                Schedule::AtCalls(calls) => self.await_call(calls[index])?,
                Schedule::AtPhases { phases, cycle } => {
                    self.await_phase(phases[index], nanos(*cycle))?
                }
            };
            self.inject(fault.inject, at, worker, false)?;
            if let Some(restore) = fault.restore.filter(|_| index + 1 < count) {
                self.wait("the replay to end", |group| {
                    group.is_caught_up() || group.pending_fault().is_some()
                })?;
                let at = self
                    .pending_fault()
                    .map_or_else(clock::now, |(next, _)| next - 1);
                self.inject(restore, at, worker, true)?;
            }
        }
        Ok(())
    }

    fn inject(&mut self, step: Step, at: Nanos, worker: Worker, restores: bool) -> Result<()> {
        let index = self.faults.len();
        self.faults.push(Injected {
            action: Vec::new(),
            at,
            done_at: at,
            worker,
            recovered_at: None,
            restores,
        });
        step(self, worker)?;
        self.release();
        self.faults[index].done_at = clock::now();
        self.wait("the group to recover", |group| {
            group.resumed_at().is_some()
                || group.has_nothing_to_resume()
                || group.pending_fault().is_some()
        })?;
        let resumed_at = self.resumed_at().filter(|&resumed| resumed > at);
        self.faults[index].recovered_at = self.faults[index].recovered_at.or(resumed_at);
        Ok(())
    }

    /// Lets a worker that waits at the current fault's handler call go on.
    pub(super) fn release(&mut self) {
        let scheduled = self
            .faults
            .iter()
            .filter(|fault| !fault.restores)
            .enumerate();
        if let Some((index, fault)) = scheduled.last() {
            self.members[fault.worker]
                .at_fault
                .take_if(|at| *at <= fault.at);
            self.control.release(index);
        }
    }

    fn await_call(&mut self, call: u64) -> Result<(Nanos, Worker)> {
        // The group can look drained while its last records are still with the handler.
        let quiet = nanos(Duration::from_secs(1) + 2 * self.setup.job.workload.handler_time.0);
        let started = clock::now();
        self.wait("a fault's handler call", |group| {
            group.pending_fault().is_some()
                || group.is_drained() && clock::now() > group.last_handled().max(started) + quiet
        })?;
        self.pending_fault().with_context(|| {
            format!("fault missed: the records ran out before handler call {call}; lower --fault-at or raise --num-records")
        })
    }

    /// The client's timer starts before the first record does, so counting from the first
    /// record would favour the early, cheap part of a cycle. Phases count from a commit.
    fn await_phase(&mut self, phase: f64, cycle: Nanos) -> Result<(Nanos, Worker)> {
        self.wait("a record", |group| {
            group.first_handled().is_some() || group.is_drained()
        })?;
        let owners: Vec<Worker> = self
            .active()
            .filter(|(_, m)| m.partitions() > 0)
            .map(|(worker, _)| worker)
            .collect();
        let victim = *owners
            .get(self.faults.len() % owners.len().max(1))
            .context("no worker owns a partition")?;

        self.wait_until(clock::now() + nanos(LEAD), Self::is_drained)?;
        let since = clock::now();
        let commits = if self.setup.whole_cycle_first && self.faults.is_empty() {
            2
        } else {
            1
        };
        let enough = self.members[victim].answered.0 + commits;
        let committed = |group: &Self| group.members[victim].answered.0 >= enough;
        if self.setup.commits {
            self.wait_until(since + (commits + 1) * cycle + nanos(LEAD), |group| {
                committed(group) || group.is_drained()
            })?;
        }
        let anchor = if committed(self) {
            self.members[victim].answered.1
        } else {
            since
        };

        let earliest = clock::now();
        let first = anchor + (phase * cycle as f64) as Nanos;
        let instant = first
            + earliest
                .saturating_sub(first)
                .next_multiple_of(cycle.max(1));
        if self.wait_until(instant, Self::is_drained)? {
            bail!("fault missed: the records ran out first; raise --num-records or lower --faults");
        }
        Ok((clock::now(), victim))
    }
}
