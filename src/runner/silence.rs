//! Why a program shows no effects, or shows them late, or commits nothing in its group.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};

use super::supervise::Runner;
use commitbench_core::error::{JoinsShareGroup, RenamesGroup};
use commitbench_core::os::log::log_tail;
use commitbench_core::time::{Nanos, nanos};
use commitbench_kafka::broker::proxy::Proxy;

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

    /// Fails if the program asks for a share group, and the trial has made it a consumer group.
    pub fn check_kind_of_group(&self) -> Result<()> {
        self.groups_seen().map(drop)
    }

    fn groups_seen(&self) -> Result<BTreeSet<String>> {
        let seen = self.proxy.as_ref().map(Proxy::seen).unwrap_or_default();
        ensure!(
            self.spec.workload.shares_partitions || !seen.share_groups.contains(&self.spec.group),
            JoinsShareGroup
        );
        Ok(seen.groups)
    }

    /// Fails if the program reads the topic, but not in the trial's group. A second consumer may
    /// start before the one that does the work, so that takes an effect or some time to tell.
    pub(super) fn check_group(&mut self, now: Nanos) -> Result<()> {
        if !self.spec.can.may_ignore_settings {
            return Ok(());
        }
        let (groups, given) = (self.groups_seen()?, &self.job.settings["group.id"]);
        let Some(first) = groups
            .first()
            .filter(|_| !groups.contains(&self.spec.group))
        else {
            return Ok(());
        };
        let since = *self.in_other_group_since.get_or_insert(now);
        if self.group.first_handled.is_none() && now < since + nanos(FIRST_EFFECT) {
            return Ok(());
        }
        match Vec::from_iter(groups.iter().filter_map(|group| group.split_once(given)))[..] {
            [(before, after)] => bail!(RenamesGroup(before.into(), after.into())),
            [] => bail!(
                "the program reads in the group `{first}`, not in the one that it was given. Pass it {{group}}, or add --group {first}"
            ),
            _ => bail!(
                "the program reads in the groups {}, and which of them does the work cannot be told. Have that one join {{group}} itself",
                Vec::from_iter(groups).join(" and ")
            ),
        }
    }

    /// What may keep a worker from reading, as a sentence that follows the cause of a stall.
    pub(super) fn hint(&self) -> String {
        let Some(proxy) = self
            .proxy
            .as_ref()
            .filter(|_| self.spec.can.may_ignore_settings && self.group.first_fetch.is_none())
        else {
            return String::new();
        };
        match proxy.missing_topics().first() {
            Some(topic) => format!(". It asked for the topic `{topic}`. Pass it {{topic}}, or add --topic {topic}"),
            None if self.group.members.iter().any(|member| member.joined_at.is_some()) => String::new(),
            None if proxy.met_stranger() => ". A process of another user was turned away, as the run holds your client certificate. Run the program as yourself".into(),
            None => ". It never joined a group. Pass it {bootstrap}, or add --port. If it starts slowly, raise --start-timeout".into(),
        }
    }
}
