//! When a trial's faults come.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Group;
use crate::model::time::{Nanos, nanos};
use crate::os::clock;
use crate::scenario::{Fault, Worker};

/// A worker runs for at least this long before a fault, so that it is up to speed.
pub const LEAD: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    /// At these handler calls of the trial, from 1.
    AtCalls(Vec<u64>),
    /// At these fractions of a commit cycle, after an acknowledged commit.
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
}

impl Group<'_> {
    pub fn inject_faults(&mut self, fault: &Fault, schedule: &Schedule) -> Result<()> {
        for index in 0..self.setup.job.workload.faults as usize {
            let (at, worker) = match schedule {
                Schedule::AtCalls(calls) => self.await_call(calls[index])?,
                Schedule::AtPhases { phases, cycle } => {
                    self.await_phase(phases[index], nanos(*cycle))?
                }
            };
            let action = Vec::new();
            self.faults.push(Injected {
                action,
                at,
                done_at: at,
                worker,
                recovered_at: None,
            });
            (fault.inject)(self, worker)?;
            self.release();
            self.faults[index].done_at = clock::now();
            self.faults[index].recovered_at =
                self.await_recovery()?.max(self.faults[index].recovered_at);
        }
        Ok(())
    }

    /// Lets a worker that waits at the current fault's handler call go on.
    pub(super) fn release(&mut self) {
        if let Some(fault) = self.faults.last() {
            self.members[fault.worker]
                .at_fault
                .take_if(|at| *at <= fault.at);
            self.control.release(self.faults.len() - 1);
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

        let since = clock::now();
        let enough = self.members[victim].acknowledged + 1;
        let committed = |group: &Self| group.members[victim].acknowledged >= enough;
        self.wait_until(since + 2 * cycle + nanos(LEAD), |group| {
            committed(group) || group.is_drained()
        })?;
        let anchor = if committed(self) {
            self.members[victim].acknowledged_at
        } else {
            since
        };

        let earliest = clock::now().max(since + nanos(LEAD));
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

    /// Waits until every partition has an owner again and records are being handled. `None`
    /// when no record was left to show it, or the next fault came first.
    fn await_recovery(&mut self) -> Result<Option<Nanos>> {
        let recovered = |group: &Self| {
            let (_, latest) = group
                .active()
                .max_by_key(|(_, member)| member.assigned_at)?;
            latest.resumed_at.filter(|_| group.is_settled())
        };
        self.wait("the group to recover", |group| {
            recovered(group).is_some()
                || group.pending_fault().is_some()
                || group.is_settled() && group.is_caught_up() && group.has_idle_owner()
        })?;
        let at = self.faults.last().map_or(0, |fault| fault.at);
        Ok(recovered(self).filter(|&recovered| recovered > at))
    }

    fn has_idle_owner(&self) -> bool {
        let idle = |member: &super::Member| {
            member.resumed_at.is_none() && member.holdings.iter().flatten().all(|h| h.at_end)
        };
        self.active()
            .any(|(_, member)| member.partitions() > 0 && idle(member))
    }
}
