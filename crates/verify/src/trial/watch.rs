//! What a trial does while it waits: it reads what has happened, kills the service at a commit
//! that comes too early, starts it again when it has ended, and feeds it.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::instance::Instance;
use super::{OnEarlyCommit, Trial};
use crate::check::{Partition, Tally};
use crate::history::Event;
use commitbench_core::os::process::Signal;
use commitbench_core::os::{clock, interrupt};
use commitbench_core::record::Settled;
use commitbench_core::time::{Nanos, nanos};
use commitbench_service::effects::Found;
use commitbench_service::sink::EventSink;

const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
const BETWEEN_READS: std::ops::Range<Nanos> = 50_000_000..1_000_000_000;
/// How long a request that has left the service takes to be applied.
pub const LANDING_TIME: Duration = Duration::from_millis(200);
/// Longer than the usual timeout of a transaction that a dead instance left open.
pub const TRANSACTION_WAIT: Duration = Duration::from_secs(90);
const RESTART_PAUSE: Duration = Duration::from_millis(500);
/// A service that exits this often with no new record done would do so for ever.
const MOST_FRUITLESS_EXITS: u32 = 3;
/// The longest that a service gets to show that it still tries a record which it has committed.
const LONGEST_WATCH: Duration = Duration::from_secs(10);

/// Ends a script: a commit has covered a record that is not done, and the service is frozen.
#[derive(Debug, thiserror::Error)]
#[error("a commit passed a record that was not done")]
pub struct EarlyCommit;

