//! What a scenario's script can do to the feed, to the service's processes and to its group.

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

/// A service may exit at each failure, and each start takes time.
const FAILING_PARTITIONS: u32 = 3;
/// Longer than a member of our own stays, with two rebalances that wait for a slow service.
const LONGEST_VISIT: Duration = Duration::from_secs(330);

/// A member of commitbench's own in the service's group. It tells whether it was given partitions.
pub struct Member(Receiver<Result<bool>>);

impl Trial<'_> {
    /// The instance that faults strike: the oldest that runs.
    pub(super) fn target(&mut self) -> Result<&mut Instance> {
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

    /// So many records in each partition, all at once. In the first few partitions, the first request for the one
    /// with the index `failing` fails. Pauses the feed.
    pub fn feed_burst(&mut self, records: u64, failing: u64) -> Result<()> {
        self.feed.is_paused = true;
        let chosen = (0..self.plan.partitions.min(FAILING_PARTITIONS))
            .map(|partition| self.feed.coming(partition, failing));
        self.faults.fail_once(chosen);
        self.feed.send_to_each(records)
    }

    /// The service does not have to get through it. What it has not come to is withdrawn at the last kill.
    pub fn feed_large_backlog(&mut self) -> Result<()> {
        self.has_large_backlog = true;
        self.feed.send_large_backlog(self.profile.rate)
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
        self.instances[instance].request_gate.expect_hang_ups();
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
        let session = self.run.broker.sessions.for_run_marker();
        let visit = self.target()?.link.add_extra_member(session, stall)?;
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
