//! How a trial ends: its last records, the close of its workers, and its history.

use anyhow::Result;

use super::feed::Feed;
use super::state::GroupState;
use super::supervise::Runner;
use super::wait::TICK;
use crate::history::History;
use commitbench_core::os::clock;
use commitbench_core::os::process::Signal;
use commitbench_core::time::nanos;
use commitbench_kafka::broker::proxy::Proxy;

impl Runner<'_> {
    /// Ends a trial without faults: at its time limit, or with its last record.
    pub fn await_last_record(&mut self) -> Result<()> {
        self.wait("every worker to be at work", |group| {
            group.all_at_work_since().is_some() || group.is_drained()
        })?;
        let first = self.group.all_at_work_since().unwrap_or(0);
        let limit = self
            .spec
            .workload
            .duration
            .map(|time| first + nanos(time.0));
        self.wait("the last record", |group| {
            group.is_drained() || limit.is_some_and(|limit| clock::now() >= limit)
        })
    }

    /// Ends a trial with faults, once every record that they had delivered again has been handled again.
    pub fn await_replay(&mut self) -> Result<()> {
        match self.spec.workload.num_records {
            Some(_) => self.wait("the last record", GroupState::is_drained),
            None => self.wait("the replay to end", self.group.catching_up()),
        }
    }

    /// Stops every worker, then reads where the group ended.
    pub fn stop_group(&mut self) -> Result<()> {
        let workers = self.group.workers();
        workers
            .iter()
            .for_each(|&worker| self.history.workers[worker].stayed = true);
        self.feed.take().as_ref().map_or(Ok(()), Feed::confirm)?;
        self.stop(&workers)?;
        self.await_last_requests()?;
        self.settle_effects()?;
        self.await_offsets()
    }

    /// Waits for the broker to give the group's offsets as they are now.
    pub(super) fn await_offsets(&mut self) -> Result<()> {
        let asked_at = clock::now();
        self.observer.nudge();
        self.wait("the group's committed offsets", |group| {
            group.committed_since(asked_at).is_some()
        })
    }

    /// After a failure or Ctrl-C, workers get a moment to leave, so that the group can be deleted.
    pub fn into_history(mut self) -> History {
        let deadline = clock::now() + 1_000_000_000;
        for link in self
            .processes
            .iter()
            .filter_map(|running| running.link.as_ref())
        {
            link.stop_at_commit(None);
            link.before_commits(None);
        }
        self.processes
            .iter_mut()
            .for_each(|running| running.worker.signal(Signal::TERM));
        for (running, worker) in self.processes.iter_mut().zip(&mut self.history.workers) {
            while !matches!(running.worker.exit(), Ok(Some(_))) && clock::now() < deadline {
                std::thread::sleep(TICK);
            }
            worker.cpu = running.worker.cpu_time().map(nanos);
        }
        // A program that does not leave would keep its group from being deleted, or used again.
        for worker in (0..self.processes.len()).filter(|_| !self.spec.can.exits_cleanly) {
            self.leave_group(worker);
        }
        self.history.notes.seen = self.proxy.as_ref().map(Proxy::seen).unwrap_or_default();
        // The commit check may have killed a worker while another fault was waiting for its instant.
        self.history
            .faults
            .sort_by_key(|fault| fault.at.max(fault.armed_at));
        self.history.produced = self.group.produced;
        self.history.notes.jumps = self.group.jumps;
        self.history
    }
}
