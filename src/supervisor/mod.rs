//! Runs one trial's worker processes, injects its faults, and bounds every wait.

mod faults;
mod member;
mod progress;
mod stage;

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::broker::Broker;
use crate::broker::observer::{Observer, Sample};
use crate::broker::proxy::Proxy;
use crate::ledger::Ledger;
use crate::ledger::control::Control;
use crate::model::job::Job;
use crate::model::manifest::Manifest;
use crate::model::time::{Nanos, Span, nanos};
use crate::os::process::Signal;
use crate::os::{clock, interrupt};
use crate::scenario::Worker;
pub use faults::{Injected, LEAD, Schedule};
pub use member::Member;

const TICK: Duration = Duration::from_millis(5);
const MEMORY_INTERVAL: Nanos = 50_000_000;
/// How long a worker has to close before SIGKILL, as in Kubernetes.
const GRACE: Duration = Duration::from_secs(30);

pub struct Setup<'a> {
    pub broker: &'a Broker,
    /// The `commitbench` binary.
    pub program: &'a Path,
    /// Every worker's job, but for its ledger and its way to the broker.
    pub job: Job,
    /// What the topic holds, or will hold once a live producer has finished.
    pub manifest: Manifest,
    pub live_input: bool,
    pub proxy: Option<Proxy>,
    pub session: Duration,
}

/// A trial's consumer group.
pub struct Group<'a> {
    pub setup: Setup<'a>,
    pub members: Vec<Member>,
    pub faults: Vec<Injected>,
    /// The latest committed offsets, read from the broker.
    pub sample: Option<Sample>,
    /// Workers that had to be killed because they outlasted the grace period.
    pub overdue: Vec<Worker>,
    control: Control,
    observer: Observer,
    /// By partition, one past the highest sequence number that any worker has handled.
    highest: Vec<u64>,
    memory_sampled_at: Nanos,
}

impl<'a> Group<'a> {
    /// Starts the workers, and returns once they have shared out the partitions.
    pub fn form(setup: Setup<'a>) -> Result<Self> {
        let job = &setup.job;
        let (consumers, partitions) = (job.workload.consumers, job.workload.partitions);
        let mut group = Self {
            control: Control::create(&job.control)?,
            observer: Observer::start(
                &setup.broker.settings.common,
                &job.settings["group.id"],
                &job.topic,
                partitions,
            )?,
            highest: vec![0; partitions as usize],
            setup,
            members: Vec::new(),
            faults: Vec::new(),
            sample: None,
            overdue: Vec::new(),
            memory_sampled_at: 0,
        };
        if consumers == 1 || group.setup.live_input {
            group.control.open_gate();
        }
        (0..consumers).try_for_each(|slot| group.start(slot))?;
        group.wait("the group to form", |group| {
            group.is_settled() || group.pending_fault().is_some()
        })?;
        group.control.open_gate();
        Ok(group)
    }

    fn start(&mut self, slot: u32) -> Result<()> {
        let mut job = self.setup.job.clone();
        job.ledger
            .set_file_name(format!("worker-{}", self.members.len()));
        let link = self.setup.proxy.as_ref().map(Proxy::link);
        if let Some(link) = &link {
            job.settings.insert(
                "bootstrap.servers".into(),
                link.bootstrap(self.setup.broker.address())?,
            );
        }
        // Sparse, so generous: a commit names every partition, and rebalances repeat records.
        let per_record = 16 + 2 * u64::from(job.workload.partitions) / job.workload.batch_size;
        let ledger = Ledger::create(
            &job.ledger,
            (1 << 24) + per_record * self.setup.manifest.records(),
        )?;
        self.members
            .push(Member::spawn(self.setup.program, &job, slot, ledger, link)?);
        Ok(())
    }

