//! Runs one trial's worker processes, injects its faults, and bounds every wait.

mod faults;
pub mod launch;
mod lifecycle;
mod member;
mod progress;
mod stage;

use std::time::Duration;

use anyhow::{Result, bail};

use crate::broker::observer::{Observer, Sample};
use crate::broker::proxy::Proxy;
use crate::broker::{Broker, Topic};
use crate::client::settings::Properties;
use crate::ledger::control::Control;
use crate::model::job::Job;
use crate::model::produced::ProducedRecords;
use crate::model::record::Position;
use crate::model::time::{HumanDuration, Nanos, nanos};
use crate::os::{clock, interrupt};
use crate::scenario::Worker;
pub use faults::{Injected, LEAD, Schedule};
pub use member::Member;

const TICK: Duration = Duration::from_millis(5);
const MEMORY_INTERVAL: Nanos = 50_000_000;
const UNANNOUNCED_JOIN: Duration = Duration::from_secs(6);
const MOST_SAMPLES: usize = 400;

pub struct Setup<'a> {
    pub broker: &'a Broker,
    pub topic: &'a Topic,
    pub program: launch::Program<'a>,
    /// Every worker's job, but for what is its own.
    pub job: Job,
    /// Client settings for the workers that start after a fault.
    pub after_fault: Properties,
    /// What the topic holds, or will hold once a live producer has finished.
    pub produced: ProducedRecords,
    pub live_input: bool,
    /// Where a reset or a seek goes.
    pub targets: Vec<Position>,
    pub proxy: Option<Proxy>,
    pub session: Duration,
    /// Whether the strategy commits at all.
    pub commits: bool,
    /// Whether it reads its offsets from a database, so that the group's mean nothing.
    pub keeps_own_offsets: bool,
    /// Whether the first fault waits until a whole commit cycle has been seen.
    pub whole_cycle_first: bool,
}

impl Setup<'_> {
    fn observer(&self) -> Result<Observer> {
        let partitions = self.produced.partitions.len() as u32;
        Observer::start(
            &self.broker.settings.common,
            &self.job.settings["group.id"],
            &self.topic.name,
            partitions,
        )
    }
}

/// A trial's consumer group.
pub struct Group<'a> {
    pub setup: Setup<'a>,
    pub members: Vec<Member>,
    pub faults: Vec<Injected>,
    /// Offsets as the broker gave them, thinned as the trial grows. The last is the latest.
    pub samples: Vec<Sample>,
    /// Each partition that was reset or sought, with how many of its records had been read.
    pub jumps: Vec<(Position, u64)>,
    /// Those that were running when the trial ended.
    pub last_workers: Vec<Worker>,
    pub findings: Vec<String>,
    control: Control,
    observer: Observer,
    /// By partition, one past the highest sequence number that any worker has handled.
    highest: Vec<u64>,
    /// The sum of `highest`, and when it last grew.
    advanced: (u64, Nanos),
    links_down_until: Nanos,
    sample_spacing: Nanos,
    memory_sampled_at: Nanos,
}

impl<'a> Group<'a> {
    /// Starts the workers, and returns once they have shared out the partitions.
    pub fn form(setup: Setup<'a>) -> Result<Self> {
        let consumers = setup.job.workload.consumers;
        let mut group = Self {
            control: Control::create(&setup.job.control)?,
            observer: setup.observer()?,
            highest: vec![0; setup.produced.partitions.len()],
            setup,
            members: Vec::new(),
            faults: Vec::new(),
            samples: Vec::new(),
            jumps: Vec::new(),
            last_workers: Vec::new(),
            findings: Vec::new(),
            advanced: (0, 0),
            links_down_until: 0,
            sample_spacing: 0,
            memory_sampled_at: 0,
        };
        if consumers == 1 || group.setup.live_input {
            group.control.open_gate();
        }
        (0..consumers).try_for_each(|slot| group.start(slot))?;
        if group.setup.program.is_command() && group.setup.live_input && consumers == 1 {
            // It need not say what it owns, and then says nothing until it has a record.
            group.wait_until(clock::now() + nanos(UNANNOUNCED_JOIN), Self::is_settled)?;
        } else {
            let what = if group.setup.program.is_command() {
                "the program's first report (with several consumers, its `assigned` lines)"
            } else {
                "the group to form"
            };
            group.wait(what, |group| {
                group.is_settled() || group.pending_fault().is_some()
            })?;
        }
        group.control.open_gate();
        Ok(group)
    }

