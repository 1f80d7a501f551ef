//! What scenarios may do to a group.

use anyhow::{Context, Result};

use super::Group;
use crate::scenario::{Stage, Worker};

impl Group<'_> {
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
        self.members[worker]
            .link
            .as_ref()
            .context("the trial has no proxy")?
            .reject_next_commit();
        Ok(())
    }
}
