//! Acts on the commit check. If a record that a commit covered is still not done once all effects have
//! been read, the worker is killed there and started again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::state::GroupState;
use super::supervise::Runner;
use crate::history::{FaultHistory, Outcome, WorkerId};
use crate::model::spec::Trigger;
use commitbench_core::os::process::Signal;
use commitbench_core::os::{clock, locked};
use commitbench_core::record::Settled;

/// After SIGSTOP, a thread on another core may take this long to finish a report.
pub const SIGNAL_TIME: Duration = Duration::from_millis(1);
/// How long a database or a broker takes to apply what a frozen worker had sent.
const EFFECT_TIME: Duration = Duration::from_millis(50);
const READ_PATIENCE: Duration = Duration::from_millis(300);
/// A kill shows nothing if the commit fails or the effect lands after all, so it gets more tries.
const MOST_KILLS: u32 = 3;

impl Runner<'_> {
    /// From now on, a commit that covers a record which is not done gets its worker killed. One
    /// kill that leaves such a record undone is enough for a trial.
    pub fn start_commit_check(&mut self) {
        self.commit_check.is_armed = self.proxy.is_some()
            && self.history.notes.kills_after_early_commit == 0
            && self.commit_check.kills < MOST_KILLS;
        self.hook_workers();
    }

    /// Also thaws any worker that the proxy has just frozen.
    pub fn stop_commit_check(&mut self) {
        self.commit_check.is_armed = false;
        for worker in self.commit_check.hooked.drain(..) {
            self.processes[worker]
                .link
                .iter()
                .for_each(|link| link.before_commits(None));
        }
        while let Some((worker, _)) = self.next_frozen() {
            self.processes[worker].worker.signal(Signal::CONT);
        }
    }

    fn next_frozen(&self) -> Option<(WorkerId, Vec<Settled>)> {
        locked(&self.commit_check.shared).frozen.pop_front()
    }

    /// Whether a record has just overtaken one that is not done. `None` if the workers finish records in order.
    pub fn has_a_gap(&self) -> Option<bool> {
        let done = &locked(&self.commit_check.shared).done;
        done.finishes_out_of_order.then(|| done.has_a_gap())
    }

    /// A worker is hooked only once it has joined, as all its processes are known by then.
    fn hook_workers(&mut self) {
        for (worker, member) in self.group.active().filter(|_| self.commit_check.is_armed) {
            let running = &self.processes[worker];
            let is_due = member.joined_at.is_some() && !self.commit_check.hooked.contains(&worker);
            let Some(link) = running.link.as_ref().filter(|_| is_due) else {
                continue;
            };
            let hook = self.commit_check.hook(
                worker,
                Arc::clone(&running.ledger),
                running.cursor,
                running.worker.stopper(),
            );
            link.before_commits(Some(hook));
            self.commit_check.hooked.push(worker);
        }
    }

    /// Kills or thaws each worker that the proxy has frozen.
    pub(super) fn kill_after_early_commit(&mut self) -> Result<()> {
        self.hook_workers();
        self.history.notes.probed_commits +=
            std::mem::take(&mut locked(&self.commit_check.shared).cleared);
        // A worker that commits for every record is frozen again at once, and must not keep this going.
        let frozen = locked(&self.commit_check.shared).frozen.len();
        for _ in 0..frozen {
            let Some((worker, offsets)) = self.next_frozen() else {
                break;
            };
            let is_overtaken = self.confirm_overtaken(&offsets)?;
            self.history.notes.probed_commits += u64::from(is_overtaken.is_some());
            match is_overtaken {
                Some(true) => self.kill_in_window(worker)?,
                _ => self.processes[worker].worker.signal(Signal::CONT),
            }
        }
        // The commit may have left before the commit check was armed.
        if let Some(worker) = self.stalled.filter(|_| self.commit_check.is_armed) {
            let settled = self.settled_offsets();
            if self.seems_overtaken(&settled) && self.confirm_overtaken(&settled)? == Some(true) {
                self.kill_in_window(worker)?;
            }
        }
        Ok(())
    }

    /// What the broker will not deliver again: the group's offsets as it last gave them, and any
    /// records that a share group has settled beyond those.
    fn settled_offsets(&self) -> Vec<Settled> {
        let committed = self
            .group
            .committed_since(0)
            .into_iter()
            .flat_map(|offsets| offsets.iter());
        let acknowledged = self.proxy.iter().flat_map(|proxy| proxy.settled());
        committed.map(Settled::from).chain(acknowledged).collect()
    }

    fn seems_overtaken(&self, offsets: &[Settled]) -> bool {
        locked(&self.commit_check.shared)
            .done
            .is_overtaken_by(offsets)
    }

    /// Whether these offsets still pass a record that is not done, once all effects have been read.
    /// `None` if a lock or an open transaction hides some effects.
    fn confirm_overtaken(&mut self, offsets: &[Settled]) -> Result<Option<bool>> {
        for wait in [SIGNAL_TIME, EFFECT_TIME + self.spec.workload.rtt.0] {
            std::thread::sleep(wait);
            if !self.read_effects(READ_PATIENCE)? {
                return Ok(None);
            }
            if !self.seems_overtaken(offsets) {
                return Ok(Some(false));
            }
        }
        Ok(Some(true))
    }

    pub(super) fn was_killed_in_a_window(&self, worker: WorkerId) -> bool {
        let mut struck = self.history.struck();
        struck.any(|fault| fault.worker == worker && fault.is_by_commit_check())
    }

    fn kill_in_window(&mut self, worker: WorkerId) -> Result<()> {
        let (at, was_stalled) = (clock::now(), self.stalled == Some(worker));
        self.processes[worker].worker.signal(Signal::KILL);
        self.stop_commit_check();
        self.commit_check.kills += 1;
        self.history.faults.push(FaultHistory {
            trigger: Some(Trigger::LossWindow {
                stall: Default::default(),
            }),
            armed_at: at,
            at,
            worker,
            outcome: Some(Outcome::Fired("SIGKILL".into())),
            recovered_at: None,
        });
        self.end_by_force(worker)?;
        // The group cannot rebalance while another of its workers is stalled.
        self.end_stall()?;
        self.await_last_requests()?;
        self.await_offsets()?;
        // Only the broker knows whether it took the commit, and only now can no effect still land.
        let settled = self.settled_offsets();
        let is_inside =
            self.seems_overtaken(&settled) && self.confirm_overtaken(&settled)? != Some(false);
        // A commit that passed a stalled record was ahead, even if the kill kept it from the broker.
        self.history.notes.open_windows += u64::from(is_inside || was_stalled);
        self.history.notes.kills_after_early_commit += u64::from(is_inside);
        self.replace(worker)?;
        self.group.disturbed_until = clock::now();
        self.wait("the group to recover", GroupState::has_recovered)?;
        self.note_recovery(self.group.resumed_at());
        self.start_commit_check();
        Ok(())
    }
}