impl Trial<'_> {
    /// Says whether it came to pass within `limit`.
    pub fn wait(
        &mut self,
        limit: Duration,
        mut is_over: impl FnMut(&Tally) -> bool,
    ) -> Result<bool> {
        self.wait_for(limit, |trial| is_over(&trial.journal.lock().tally))
    }

    pub(super) fn wait_for(
        &mut self,
        limit: Duration,
        mut is_over: impl FnMut(&Self) -> bool,
    ) -> Result<bool> {
        let deadline = clock::now().saturating_add(nanos(limit));
        loop {
            self.look()?;
            let is_over = is_over(self);
            if is_over || clock::now() >= deadline {
                return Ok(is_over);
            }
            std::thread::park_timeout(BETWEEN_LOOKS);
        }
    }

    /// Waits until no partition `is_behind`, for as long as the service gets further in those that are.
    pub(super) fn wait_while_it_works(
        &mut self,
        silence: Duration,
        is_behind: impl Fn(&Tally, &Partition) -> bool,
    ) -> Result<bool> {
        let (began, mut since) = (clock::now(), clock::now());
        loop {
            self.look()?;
            let (progress_at, disturbed_at) = {
                let tally = &self.journal.lock().tally;
                let behind = tally
                    .partitions
                    .iter()
                    .filter(|partition| is_behind(tally, partition));
                (
                    behind.map(|partition| partition.progress_at).max(),
                    tally.disturbed_at,
                )
            };
            let (Some(progress_at), now) = (progress_at, clock::now()) else {
                return Ok(true);
            };
            since = if self.is_starting() {
                now
            } else {
                since
                    .max(progress_at)
                    .max(disturbed_at)
                    .max(self.faults.quiet_at())
            };
            if now > since + nanos(silence) {
                // An open transaction may hide its effects.
                if self.read_effects(LANDING_TIME)?
                    || now > began.max(progress_at) + nanos(TRANSACTION_WAIT)
                {
                    return Ok(false);
                }
                since = now;
            }
            // A service can seem to get further for ever, as when one partition's worker makes it exit.
            let longest = 5 * (silence + self.plan.stall) + self.plan.programs.start_timeout.0;
            if self.keeps_exiting() || now > began + nanos(longest) {
                return Ok(false);
            }
            std::thread::park_timeout(BETWEEN_LOOKS);
        }
    }

    pub(super) fn live(&self) -> impl Iterator<Item = &Instance> {
        self.instances.iter().filter(|instance| !instance.has_ended)
    }

    /// An instance that gets no partition never fetches.
    pub(super) fn is_starting(&self) -> bool {
        let readers = self.live().filter(|instance| instance.has_fetched).count();
        !self.due.is_empty() || readers < self.live().count().min(self.plan.partitions as usize)
    }

    pub(super) fn keeps_exiting(&self) -> bool {
        // A share group gives a record up in the end.
        let deliveries = self.journal.lock().tally.setup.delivery_limit.unwrap_or(0);
        !self.exited_at_a_fault
            && self.fruitless_exits.0 >= MOST_FRUITLESS_EXITS + u32::from(deliveries)
    }

    fn look(&mut self) -> Result<()> {
        interrupt::check()?;
        self.setting.view.check_offsets()?;
        self.proxy.check()?;
        self.check_frozen()?;
        if clock::now() >= self.next_read {
            self.read_effects(Duration::ZERO)?;
        }
        for instance in self
            .instances
            .iter_mut()
            .filter(|instance| !instance.has_ended)
        {
            instance.read_wire(&self.journal);
        }
        self.replace_ended()?;
        self.restart_if_stuck();
        self.check_start()?;
        self.feed.top_up(!self.is_faulted() && !self.is_starting())
    }

    /// `false` if a lock or an open transaction still hides some effects after `patience`.
    pub(super) fn read_effects(&mut self, patience: Duration) -> Result<bool> {
        let (started, journal) = (clock::now(), &self.journal);
        let is_whole = self
            .outputs
            .effects
            .read(patience, &mut |found| match found {
                Found::Effect(record, kind) => journal.effect(record, kind),
                Found::Change {
                    id: record,
                    is_selected,
                } => {
                    _ = journal.write(Event::RowChanged {
                        record,
                        is_selected,
                    })
                }
            })?;
        for instance in self
            .instances
            .iter_mut()
            .filter(|instance| !instance.has_ended)
        {
            instance.read_output(journal, |line| self.dead_letters.hear(line))?;
        }
        (self.proxy.seen().outputs.iter()).try_for_each(|topic| self.dead_letters.notice(topic))?;
        let has_all_letters = self.dead_letters.read(patience, journal)?;
        if self.profile.subscription.is_share {
            let settled = self.proxy.settled();
            if settled != self.journal.lock().tally.settled {
                self.journal.write(Event::Settled(settled));
            }
        }
        // Slow queries must leave the database to the service for most of the time.
        let took = if patience.is_zero() {
            clock::now() - started
        } else {
            0
        };
        self.next_read =
            clock::now() + (8 * took).clamp(BETWEEN_READS.start, BETWEEN_READS.end.max(took));
        Ok(is_whole && has_all_letters)
    }

    /// Lets each frozen instance go on, unless its commit really covers a record that is not done.
    fn check_frozen(&mut self) -> Result<()> {
        let frozen = std::mem::take(&mut self.journal.lock().frozen);
        for (instance, offsets) in &frozen {
            if self.passes_unfinished(offsets)? {
                self.stop_checking_commits();
                self.watch_retries(*instance, offsets)?;
                return Err(EarlyCommit.into());
            }
        }
        for (instance, _) in frozen {
            self.instances[instance]
                .running
                .process
                .signal(Signal::CONT);
        }
        Ok(())
    }

    fn passes_unfinished(&mut self, offsets: &[Settled]) -> Result<bool> {
        let passes = |trial: &Self| {
            let state = trial.journal.lock();
            state.checks_commits && state.tally.unfinished_in(offsets).next().is_some()
        };
        // Most effects are simply yet to be read. One that is on its way gets a moment to land.
        for pause in [Duration::ZERO, 2 * BETWEEN_LOOKS] {
            std::thread::sleep(pause);
            if !passes(self) || !self.read_effects(LANDING_TIME)? {
                return Ok(false);
            }
        }
        Ok(passes(self))
    }

    /// A record whose requests fail cannot be finished meanwhile, so the kill can wait for its next try.
    fn watch_retries(&mut self, instance: usize, offsets: &[Settled]) -> Result<()> {
        let most_tried = {
            let tally = &self.journal.lock().tally;
            let records = tally
                .unfinished_in(offsets)
                .map(|record| (record.id, record.tries));
            records
                .max_by_key(|(_, tries)| tries.count)
                .filter(|(_, tries)| tries.count > 0)
        };
        let may_wait =
            self.case.on_early_commit == OnEarlyCommit::WatchAndKill && self.is_faulted();
        let Some((id, tries)) = most_tried.filter(|_| may_wait) else {
            return Ok(());
        };
        self.instances[instance]
            .running
            .process
            .signal(Signal::CONT);
        // A back-off seldom more than doubles.
        let time = RESTART_PAUSE + 3 * Duration::from_nanos(tries.longest_pause);
        let is_retried = |tally: &Tally| {
            tally
                .record(id)
                .is_some_and(|record| record.tries.count > tries.count + 1)
        };
        self.wait(time.min(LONGEST_WATCH), is_retried).map(drop)
    }

    /// Kills an instance that a fault has kept from starting, as a failed start-up probe would.
    fn restart_if_stuck(&mut self) {
        let disturbed_at = self.journal.lock().tally.disturbed_at;
        let is_late =
            clock::now() > disturbed_at + nanos(self.profile.silence + 4 * self.profile.start_cost);
        let is_stuck = |instance: &&Instance| {
            !instance.has_fetched && !instance.was_signalled && instance.started_at < disturbed_at
        };
        let stuck = self.live().find(is_stuck).map(|instance| instance.number);
        if let Some(instance) =
            stuck.filter(|_| is_late && self.is_starting() && !self.is_faulted())
        {
            self.signal(instance, Signal::KILL);
        }
    }

    /// A service that exits has lost nothing yet. It is started again, as an orchestrator would.
    fn replace_ended(&mut self) -> Result<()> {
        for number in 0..self.instances.len() {
            if !self.instances[number].has_ended
                && let Some(status) = self.instances[number].running.exit()?
            {
                self.note_exit(number, status.to_string())?;
            }
        }
        let now = clock::now();
        for _ in 0..self.due.extract_if(.., |due| *due <= now).count() {
            self.start_instance()?;
        }
        Ok(())
    }

    fn note_exit(&mut self, number: usize, status: String) -> Result<()> {
        self.journal.lock().freezers.remove(&number);
        // What it had sent, and what was made to wait, is lost on the way.
        self.instances[number].request_gate.shut();
        self.remove_from_group(&self.instances[number])?;
        self.instances[number].read_wire(&self.journal);
        self.read_effects(Duration::ZERO)?;
        self.instances[number].has_ended = true;
        self.journal.write(Event::Exited {
            instance: number,
            status: status.clone(),
        });
        let (now, done) = (clock::now(), self.journal.lock().tally.done);
        if self.stalled == Some(number) {
            self.heal()?;
        }

        let (instance, mut pause) = (&self.instances[number], LANDING_TIME);
        if !instance.was_signalled {
            self.exited_at_a_fault = self.journal.lock().tally.disturbed_at > instance.started_at;
            ensure!(
                done > 0 || self.exited_at_a_fault,
                instance.error(&format!(
                    "the service exited ({status}) before it had processed a record"
                ))
            );
            let (exits, done_before) = self.fruitless_exits;
            let exits = if done > done_before { 1 } else { exits + 1 };
            self.fruitless_exits = (exits, done);
            // Each start that meets an outage is followed by a longer pause.
            let outage = Duration::from_nanos(self.outage_end.unwrap_or(0).saturating_sub(now));
            pause = (RESTART_PAUSE * 4_u32.saturating_pow(exits - 1))
                .min(outage)
                .max(RESTART_PAUSE);
        }
        self.due.push(
            self.run
                .reserve_start_time(now + nanos(pause), self.profile.start_cost),
        );
        Ok(())
    }
}
