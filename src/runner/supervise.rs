//! Watches a trial's workers, and keeps the group's state up to date.

use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::commit_check::CommitCheck;
use super::done::Done;
use super::feed::Feed;
use super::recorder::Counts;
use super::state::GroupState;
use crate::control::Control;
use crate::driver::{Driver, Worker};
use crate::history::{History, Notes, WorkerId};
use crate::model::job::Job;
use crate::model::spec::TrialSpec;
use commitbench_core::error::BadInput;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::log::last_lines;
use commitbench_core::os::{clock, interrupt, locked};
use commitbench_core::produced::ProducedRecords;
use commitbench_core::record::Position;
use commitbench_core::time::Nanos;
use commitbench_kafka::broker::observer::Observer;
use commitbench_kafka::broker::proxy::{Link, Proxy};
use commitbench_kafka::client::tls::Tls;
use commitbench_kafka::payload::Payload;
use commitbench_service::downstream::RequestGate;
use commitbench_service::effects::Outputs;
use commitbench_service::sink::EventSink;
use commitbench_service::view::View;

const MEMORY_INTERVAL: Nanos = 50_000_000;
const MOST_SAMPLES: usize = 400;

pub struct Runner<'a> {
    pub spec: &'a TrialSpec,
    pub group: GroupState,
    pub history: History,
    pub control: Control,
    /// What the next worker starts from.
    pub job: Job,
    pub observer: Observer,
    pub payload: Payload,
    pub feed: Option<Feed<'a>>,
    pub commit_check: CommitCheck,
    /// The worker whose effects wait.
    pub stalled: Option<WorkerId>,
    /// For the proxy's connections to the cluster.
    pub tls: Option<Arc<Tls>>,
    pub(super) driver: &'a dyn Driver,
    /// The cluster's own address.
    pub(super) address: String,
    pub(super) processes: Vec<Running>,
    pub(super) proxy: Option<Proxy>,
    pub(super) outputs: Outputs,
    pub(super) effect_counts: Counts,
    /// When effects are next read.
    pub(super) next_read: Nanos,
    /// For a user's program.
    pub(super) view: Option<View>,
    /// Whether `observe` is acting on the commit check, and so may be called from within itself.
    is_handling_early_commit: bool,
    /// How many records the group has reached, and when that last grew.
    reached: u64,
    pub(super) advanced_at: Nanos,
    sample_spacing: Nanos,
    memory_sampled_at: Nanos,
}

pub(super) struct Running {
    /// A replacement takes over the seat of the worker before it.
    pub seat: usize,
    pub worker: Box<dyn Worker>,
    pub exit: Option<ExitStatus>,
    pub link: Option<Arc<Link>>,
    pub request_gate: Arc<RequestGate>,
    pub log: std::path::PathBuf,
    pub ledger: Arc<Ledger>,
    /// Writes the effects that the runner finds into the ledger.
    pub recorder: Arc<dyn EventSink>,
    /// How much of the ledger the group's state has been given.
    pub cursor: usize,
}

impl<'a> Runner<'a> {
    pub fn new(
        spec: &'a TrialSpec,
        job: Job,
        driver: &'a dyn Driver,
        produced: ProducedRecords,
        observer: impl FnOnce() -> Result<Observer>,
        outputs: Outputs,
        view: Option<View>,
    ) -> Result<Self> {
        let proxy = spec.proxy.clone().map(|rules| {
            Proxy::new(
                rules,
                &spec.topic,
                view.as_ref().map(|view| Arc::clone(&view.namespace)),
            )
        });
        Ok(Self {
            observer: match proxy.as_ref().filter(|_| spec.workload.shares_partitions) {
                Some(proxy) => proxy.share_observer(),
                None => observer()?,
            },
            spec,
            history: History {
                spec: spec.clone(),
                produced: ProducedRecords::default(),
                workers: Vec::new(),
                faults: Vec::new(),
                offsets: Vec::new(),
                notes: Notes::default(),
            },
            commit_check: CommitCheck::new(Done::new(&produced)),
            group: GroupState::new(spec, produced),
            control: Control::create(&job.control)?,
            address: job
                .settings
                .get("bootstrap.servers")
                .cloned()
                .unwrap_or_default(),
            job,
            payload: Payload::default(),
            feed: None,
            stalled: None,
            tls: None,
            driver,
            processes: Vec::new(),
            proxy,
            outputs,
            effect_counts: Counts::default(),
            next_read: 0,
            view,
            is_handling_early_commit: false,
            reached: 0,
            advanced_at: 0,
            sample_spacing: 0,
            memory_sampled_at: 0,
        })
    }

    pub fn link(&self, worker: WorkerId) -> Result<&Link> {
        self.processes[worker]
            .link
            .as_deref()
            .context("the trial has no proxy")
    }

    /// Has the proxy freeze the worker as its next commit leaves, and withhold that commit.
    pub fn stop_at_commit(&self, worker: WorkerId) -> Result<()> {
        self.link(worker)?
            .stop_at_commit(Some(self.processes[worker].worker.stopper()));
        Ok(())
    }