    pub fn id(&self) -> &str {
        &self.setup.job.settings["group.id"]
    }

    /// Brings the view up to date, and fails the trial on anything that was not asked for.
    fn observe(&mut self) -> Result<()> {
        interrupt::check()?;
        self.take_samples();
        if let Some(trouble) = self.setup.proxy.as_ref().and_then(Proxy::trouble) {
            bail!(trouble);
        }
        let now = clock::now();
        if now - self.memory_sampled_at > MEMORY_INTERVAL {
            self.memory_sampled_at = now;
            self.members.iter_mut().for_each(Member::sample_memory);
        }
        self.members
            .iter_mut()
            .try_for_each(|member| member.catch_up(&mut self.highest))?;
        let reached = self.highest.iter().sum();
        if reached > self.advanced.0 {
            self.advanced = (reached, now);
        }
        Ok(())
    }

    fn take_samples(&mut self) {
        for sample in self.observer.new_samples() {
            // The latest is always kept, in place of one that came too soon after its own forerunner.
            if let [.., before, latest] = self.samples.as_slice()
                && latest.asked_at - before.asked_at < self.sample_spacing
            {
                self.samples.pop();
            }
            if self.samples.len() >= MOST_SAMPLES {
                self.samples = std::mem::take(&mut self.samples)
                    .into_iter()
                    .step_by(2)
                    .collect();
                self.sample_spacing =
                    (sample.asked_at - self.samples[0].asked_at) / self.samples.len() as u64;
            }
            self.samples.push(sample);
        }
    }

    /// Waits for `condition`, for as long as the group is getting anywhere.
    pub fn wait(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) -> Result<()> {
        let started = clock::now();
        loop {
            self.observe()?;
            if condition(self) {
                return Ok(());
            }
            let (now, stall_timeout) = (clock::now(), self.stall_timeout());
            if now > self.last_handled().max(started) + nanos(stall_timeout) {
                let words = self.active().last().map(|(_, member)| member.last_words());
                bail!(
                    "stalled: no record was handled for {} while waiting for {what}{}",
                    HumanDuration(stall_timeout),
                    words.unwrap_or_default()
                );
            }
            // A replay of everything is the most that can honestly come between two new records.
            let worked = self
                .members
                .first()
                .map_or(0, |first| self.advanced.1.saturating_sub(first.started_at));
            let replay = worked * u64::from(self.setup.job.workload.consumers + 2);
            if now > self.advanced.1.max(started) + 2 * nanos(stall_timeout) + replay {
                let evictions: u32 = self.members.iter().map(|member| member.evictions.0).sum();
                bail!(
                    "redelivery without end: the same records keep coming back, after {evictions} evictions. Check max.poll.interval.ms and the commit errors."
                );
            }
            std::thread::sleep(TICK);
        }
    }

    /// Waits for `condition` or for `deadline`, to a fraction of a millisecond, and says
    /// whether it was the condition.
    pub fn wait_until(
        &mut self,
        deadline: Nanos,
        mut condition: impl FnMut(&Self) -> bool,
    ) -> Result<bool> {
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

    /// The longest that a healthy group goes without handling a record.
    pub fn stall_timeout(&self) -> Duration {
        let job = &self.setup.job;
        let handler = job
            .workload
            .longest_handler_time()
            .max(job.poison_time.unwrap_or_default().0);
        Duration::from_secs(20) + 3 * self.setup.session + 2 * handler + 50 * job.workload.rtt.0
    }
}
