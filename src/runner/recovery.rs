//! How a gate's trial ends. It learns whether records are really missing, and gathers the evidence
//! that a claim held: the program got over its faults, and later commits passed what they touched.

use std::time::Duration;

use anyhow::Result;

use super::state::GroupState;
use super::supervise::Runner;
use crate::model::program::RecoveryRules;
use crate::os::locked;

/// In a row, with no record handled between them.
const MOST_RESTARTS: usize = 5;
const RESTART_PAUSE: Duration = Duration::from_millis(500);

impl Runner<'_> {
    /// A program that exits has lost nothing yet. It is started again, as an orchestrator would.
    pub(super) fn restart_exited(&mut self) -> Result<()> {
        let has_exited = |worker: &usize| self.history.workers[*worker].ended_unasked;
        let Some(worker) = self.group.workers().into_iter().find(has_exited) else {
            return Ok(());
        };
        let members = self.group.members.iter().rev();
        if members.take_while(|member| member.handled == 0).count() >= MOST_RESTARTS {
            let cause = format!(
                "it was started again {MOST_RESTARTS} times, and each time it exited before it had handled a record"
            );
            return Err(self.blame(worker, cause));
        }
        self.end_by_force(worker)?;
        self.pause(RESTART_PAUSE, "a restart")?;
        self.replace(worker)
    }

    /// Arms the tripwire, unless the claim allows loss.
    pub fn guard_claim(&mut self) {
        if self.spec.claims.forbids_loss() {
            self.arm();
        }
    }

    /// Takes the place of `await_replay` and `disband`.
    pub fn recover_and_disband(&mut self, rules: RecoveryRules) -> Result<()> {
        self.guard_claim();
        let (horizon, has_passed) = self.await_later_commits(rules)?;
        self.disarm();
        self.history.notes.commits_passed = Some(has_passed);
        self.history.notes.horizon = Some(horizon.clone());
        let (workers, is_whole) = (self.group.workers(), self.disband()?);

        // Its last close may have passed records too, which only another start can show to be lost.
        let committed = self.group.committed_records();
        let is_open = self.history.notes.kills_inside == 0
            && self.missing(&horizon) == 0
            && self.missing(&committed) > 0;
        if is_whole && is_open {
            workers
                .into_iter()
                .try_for_each(|worker| self.replace(worker))?;
            self.wait("the group to recover", GroupState::has_recovered)?;
            self.await_missing(&committed, rules.patience.0)?;
            self.history.notes.open_windows += 1;
            self.history.notes.kills_inside += 1;
            self.history.notes.horizon = Some(committed);
            self.disband()?;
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

    /// None count as missing under a claim that allows loss.
    fn missing(&self, records: &[u64]) -> u64 {
        let missing = locked(&self.tripwire.shared).done.missing(records);
        if self.spec.claims.forbids_loss() {
            missing
        } else {
            0
        }
    }

    /// Waits for as long as missing records keep coming, and says whether all of them came.
    fn await_missing(&mut self, records: &[u64], patience: Duration) -> Result<bool> {
        while let missing @ 1.. = self.missing(records) {
            if !self.wait_at_most(patience, "missing records", |runner| {
                runner.missing(records) < missing
            })? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
