//! How a gate's trial ends. It learns whether records are really missing, and gathers the evidence
//! that a claim held: the program got over its faults, and later commits passed what they touched.

use std::time::Duration;

use anyhow::Result;

use super::effects::LANDING_TIME;
use super::state::GroupState;
use super::supervise::Runner;
use crate::history::WorkerId;
use crate::model::program::RecoveryRules;
use commitbench_core::os::{clock, locked};

/// The most restarts in a row with no record handled between them.
const MOST_RESTARTS: usize = 5;
const RESTART_PAUSE: Duration = Duration::from_millis(500);
/// The grace period of a program that is restarted because it hangs.
const HUNG_GRACE: Duration = Duration::from_secs(5);

impl Runner<'_> {
    /// A program that exits has lost nothing yet. It is started again, as an orchestrator would.
    pub(super) fn restart_exited(&mut self) -> Result<()> {
        let has_exited = |worker: &usize| self.history.workers[*worker].ended_unasked;
        let Some(worker) = self.group.workers().into_iter().find(has_exited) else {
            return Ok(());
        };
        let all = self.group.members.iter().zip(&self.history.workers).rev();
        let without_work = all.take_while(|(member, _)| member.handled == 0);
        let starts = Vec::from_iter(without_work.map(|(_, worker)| worker.started_at));
        if starts.iter().filter(|&&at| at > self.outage_end).count()
            >= MOST_RESTARTS + usize::from(self.spec.delivery_limit().unwrap_or(0))
        {
            let cause = "it was started again and again, and each time it exited before it had handled a record";
            return Err(self.error_with_output(worker, cause));
        }
        self.end_by_force(worker)?;
        // Each start that meets an outage is followed by a longer pause.
        let outage = Duration::from_nanos(self.outage_end.saturating_sub(clock::now()));
        let pause = RESTART_PAUSE * (1 << (2 * starts.len()).min(16));
        self.pause(pause.min(outage).max(RESTART_PAUSE), "a restart")?;
        self.replace(worker)
    }

    /// After a fault, a program may neither work nor exit. It is restarted, as by a liveness probe.
    pub fn restart_if_hung(&mut self, struck: WorkerId) -> Result<()> {
        let (since, seat) = (clock::now(), self.processes[struck].seat);
        let worker = self
            .processes
            .iter()
            .rposition(|running| running.seat == seat)
            .unwrap_or(struck);
        self.wait("it to join its group", |group| {
            group.members[worker].joined_at.is_some() || group.members[worker].dismissed
        })?;
        let is_alive = |runner: &Self| {
            let member = &runner.group.members[worker];
            member.handled_at > since || member.dismissed || runner.group.is_drained()
        };
        if self.wait_at_most(self.longest_silence(), "it to go back to work", is_alive)? {
            return Ok(());
        }
        self.history.notes.revivals += 1;
        self.terminate(worker);
        self.await_close(&[worker], self.spec.workload.grace_period.0.min(HUNG_GRACE))?;
        self.replace(worker)
    }

    pub fn arm_if_loss_is_forbidden(&mut self) {
        if self.spec.claims.forbids_loss() {
            self.arm_tripwire();
        }
    }

    /// Takes the place of `await_replay` and `stop_group`.
    pub fn recover_and_stop_group(&mut self, rules: RecoveryRules) -> Result<()> {
        self.arm_if_loss_is_forbidden();
        let (horizon, has_passed) = match self.history.notes.is_stuck {
            // The program will commit no further, so only the records that it has committed can be lost.
            true => (self.group.passed(), true),
            false => self.await_later_commits(rules)?,
        };
        self.disarm_tripwire();
        self.history.notes.commits_passed = Some(has_passed);
        self.history.notes.horizon = Some(horizon.clone());
        let (workers, is_whole) = (self.group.workers(), self.stop_group()?);

        // The last close may have committed records that are not done. Only a restart shows whether they are lost.
        let committed = self.group.committed_records();
        let close_passed_records = self.history.notes.kills_inside == 0
            && self.missing(&horizon) == 0
            && self.missing(&committed) > 0;
        if is_whole && close_passed_records {
            workers
                .into_iter()
                .try_for_each(|worker| self.replace(worker))?;
            self.wait("the group to recover", GroupState::has_recovered)?;
            self.await_missing(&committed, rules.patience.0)?;
            self.history.notes.open_windows += 1;
            self.history.notes.kills_inside += 1;
            self.history.notes.horizon = Some(committed);
            self.stop_group()?;
        }
        Ok(())
    }

    /// Gives the records that the faults may have touched, and whether commits have passed them.
    fn await_later_commits(&mut self, rules: RecoveryRules) -> Result<(Vec<u64>, bool)> {
        loop {
            let kills = self.tripwire.kills;
            self.await_replay()?;
            let (passed, touched) = (self.group.passed(), self.group.reached());
            let is_beyond = |runner: &Self| runner.group.has_committed_beyond(&touched);
            let has_passed = self.await_missing(&passed, rules.patience.0)?
                && self.wait_at_most(rules.commit_timeout.0, "later commits", is_beyond)?
                && self.await_missing(&touched, rules.patience.0)?;
            if self.tripwire.kills == kills {
                return Ok((touched, has_passed));
            }
        }
    }

    /// For a trial that broke off, and so will have no counts.
    pub fn note_missing_records(&mut self) {
        // The offsets are taken before the effects are read, since effects may be found late.
        let committed = self.group.committed_records();
        self.history.notes.has_missing_records = self.spec.checks_commits()
            && self.missing(&committed) > 0
            && self.read_effects(LANDING_TIME).unwrap_or(false)
            && self.missing(&committed) > 0;
    }

    /// Records that this trial leaves unhandled will count as unseen, and not as lost.
    pub fn count_no_losses(&mut self) {
        self.history.notes.horizon = Some(vec![0; self.group.produced.partitions.len()]);
    }

    /// How many of each partition's first `records` are not done. 0 under a claim that allows loss.
    fn missing(&self, records: &[u64]) -> u64 {
        match self.spec.claims.forbids_loss() {
            true => locked(&self.tripwire.shared).done.missing(records),
            false => 0,
        }
    }

    /// Waits for as long as missing records keep coming, and says whether all of them came.
    fn await_missing(&mut self, records: &[u64], patience: Duration) -> Result<bool> {
        self.wait_while_falling(patience, "missing records", |runner| {
            runner.missing(records)
        })
    }
}
