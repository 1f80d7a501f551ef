//! Why a program shows no effects, or shows them late.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::supervise::Runner;
use commitbench_core::os::log::log_tail;
use commitbench_core::time::{Nanos, nanos};

/// The longest time from a service's first fetch to its first effect.
const FIRST_EFFECT: Duration = Duration::from_secs(10);

impl Runner<'_> {
    /// The longest that a service with records to work on may go without an effect.
    pub(super) fn longest_silence(&self) -> Duration {
        FIRST_EFFECT + 2 * self.spec.workload.handler_time.0
    }

    /// Whether a service has had records for that long, and has yet to show an effect.
    pub(super) fn is_silent(&self, now: Nanos) -> bool {
        let limit = nanos(self.longest_silence());
        self.spec.program.effects.is_some()
            && self.group.first_handled.is_none()
            && self.group.first_fetch.is_some_and(|at| now > at + limit)
    }

    /// Always fails, with the likely cause. The workers are stopped first, so that they flush their buffers.
    pub(super) fn explain_silence(&mut self) -> Result<()> {
        self.stop(&self.group.workers())?;
        self.settle_effects()?;
        let waited = format!("in the {FIRST_EFFECT:?} after the program began to read");
        if self.group.first_handled.is_some() {
            bail!(
                "its effects came only when it closed, and none {waited}. If it buffers its output, have it flush each line. \
                 If it waits for a larger batch, raise --batch-size. If it is slow, or the machine is busy, raise --handler-time"
            );
        }
        if self.spec.program.reads_log() {
            let log = log_tail(&self.processes[0].log, 1 << 16);
            let has_id = |line: &&str| !self.spec.program.ids.find([line.as_bytes()]).is_empty();
            let cause = format!(
                "no line of its output matched the pattern of --effects and held a record's id, {waited}"
            );
            return Err(match log.lines().skip(1).find(has_id) {
                Some(line) => anyhow!(
                    "{cause}. One that holds an id is: {}",
                    String::from_iter(line.chars().take(400))
                ),
                None => self.error_with_output(
                    0,
                    format!(
                        "{cause}. It must print the record's key, or the {{{{id}}}} of --payload"
                    ),
                ),
            });
        }
        Err(self.error_with_output(
            0,
            format!(
                "no effect was found {waited}. {}",
                self.outputs.effects.describe()
            ),
        ))
    }

    /// As [`commitbench_service::view::View::check`].
    pub fn check_subscription(&self, is_sure: bool) -> Result<()> {
        self.view
            .iter()
            .try_for_each(|view| view.check_offsets().and_then(|()| view.check(is_sure)))
    }

    /// What may keep a program from reading, as a sentence that follows the cause of a stall.
    pub(super) fn hint(&self) -> String {
        let has_joined = self
            .group
            .members
            .iter()
            .any(|member| member.joined_at.is_some());
        match (&self.view, &self.proxy) {
            (Some(view), Some(proxy)) if !has_joined && self.group.first_fetch.is_none() => {
                format!(". {}", view.hint(proxy))
            }
            _ => String::new(),
        }
    }
}
