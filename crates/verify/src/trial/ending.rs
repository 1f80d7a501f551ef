//! How every trial goes: the service gets to work, the script runs, and then come a kill, a restart and a drain.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::watch::{EarlyCommit, LANDING_TIME, TRANSACTION_WAIT};
use super::{OnEarlyCommit, Trial};
use crate::check::{Partition, Record, Tally};
use crate::history::Event;
use crate::scenario::Scenario;
use commitbench_core::os::clock;
use commitbench_core::os::process::Signal;
use commitbench_core::record::{Position, RecordId, Settled};
use commitbench_core::time::Nanos;

const MOST_SENT_AGAIN: usize = 50;
/// A record that is produced again may meet the same fault, as when a rebalance takes the service back to a bad record.
const SENDINGS: usize = 2;

impl Trial<'_> {
    /// Says whether a commit that came too early cut the script short.
    pub fn follow(&mut self, scenario: &Scenario) -> Result<bool> {
        self.journal.lock().checks_commits =
            scenario.kills_at_early_commit && self.case.on_early_commit != OnEarlyCommit::Ignore;
        let played = self.play_script(scenario);
        let was_cut_short = played
            .as_ref()
            .is_err_and(|error| error.is::<EarlyCommit>());
        if !was_cut_short {
            played?;
        }
        self.restart_and_drain().and(Ok(was_cut_short))
    }

    fn play_script(&mut self, scenario: &Scenario) -> Result<()> {
        let mut began = clock::now();
        if !scenario.script_starts_service {
            began = self.await_first_effect()?;
            if scenario.fails_new_requests {
                self.fail_new_kinds_of_request();
            }
        }
        (scenario.script)(self)?;
        self.let_it_recover(began)
    }

    /// Gives a service that has dropped a record the time to save its position beyond it. One that is
    /// stalled is killed as it is.
    fn let_it_recover(&mut self, began: Nanos) -> Result<()> {
        if self.is_faulted() || self.has_large_backlog || !self.catch_up()? {
            return Ok(());
        }
        if self.faults.quiet_at() > clock::now() {
            self.wait_for(self.plan.stall, |trial| {
                clock::now() > trial.faults.quiet_at()
            })?;
            self.catch_up()?;
        }
        let (now, limit) = (clock::now(), self.plan.commit_timeout);
        let gaps = Vec::from_iter(self.journal.lock().tally.gaps().map(|record| record.id));
        let is_open = |tally: &Tally, id| {
            tally
                .record(id)
                .is_some_and(|record| !record.is_done() && !tally.is_committed(record))
        };
        self.wait(limit, |tally| !gaps.iter().any(|&id| is_open(tally, id)))?;
        self.wait(
            limit.saturating_sub(Duration::from_nanos(now - began)),
            |tally| tally.commits > 0,
        )
        .map(drop)
    }

    pub(super) fn restart_and_drain(&mut self) -> Result<()> {
        self.stop_checking_commits();
        let running = Vec::from_iter(self.live().map(|instance| instance.number));
        running
            .iter()
            .for_each(|&instance| self.signal(instance, Signal::KILL));
        let has_ended = |trial: &Self| {
            running
                .iter()
                .all(|&instance| trial.instances[instance].has_ended)
        };
        ensure!(
            self.wait_for(self.profile.silence, has_ended)?,
            "it survived SIGKILL"
        );
        self.heal()?;
        self.faults.end_all();
        self.proxy.stop_cutting();
        if self.has_large_backlog {
            self.withdraw_backlog()?;
        }
        self.feed.stop_building_backlog();
        (self.fruitless_exits.0, self.exited_at_a_fault) = (0, false);
        let began = self.journal.write(Event::DrainBegan);
        self.drain(began, began)?;

        // A service that has skipped a large backlog would take too long over all of it.
        let most = MOST_SENT_AGAIN.max(4 * self.profile.backlog as usize);
        for _ in 0..SENDINGS {
            let missing = still_in_doubt(&self.journal.lock().tally, began, most);
            if missing.is_empty() {
                break;
            }
            missing
                .into_iter()
                .try_for_each(|record| self.feed.send(record))?;
            self.drain(clock::now(), began)?;
        }
        self.feed.confirm()
    }

    /// Keeps the records that the service has not come to from it, so that the drain is short.
    fn withdraw_backlog(&mut self) -> Result<()> {
        self.feed.confirm()?;
        let unread = |(partition, own): (u32, &Partition)| Settled {
            from: Some(own.reached),
            to: Position {
                partition,
                offset: own.end(),
            },
        };
        let spans = Vec::from_iter((0..).zip(&self.journal.lock().tally.partitions).map(unread));
        self.proxy.withdraw(spans.clone());
        self.journal.write(Event::Withdrawn(spans));
        Ok(())
    }

    /// Waits until the service has handled a record that is produced after `time` in each partition, and then for as long as
    /// records that are missing since `began` keep coming, as from an outbox or a retry.
    fn drain(&mut self, time: Nanos, began: Nanos) -> Result<()> {
        self.resume_feed();
        (0..self.plan.partitions).try_for_each(|partition| self.feed_one(partition))?;
        // A share group may keep a dead member's records locked.
        let lock = self
            .profile
            .subscription
            .is_share
            .then(|| self.run.broker.info.share_rules().lock.0);
        let silence = self.profile.silence + lock.unwrap_or_default();
        self.wait_while_it_works(silence, |tally, partition| {
            !tally.has_drained(partition, time)
        })?;
        self.feed.is_paused = true;
        let count = |tally: &Tally| tally.missing(began).count();
        loop {
            let is_at_stake =
                self.plan.claim.forbids_duplicates() || count(&self.journal.lock().tally) > 0;
            ensure!(
                !is_at_stake || self.wait_for_all_effects()?,
                "its effects cannot all be read: a transaction or a lock still hides some, or their command fails"
            );
            let before = count(&self.journal.lock().tally);
            if before == 0 || !self.wait(self.plan.patience(), |tally| count(tally) < before)? {
                return Ok(());
            }
        }
    }

    fn wait_for_all_effects(&mut self) -> Result<bool> {
        let began = std::time::Instant::now();
        while !self.read_effects(LANDING_TIME)? {
            if began.elapsed() > TRANSACTION_WAIT {
                return Ok(false);
            }
            self.work(LANDING_TIME)?;
        }
        Ok(true)
    }

    /// Ends what still runs. The group is left empty, so that it can be deleted at once.
    pub(super) fn stop_everything(&mut self) {
        self.journal.lock().freezers.clear();
        for instance in self
            .instances
            .iter_mut()
            .filter(|instance| !instance.has_ended)
        {
            instance.running.process.signal(Signal::KILL);
            let _ = instance.running.process.wait(LANDING_TIME);
            instance.request_gate.shut();
        }
        self.live()
            .for_each(|instance| _ = self.remove_from_group(instance));
    }
}

/// The missing records, until one that was produced again has shown that they are lost and not filtered.
fn still_in_doubt(tally: &Tally, drain: Nanos, most: usize) -> Vec<RecordId> {
    let shows_loss = tally.records().any(Record::was_done_when_sent_again);
    let missing = tally.missing(drain).filter(|_| !shows_loss);
    missing.take(most).map(|record| record.id).collect()
}
