//! Every wait of a trial. Each has a deadline, and watches the workers meanwhile.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::state::GroupState;
use super::supervise::Runner;
use commitbench_core::os::clock;
use commitbench_core::time::{Nanos, nanos};

pub(super) const TICK: Duration = Duration::from_millis(5);

impl Runner<'_> {
    /// Waits for `condition`, for as long as the group makes progress.
    pub fn wait(
        &mut self,
        what: &str,
        mut condition: impl FnMut(&GroupState) -> bool,
    ) -> Result<()> {
        tracing::info!("waiting for {what}");
        let started = clock::now();
        loop {
            self.observe()?;
            if condition(&self.group) {
                return Ok(());
            }
            if self.is_silent(clock::now()) {
                return self.explain_silence();
            }
            self.check_progress(what, started)?;
            std::thread::sleep(TICK);
        }
    }

    /// Fails if the wait for `what`, which began at `started`, is not going to end.
    fn check_progress(&self, what: &str, started: Nanos) -> Result<()> {
        // A program may ask for a longer session than it was given.
        let longer = self.group.asked_session.saturating_sub(self.spec.session.0);
        let (now, timeout) = (clock::now(), self.spec.stall_timeout.0 + 2 * longer);
        let newest = self.processes.len() - 1;
        let (started, timeout) = match self.group.members[newest].joined_at {
            None if let Some(limit) = self.spec.program.start_timeout => (started, limit.0),
            joined_at => (started.max(joined_at.unwrap_or(0)), timeout),
        };
        let started = started.max(self.feed.as_ref().map_or(0, |feed| feed.held_up_until));
        if now > self.group.last_handled().max(started) + nanos(timeout) {
            let cause = format!(
                "no record was processed for {timeout:.0?} while waiting for {what}{}",
                self.hint()
            );
            return Err(self.error_with_output(newest, cause));
        }
        // A backlog that is topped up never runs out, and so would never end the wait.
        let before = started.saturating_sub(self.history.workers[0].started_at);
        ensure!(
            !self.group.is_fed || now < started + 3 * nanos(timeout) + 2 * before,
            "it kept working, but never got as far as {what}"
        );
        // At most, every record so far is handled again between two new records.
        let worked = self
            .advanced_at
            .saturating_sub(self.history.workers[0].started_at);
        let replay = worked * u64::from(self.spec.workload.consumers + 2);
        if now > self.advanced_at.max(started) + 2 * nanos(timeout) + replay {
            let evictions: u64 = self
                .group
                .members
                .iter()
                .map(|member| member.evictions.count)
                .sum();
            bail!(
                "redelivery without end: the same records keep coming back, after {evictions} evictions. Check max.poll.interval.ms and the commit errors."
            );
        }
        Ok(())
    }

    /// As [`Self::wait`], but a worker that stops at the next exact fault ends the wait too.
    pub fn wait_or_exact_fault(
        &mut self,
        what: &str,
        condition: impl Fn(&GroupState) -> bool,
    ) -> Result<()> {
        self.wait(what, |group| {
            condition(group) || group.pending_fault().is_some()
        })
    }

    /// Waits for `condition` or for `limit`, to a fraction of a millisecond, and says whether it
    /// was the condition.
    pub fn wait_at_most(
        &mut self,
        limit: Duration,
        what: &str,
        mut condition: impl FnMut(&Self) -> bool,
    ) -> Result<bool> {
        tracing::info!("waiting up to {limit:.1?} for {what}");
        let deadline = clock::now() + nanos(limit);
        loop {
            self.observe()?;
            if condition(self) {
                return Ok(true);
            }
            let next = clock::now() + nanos(TICK);
            clock::sleep_until(next.min(deadline));
            if next >= deadline {
                return Ok(false);
            }
        }
    }

    pub fn pause(&mut self, time: Duration, what: &str) -> Result<()> {
        self.wait_at_most(time, what, |_| false).map(drop)
    }
}