    /// Brings the view up to date, and fails the trial on anything that was not asked for.
    fn observe(&mut self) -> Result<()> {
        interrupt::check()?;
        self.sample = self.observer.new_samples().last().or(self.sample.take());
        if let Some(trouble) = self.setup.proxy.as_ref().and_then(Proxy::trouble) {
            bail!(trouble);
        }
        let now = clock::now();
        if now - self.memory_sampled_at > MEMORY_INTERVAL {
            self.memory_sampled_at = now;
            self.members.iter_mut().for_each(Member::sample_memory);
        }
        for member in &mut self.members {
            let status = member.process.status();
            member.catch_up(&mut self.highest);
            ensure!(
                !member.ledger.overflowed(),
                "a worker filled its ledger by repeating records"
            );
            if let Some(status) = status
                && !member.dismissed
                && member.at_fault.is_none()
            {
                let hint = match status.signal() == Some(Signal::BUS.as_raw()) {
                    true => "; the disk under TMPDIR may be full",
                    false => "",
                };
                bail!(
                    "a worker ended unasked ({status}){hint}{}",
                    last_words(member)
                );
            }
        }
        Ok(())
    }

    /// Waits for `condition`, for as long as records are being handled.
    pub fn wait(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) -> Result<()> {
        let started = clock::now();
        loop {
            self.observe()?;
            if condition(self) {
                return Ok(());
            }
            let patience = self.patience();
            if clock::now() > self.last_handled().max(started) + nanos(patience) {
                let words = self.active().last().map(|(_, member)| last_words(member));
                bail!(
                    "stalled: no record was handled for {} while waiting for {what}{}",
                    Span(patience),
                    words.unwrap_or_default()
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
    fn patience(&self) -> Duration {
        let workload = &self.setup.job.workload;
        Duration::from_secs(15)
            + 3 * self.setup.session
            + 2 * workload.handler_time.0
            + 50 * workload.rtt.0
    }

    /// Sends SIGTERM, and SIGKILL to any worker that outlasts the grace period.
    fn stop_workers(&mut self, workers: &[Worker]) -> Result<()> {
        for &worker in workers {
            self.dismiss(worker, Signal::TERM);
        }
        let deadline = clock::now() + nanos(GRACE);
        for &worker in workers {
            match self.await_exit(worker, deadline)? {
                Some(status) if status.success() => {}
                Some(status) => bail!(
                    "a worker failed while closing ({status}){}",
                    last_words(&self.members[worker])
                ),
                None => {
                    self.overdue.push(worker);
                    self.kill_worker(worker)?;
                }
            }
        }
        Ok(())
    }

    fn kill_worker(&mut self, worker: Worker) -> Result<()> {
        self.dismiss(worker, Signal::KILL);
        match self.await_exit(worker, clock::now() + nanos(self.patience()))? {
            Some(status) if status.signal() == Some(Signal::KILL.as_raw()) => Ok(()),
            Some(status) => bail!(
                "a worker ended ({status}) before SIGKILL reached it{}",
                last_words(&self.members[worker])
            ),
            None => bail!("a worker survived SIGKILL"),
        }
    }

    fn dismiss(&mut self, worker: Worker, signal: Signal) {
        let member = &mut self.members[worker];
        member.sample_memory();
        member.dismissed = true;
        member.process.signal(signal);
    }

    fn await_exit(
        &mut self,
        worker: Worker,
        deadline: Nanos,
    ) -> Result<Option<std::process::ExitStatus>> {
        self.wait_until(deadline, |group| group.members[worker].process.has_ended())?;
        self.observe()?;
        Ok(self.members[worker].process.status())
    }

    /// Stops every worker, then reads where the group ended.
    pub fn disband(&mut self) -> Result<()> {
        let workers: Vec<Worker> = self.active().map(|(worker, _)| worker).collect();
        self.stop_workers(&workers)?;
        let stopped_at = clock::now();
        self.observer.nudge();
        self.wait("the group's committed offsets", |group| {
            group.committed_since(stopped_at).is_some()
        })
    }
}

impl Drop for Group<'_> {
    /// After a failure or Ctrl-C, workers get a moment to leave, so that the group can be deleted.
    fn drop(&mut self) {
        self.members
            .iter()
            .for_each(|member| member.process.signal(Signal::TERM));
        let deadline = clock::now() + 1_000_000_000;
        while self
            .members
            .iter_mut()
            .any(|member| member.process.status().is_none())
            && clock::now() < deadline
        {
            std::thread::sleep(TICK);
        }
    }
}

fn last_words(member: &Member) -> String {
    match member.process.log_tail(5) {
        tail if tail.is_empty() => tail,
        tail => format!(". Its last output: {}", tail.replace('\n', " | ")),
    }
}