    /// For a live producer to call with each record that it sends.
    pub fn on_sent(&self) -> impl Fn(Position) + Send + use<> {
        let tell = self.proxy.as_ref().map(Proxy::on_sent);
        move |position| tell.iter().for_each(|tell| tell(position))
    }

    pub fn has_ended(&self, worker: WorkerId) -> bool {
        self.processes[worker].exit.is_some()
    }

    /// `cause`, with the end of the worker's output.
    pub(super) fn error_with_output(
        &self,
        worker: WorkerId,
        cause: impl std::fmt::Display,
    ) -> anyhow::Error {
        match last_lines(&self.processes[worker].log).as_str() {
            "" => anyhow!("{cause}"),
            lines => anyhow!("{cause}. Its last output: {}", lines.replace('\n', " | ")),
        }
    }

    /// Brings the group's state up to date, and fails the trial on anything that was not asked for.
    pub fn observe(&mut self) -> Result<()> {
        interrupt::check()?;
        self.take_samples();
        self.proxy.as_ref().map_or(Ok(()), Proxy::check)?;
        let now = clock::now();
        if now - self.memory_sampled_at > MEMORY_INTERVAL {
            self.memory_sampled_at = now;
            (0..self.processes.len()).for_each(|worker| self.sample_memory(worker));
        }
        if now >= self.next_read {
            self.read_effects(Duration::ZERO)?;
            self.check_subscription(self.group.first_handled.is_some())?;
        }
        self.read_ledgers()?;
        if !std::mem::replace(&mut self.is_handling_early_commit, true) {
            self.kill_after_early_commit()?;
            self.is_handling_early_commit = false;
        }
        if let Some(feed) = &mut self.feed {
            feed.top_up(&mut self.group)?;
        }
        let reached = self.group.progress();
        if reached > self.reached {
            (self.reached, self.advanced_at) = (reached, now);
        }
        Ok(())
    }

    pub(super) fn read_ledgers(&mut self) -> Result<()> {
        (0..self.processes.len()).try_for_each(|worker| {
            self.read_ledger(worker)
                .map_err(|error| match error.is::<BadInput>() {
                    true => error,
                    false => self.error_with_output(worker, error),
                })
        })
    }

    pub(super) fn sample_memory(&mut self, worker: WorkerId) {
        let peak = &mut self.history.workers[worker].peak_memory_bytes;
        *peak = self.processes[worker].worker.memory_bytes().max(*peak);
    }

    fn read_ledger(&mut self, worker: WorkerId) -> Result<()> {
        let running = &mut self.processes[worker];
        if running.exit.is_none() {
            running.exit = running.worker.exit()?;
            if let (Some(_), Some(link)) = (running.exit, &running.link) {
                link.worker_ended();
            }
        }
        let begun = running.ledger.len();
        let mut done = self
            .spec
            .checks_commits()
            .then(|| locked(&self.commit_check.shared));
        while running.cursor < begun {
            match running.ledger.get(running.cursor) {
                Some(entry) => {
                    self.group.apply(worker, entry);
                    done.iter_mut()
                        .for_each(|shared| shared.done.note(entry.event));
                }
                None if running.exit.is_some() => {}
                None => break,
            }
            running.cursor += 1;
        }
        ensure!(
            !running.ledger.overflowed(),
            "a worker filled its ledger by repeating records"
        );
        let member = &self.group.members[worker];
        if let Some(status) = running.exit
            && !member.dismissed
            && member.at_fault.is_none()
        {
            self.history.workers[worker].ended_unasked = true;
            bail!("a consumer exited unexpectedly ({status})");
        }
        Ok(())
    }

    fn take_samples(&mut self) {
        let samples = &mut self.history.offsets;
        for mut sample in self.observer.new_samples() {
            self.proxy
                .iter()
                .for_each(|proxy| proxy.add_kept_commits(&mut sample.committed));
            // The newest sample is always kept. It replaces the last if that came too soon after the one before.
            if let [.., before, latest] = samples.as_slice()
                && latest.asked_at - before.asked_at < self.sample_spacing
            {
                samples.pop();
            }
            if samples.len() >= MOST_SAMPLES {
                *samples = samples.drain(..).step_by(2).collect();
                self.sample_spacing =
                    (sample.asked_at - samples[0].asked_at) / samples.len() as u64;
            }
            samples.push(sample.clone());
            self.group.offsets = Some(sample);
        }
    }

    /// Lets a worker that waits at the current fault's handler call go on.
    pub fn release_fault_call(&mut self) {
        let scheduled = self
            .history
            .faults
            .iter()
            .filter(|fault| fault.trigger.is_some());
        if let Some((index, fault)) = scheduled.enumerate().last() {
            self.group.members[fault.worker]
                .at_fault
                .take_if(|at| *at <= fault.at);
            self.control.release(index);
        }
    }

    /// Notes when the group recovered from the current fault, unless that is known already.
    pub fn note_recovery(&mut self, at: Option<Nanos>) {
        if let Some(fault) = self.history.faults.last_mut() {
            fault.recovered_at = fault.recovered_at.or(at.filter(|&at| at > fault.at));
        }
    }
}
