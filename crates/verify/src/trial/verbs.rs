//! What a scenario's script can do.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Trial;
use super::instance::Instance;
use crate::history::Event;
use commitbench_core::chance::chance;
use commitbench_core::ids::MALFORMED;
use commitbench_core::os::clock;
use commitbench_core::os::process::Signal;
use commitbench_service::downstream::Order;
use commitbench_service::effects::Step;
use commitbench_service::sink::Fate;

/// How often a stall looks for an instant at which a later record has overtaken an earlier one.
const GAP_SEARCHES: u32 = 10;
const BETWEEN_SEARCHES: Duration = Duration::from_millis(10);
/// Longer than an empty fetch usually takes, after which a service may log that it has reached the end.
const GOING_IDLE: Duration = Duration::from_millis(700);
/// Longer than a member of our own stays, with two rebalances that wait for a slow service.
const LONGEST_VISIT: Duration = Duration::from_secs(330);

/// A member of commitbench's own in the service's group. It tells whether it was given partitions.
pub struct Member(Receiver<Result<bool>>);

impl Trial<'_> {
    /// The instance that faults strike: the oldest that runs.
    fn target(&mut self) -> Result<&mut Instance> {
        let is_up = |trial: &Self| trial.live().any(|instance| !instance.was_signalled);
        self.wait_for(Duration::MAX, is_up)?;
        let mut instances = self.instances.iter_mut();
        instances
            .find(|instance| !instance.has_ended && !instance.was_signalled)
            .context("the service is not running")
    }

    pub fn commits(&self) -> u64 {
        self.journal.lock().tally.commits
    }

    /// From now on, a commit that comes too early does not end the script.
    pub(super) fn stop_checking_commits(&self) {
        self.journal.lock().checks_commits = false;
    }

    pub fn work(&mut self, time: Duration) -> Result<()> {
        self.wait(time, |_| false).map(drop)
    }

    /// To a seeded instant of its commit cycle.
    pub fn work_for_a_random_time(&mut self) -> Result<()> {
        let share = chance(self.plan.seed, self.case.name().len() as u64);
        self.work(
            self.plan
                .commit_interval
                .min(self.plan.stall)
                .mul_f64(share),
        )
    }

    /// Says whether such an event has happened within `limit`, or had before.
    pub fn await_event(&mut self, limit: Duration, is_it: impl Fn(&Event) -> bool) -> Result<bool> {
        let mut read = 0;
        self.wait_for(limit, |trial| {
            let entries = &trial.journal.lock().entries;
            entries[std::mem::replace(&mut read, entries.len())..]
                .iter()
                .any(|entry| is_it(&entry.event))
        })
    }

    /// Waits until the service has read all that has been produced so far, or has stopped.
    pub fn catch_up(&mut self) -> Result<bool> {
        let now = clock::now();
        self.wait_while_it_works(self.profile.silence, |_, partition| {
            partition.newest_done <= now
        })
    }

    /// Pauses the feed, and waits until every record is done, or the service has stopped.
    pub fn finish_backlog(&mut self) -> Result<()> {
        self.feed.is_paused = true;
        self.wait_while_it_works(self.profile.silence, |_, partition| {
            partition.unfinished(0, i64::MAX).next().is_some()
        })
        .map(drop)
    }

    pub fn resume_feed(&mut self) {
        self.feed.is_paused = false;
    }

    /// One record that the service does not filter out.
    pub fn feed_one(&mut self, partition: u32) -> Result<()> {
        while self
            .profile
            .expected
            .is_filtered(self.feed.send_new(partition)?)
        {}
        Ok(())
    }

    /// With so many sound records before and after it, all at once, so that it lies inside a batch.
    pub fn feed_malformed(&mut self, (before, after): (u64, u64)) -> Result<()> {
        (0..before).try_for_each(|_| self.feed.send_new(MALFORMED.partition).map(drop))?;
        self.feed.send(MALFORMED)?;
        (0..after).try_for_each(|_| self.feed.send_new(MALFORMED.partition).map(drop))
    }

    /// Leaves the stall on.
    pub fn stall(&mut self, time: Duration) -> Result<()> {
        self.begin_stall().and_then(|()| self.keep_fault(time))
    }

    /// Makes the service wait at the trial's step. Does nothing if it has none, or does not come to it.
    pub fn begin_stall(&mut self) -> Result<()> {
        let Some(step) = &self.case.step else {
            return Ok(());
        };
        let instance = self.target()?.number;
        let has_begun = match step {
            Step::Request(..) => self.aim(instance, step, Order::Stall)?,
            Step::Write | Step::Commit => self.hold_all_writes(instance, step)?,
        };
        if has_begun {
            self.journal.write(Event::StallBegan(step.to_string()));
        }
        Ok(())
    }

    /// Fails the downstream from the trial's step on, also for an instance that starts meanwhile.
    pub fn begin_outage(&mut self, time: Duration) -> Result<()> {
        let (instance, step) = (
            self.target()?.number,
            self.case.step.as_ref().context("the trial has no step")?,
        );
        // The script ends it, and may be late.
        self.aim(instance, step, Order::Fail(2 * time)).map(drop)
    }

    /// Says whether the request came.
    fn aim(&mut self, instance: usize, step: &Step, order: Order) -> Result<bool> {
        let (Step::Request(shape, _), valve) = (step, self.instances[instance].valve.clone())
        else {
            return Ok(false);
        };
        // Before the wait, which a commit beside the fault may end.
        self.struck = Some(instance);
        valve.aim(Some(shape.clone()), order);
        let waited = self.wait_for(self.profile.silence, |_| !valve.is_aimed());
        let has_come = !valve.is_aimed() && self.struck.is_some();
        match order {
            _ if !has_come => {
                valve.open();
                self.struck = None;
            }
            Order::Fail(_) => {
                self.outage_end = valve.outage_end();
                self.journal.write(Event::OutageBegan(step.to_string()));
            }
            Order::Stall => {}
        }
        waited.and(Ok(has_come))
    }

    /// A lock, or a terminal that is held, stops all of a pool's threads. So it is tried until one
    /// has just overtaken another. Failing that it is taken while the service is idle, so that the
    /// write which it stops is a record's, and not a line such as "committed".
    fn hold_all_writes(&mut self, instance: usize, step: &Step) -> Result<bool> {
        let was_paused = self.feed.is_paused;
        for _ in 0..if was_paused { 0 } else { GAP_SEARCHES } {
            self.work(BETWEEN_SEARCHES)?;
            if !self.hold(instance, step)? {
                break;
            }
            if self.journal.lock().tally.gaps().next().is_some() {
                return Ok(true);
            }
            self.struck = None;
            self.outputs.effects.release(instance)?;
        }
        self.finish_backlog()?;
        self.work(GOING_IDLE)?;
        self.feed.is_paused = was_paused;
        self.hold(instance, step)
    }

    fn hold(&mut self, instance: usize, step: &Step) -> Result<bool> {
        // A frozen service could hold the lock that the stall needs.
        let checked = std::mem::replace(&mut self.journal.lock().checks_commits, false);
        self.work(Duration::ZERO)?;
        let is_held = self.outputs.effects.stall(instance, step)?;
        self.struck = is_held.then_some(instance);
        self.journal.lock().checks_commits = checked;
        self.read_effects(Duration::ZERO).and(Ok(is_held))
    }

    /// Keeps a stall or an outage up. For a quarter of the time it strikes one record, so that
    /// others can overtake that. A stall ends with its instance.
    pub fn keep_fault(&mut self, time: Duration) -> Result<()> {
        let is_over = |trial: &Self| trial.struck.is_none();
        self.wait_for(time / 4, is_over)?;
        if let Some(instance) = self.struck {
            self.instances[instance].valve.widen();
            self.journal.write(Event::FaultWidened);
        }
        self.wait_for(time - time / 4, is_over).map(drop)
    }

    /// Whether the service has hung up on a request that was made to wait.
    pub fn has_timed_out(&self) -> bool {
        let entries = &self.journal.lock().entries;
        entries.iter().any(|entry| {
            matches!(
                entry.event,
                Event::Request {
                    fate: Fate::Abandoned,
                    ..
                }
            )
        })
    }

    /// Ends a stall or an outage.
    pub fn heal(&mut self) -> Result<()> {
        let Some(instance) = self.struck.take() else {
            return Ok(());
        };
        self.journal.write(Event::FaultEnded);
        (self.outage_end, self.fruitless_exits.0) = (0, 0);
        self.live().for_each(|instance| instance.valve.open());
        self.outputs.effects.release(instance)
    }

    /// Sends SIGTERM, and gives the instance.
    pub fn terminate(&mut self) -> Result<usize> {
        let instance = self.target()?.number;
        self.signal(instance, Signal::TERM);
        Ok(instance)
    }

    /// Sends SIGKILL. Whatever ends is started again.
    pub fn kill(&mut self) -> Result<()> {
        let instance = self.target()?.number;
        self.await_exit(instance, Duration::ZERO)
    }

    /// Sends SIGKILL if the instance has not ended within `limit`.
    pub fn await_exit(&mut self, instance: usize, limit: Duration) -> Result<()> {
        let has_ended = |trial: &Self| trial.instances[instance].has_ended;
        if !self.wait_for(limit, has_ended)? {
            self.signal(instance, Signal::KILL);
            let has_died = self.wait_for(self.profile.silence, has_ended)?;
            anyhow::ensure!(has_died, "it survived SIGKILL");
        }
        Ok(())
    }

    pub(super) fn signal(&mut self, instance: usize, signal: Signal) {
        self.journal.write(if signal == Signal::TERM {
            Event::Terminated(instance)
        } else {
            Event::Killed(instance)
        });
        self.instances[instance].was_signalled = true;
        self.instances[instance].valve.expect_hang_ups();
        self.instances[instance].running.process.signal(signal);
    }

    /// Rejects it up to so many times, as long as the service sends the same offsets.
    pub fn reject_next_commit(&mut self, times: u32) -> Result<()> {
        self.target()?.link.reject_next_commit(times);
        Ok(())
    }

    /// The commit is kept from the broker. Does nothing if none comes.
    pub fn freeze_at_next_commit(&mut self) -> Result<()> {
        let instance = self.target()?;
        let link = instance.link.clone();
        link.stop_at_commit(Some(instance.running.process.stopper()));
        self.wait_for(self.plan.commit_timeout, |_| !link.awaits_commit())?;
        link.stop_at_commit(None);
        Ok(())
    }

    /// Has a member join the group, take partitions, read nothing and leave. The service is stalled for `stall`.
    pub fn join_group(&mut self, stall: Duration) -> Result<Member> {
        let session = self.run.broker.sessions.for_beacon();
        let visit = self.target()?.link.invite_guest(session, stall)?;
        self.journal.write(Event::MemberJoined);
        visit.map(Member).context("it has left its group")
    }

    pub fn await_departure(&mut self, Member(visit): Member) -> Result<()> {
        let mut ended = None;
        self.wait_for(LONGEST_VISIT, |_| {
            ended = visit.try_recv().ok();
            ended.is_some()
        })?;
        let had_partitions = ended.context("the rebalance did not end")??;
        self.journal.write(Event::MemberLeft { had_partitions });
        Ok(())
    }
}
