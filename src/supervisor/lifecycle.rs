//! Starting, stopping and killing workers.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::{Result, bail};

use super::{Group, Member, TICK};
use crate::broker::proxy::Proxy;
use crate::ledger::Ledger;
use crate::model::job::SinkAddress;
use crate::model::time::{Nanos, nanos};
use crate::model::workload::Membership;
use crate::os::clock;
use crate::os::process::Signal;
use crate::scenario::{Stage, Worker};

impl Group<'_> {
    pub(super) fn start(&mut self, slot: u32) -> Result<()> {
        let mut job = self.setup.job.clone();
        job.ledger
            .set_file_name(format!("worker-{}", self.members.len()));
        if !self.faults.is_empty() {
            job.settings.extend(self.setup.after_fault.clone());
        }
        if job.workload.membership == Some(Membership::Static) {
            job.settings
                .insert("group.instance.id".into(), format!("slot-{slot}"));
        }
        let link = self.setup.proxy.as_ref().map(Proxy::link);
        let upstream = self.setup.broker.address();
        let address = link
            .as_ref()
            .map_or(Ok(upstream.into()), |link| link.bootstrap(upstream))?;
        if let Some(SinkAddress::Topic { name, settings }) = &mut job.sink {
            // A replacement has the same id, and so ends the transaction that was left open.
            settings.insert("transactional.id".into(), format!("{name}-{slot}"));
            settings.insert("bootstrap.servers".into(), address.clone());
        }
        job.settings.insert("bootstrap.servers".into(), address);
        // Sparse, so generous: a commit names every partition, and rebalances repeat records.
        let per_record = 16 + 2 * u64::from(job.workload.partitions) / job.workload.batch_size;
        let ledger = Ledger::create(
            &job.ledger,
            (1 << 24) + per_record * self.setup.produced.records(),
        )?;
        self.members.push(Member::spawn(
            &self.setup.program,
            &job,
            slot,
            ledger,
            link,
            self.faults.is_empty(),
        )?);
        Ok(())
    }

    /// Sends SIGTERM, and SIGKILL to any worker that outlasts the grace period.
    pub(super) fn stop_workers(&mut self, workers: &[Worker]) -> Result<()> {
        workers
            .iter()
            .for_each(|&worker| self.members[worker].dismiss(Signal::TERM));
        let deadline = clock::now() + nanos(self.workload().grace_period.0);
        for &worker in workers {
            match self.await_exit(worker, deadline)? {
                // A user's program, or its wrapper, may well just die of the signal.
                Some(status) if status.success() || self.setup.program.is_command() => {}
                Some(status) => bail!(
                    "a worker failed while closing ({status}){}",
                    self.members[worker].last_words()
                ),
                None => {
                    self.members[worker].overdue = true;
                    self.members[worker].dismiss(Signal::KILL);
                    self.await_exit(worker, clock::now() + nanos(self.stall_timeout()))?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn kill_worker(&mut self, worker: Worker) -> Result<()> {
        self.members[worker].dismiss(Signal::KILL);
        match self.await_exit(worker, clock::now() + nanos(self.stall_timeout()))? {
            Some(status) if status.signal() == Some(Signal::KILL.as_raw()) => Ok(()),
            Some(status) => bail!(
                "a worker ended ({status}) before SIGKILL reached it{}",
                self.members[worker].last_words()
            ),
            None => bail!("a worker survived SIGKILL"),
        }
    }

    fn await_exit(&mut self, worker: Worker, deadline: Nanos) -> Result<Option<ExitStatus>> {
        self.wait_until(deadline, |group| group.members[worker].process.has_ended())?;
        self.observe()?;
        Ok(self.members[worker].process.status())
    }

    /// Stops every worker, then reads where the group ended.
    pub fn disband(&mut self) -> Result<()> {
        self.last_workers = self.workers();
        self.stop_workers(&self.last_workers.clone())?;
        let stopped_at = clock::now();
        self.observer.nudge();
        self.wait("the group's committed offsets", |group| {
            group.committed_since(stopped_at).is_some()
        })
    }
}

impl Drop for Group<'_> {
    /// After a failure or Ctrl-C, workers get a moment to leave, so that the group can be deleted.
    fn drop(&mut self) {
        self.members
            .iter()
            .for_each(|member| member.process.signal(Signal::TERM));
        let deadline = clock::now() + 1_000_000_000;
        while self
            .members
            .iter_mut()
            .any(|member| member.process.status().is_none())
            && clock::now() < deadline
        {
            std::thread::sleep(TICK);
        }
    }
}
