//! What scenarios may do to a group.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Group;
use crate::broker::proxy::Link;
use crate::model::time::nanos;
use crate::os::clock;
use crate::scenario::{Stage, Worker};

impl Group<'_> {
    fn link(&self, worker: Worker) -> Result<&Link> {
        self.members[worker]
            .link
            .as_deref()
            .context("the trial has no proxy")
    }

    fn note(&mut self, action: &'static str) {
        if let Some(fault) = self.faults.last_mut() {
            fault.action.push(action);
        }
    }
}

impl Stage for Group<'_> {
    fn kill(&mut self, worker: Worker) -> Result<()> {
        self.note("SIGKILL");
        self.kill_worker(worker)
    }

    fn stop(&mut self, worker: Worker) -> Result<()> {
        self.note("SIGTERM");
        self.stop_workers(&[worker])
    }

    fn replace(&mut self, worker: Worker) -> Result<()> {
        self.start(self.members[worker].slot)
    }

    fn reject_next_commit(&mut self, worker: Worker) -> Result<()> {
        self.note("next commit rejected");
        self.link(worker)?.reject_next_commit();
        Ok(())
    }

    fn cut(&mut self, worker: Worker, outage: Duration) -> Result<()> {
        self.note("connections cut");
        self.link(worker)?.cut(outage);
        Ok(())
    }

    fn await_commit(&mut self) -> Result<()> {
        self.release();
        // An answer that was already on its way proves nothing.
        let since = clock::now() + nanos(self.setup.job.workload.rtt.0);
        let commit = |group: &Self| {
            group
                .active()
                .map(|(_, member)| member.acknowledged_at)
                .filter(|&at| at > since)
                .min()
        };
        self.wait("a commit to succeed", |group| {
            commit(group).is_some() || group.is_drained() || group.pending_fault().is_some()
        })?;
        let recovered_at = commit(self);
        if let Some(fault) = self.faults.last_mut() {
            fault.recovered_at = recovered_at;
        }
        Ok(())
    }
}
