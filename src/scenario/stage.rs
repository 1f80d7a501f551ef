//! What a scenario may do. Every wait has a deadline.

use std::time::Duration;

use anyhow::Result;

use crate::model::workload::Workload;

/// One worker process of a trial, by order of starting.
pub type Worker = usize;

pub trait Stage {
    fn workload(&self) -> &Workload;

    /// Those that are running.
    fn workers(&self) -> Vec<Worker>;

    /// Sends SIGKILL and confirms that the worker died of it.
    fn kill(&mut self, worker: Worker) -> Result<()>;

    /// Sends SIGTERM and waits for the workers to close, or for the grace period.
    fn stop(&mut self, workers: &[Worker]) -> Result<()>;

    /// Starts a new process in the place of one that has ended.
    fn replace(&mut self, worker: Worker) -> Result<()>;

    fn add_workers(&mut self, count: u32) -> Result<()>;

    /// Waits until the partitions are shared out again.
    fn settle(&mut self) -> Result<()>;

    /// Sends SIGSTOP, and SIGCONT once the others are handling the worker's partitions.
    fn freeze_until_replaced(&mut self, worker: Worker) -> Result<()>;

    /// Makes the next record slow, until the group gets past it or has met it three times.
    fn poison_next_record(&mut self) -> Result<()>;

    fn reject_next_commit(&mut self, worker: Worker) -> Result<()>;

    /// Closes the workers' connections, and refuses new ones for `outage`.
    fn cut(&mut self, workers: &[Worker], outage: Duration) -> Result<()>;

    /// Waits for the next acknowledged commit, which then counts as the recovery.
    fn await_commit(&mut self) -> Result<()>;

    /// Does nothing, and says so, unless the cluster is ours and can spare a node.
    fn kill_coordinator(&mut self) -> Result<bool>;

    fn restart_brokers(&mut self) -> Result<()>;

    /// Moves the stopped group's offsets to `--reset-to`.
    fn reset_offsets(&mut self) -> Result<()>;

    /// Has the running workers seek to `--reset-to`.
    fn seek(&mut self) -> Result<()>;

    /// Workers started from now on join a new group.
    fn change_group(&mut self) -> Result<()>;

    /// Adds partitions to the topic, and writes a few records to each.
    fn add_partitions(&mut self, count: u32) -> Result<()>;

    /// Deletes all that the stopped group has read, and some that it has not.
    fn expire_unread(&mut self) -> Result<()>;
}
