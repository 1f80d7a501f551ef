//! One trial: a fresh group, its faults, and the outcome.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::bottleneck::{self, Gauge};
use super::engine::Engine;
use super::plan::Slot;
use super::sink::Sink;
use super::{input, outcome, schedule, support};
use crate::broker::Topic;
use crate::check::timings::Pace;
use crate::client::properties::scrub;
use crate::model::error::Interrupted;
use crate::model::produced::ProducedRecords;
use crate::model::record::RecordId;
use crate::model::results::Client;
use crate::model::time::nanos;
use crate::model::trial::{Status, Trial};
use crate::model::workload::{CrashPoint, Workload};
use crate::os::clock;
use crate::os::scratch::Scratch;
use crate::producer::Producer;
use crate::scenario::{Input, Need};
use crate::supervisor::launch::Listener;
use crate::supervisor::{Group, Schedule, Setup};

pub struct Attempt<'a> {
    pub engine: &'a Engine,
    pub slot: Slot,
    /// As the scenario has adapted it.
    pub workload: &'a Workload,
    /// Records per second that one consumer of this strategy handles when alone, if known.
    pub rate: Option<f64>,
    /// The time between its commits, if it has been seen.
    pub cycle: Option<Duration>,
}

impl Attempt<'_> {
    /// Fails only when the run cannot go on. A trial that went wrong is `inconclusive`.
    pub fn run(&self) -> Result<Trial> {
        let broker = &self.engine.broker;
        let outcome = match (
            support::refusal(&self.engine.plan, self.slot),
            self.slot.scenario.input,
        ) {
            (Some(reason), _) => Ok(Trial {
                status: Status::Unsupported,
                reason: Some(reason),
                ..Trial::default()
            }),
            (None, Input::Paced) => {
                self.on_paced_input(&broker.create_topic(self.workload.partitions)?)
            }
            (None, _) => self.on_backlog()?,
        };
        let trial = match outcome {
            Ok(trial) => trial,
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => {
                ensure!(
                    self.engine.scratch.free_bytes()? > 1 << 20,
                    "no space is left under TMPDIR. Free some, or set TMPDIR to a larger disk."
                );
                if self.slot.scenario.has(Need::WholeCluster) && broker.can_fail_over() {
                    broker.restart_nodes()?;
                }
                broker
                    .check_alive()
                    .context("the broker went away during a trial")?;
                Trial {
                    status: Status::Inconclusive,
                    reason: Some(scrub(&format!("{error:#}"), &broker.settings)),
                    ..Trial::default()
                }
            }
        };
        Ok(self.slot.label(trial))
    }

    /// The outer error is the producer's; the inner one is the trial's.
    fn on_backlog(&self) -> Result<Result<Trial>> {
        let (engine, workload) = (self.engine, self.workload);
        let rate = self
            .rate
            .unwrap_or(input::ceiling_rate(workload, self.slot.strategy));
        let pace = if input::needs_small_fetches(self.slot, workload, rate) {
            rate
        } else {
            engine.plan.ceiling_rate(self.slot.cell)
        };
        let chunk = engine.chunk_records(workload, pace);
        let filled = engine.backlog(self.slot, chunk)?;
        Ok(self.drain(&filled.topic, &filled.produced, chunk, rate))
    }

    fn drain(
        &self,
        topic: &Topic,
        produced: &ProducedRecords,
        chunk: u64,
        rate: f64,
    ) -> Result<Trial> {
        let workload = self.workload;
        let scratch = Scratch::within(self.engine.scratch.path())?;
        let mut setup = self.setup(&scratch, topic, produced.clone(), chunk)?;
        let Some(fault) = &self.slot.scenario.fault else {
            return self.play(setup, &scratch, |group| {
                group.wait("the first record", |group| {
                    group.first_handled().is_some() || group.is_drained()
                })?;
                let limit = workload
                    .duration
                    .map(|span| group.first_handled().unwrap_or(0) + nanos(span.0));
                group.wait("the last record", |group| {
                    group.is_drained() || limit.is_some_and(|limit| clock::now() >= limit)
                })?;
                group.disband().map(|()| None)
            });
        };
        let (schedule, whole_cycles) = schedule::choose(
            self.slot,
            workload,
            (rate, self.cycle),
            produced.records(),
            self.engine.plan.seed,
        );
        if let Schedule::AtCalls(calls) = &schedule {
            (setup.job.fault_at, setup.job.fault_kills) = (calls.clone(), fault.kills);
            // These stand in for random instants, which find a consumer at work on a record.
            if workload.fault_at.is_empty() && self.slot.client != Client::Command {
                setup.job.workload.crash_point = CrashPoint::BeforeHandle;
            }
        }
        self.play(setup, &scratch, |group| {
            group.inject_faults(fault, &schedule)?;
            match workload.num_records {
                Some(_) => group.wait("the last record", Group::is_drained)?,
                None => group.wait("the replay to end", Group::is_caught_up)?,
            }
            if group.members.iter().any(|member| member.listener.as_ref().is_some_and(Listener::overran)) && !workload.fault_at.is_empty() {
                ensure!(workload.crash_point == CrashPoint::AfterHandle, "the program ran past its fault without reporting `fault`, which this --crash-point needs");
                group.findings.push("The program did not stop at --fault-at, so the fault came some records later.".into());
            }
            if !whole_cycles {
                group.findings.push(
                    "The backlog is shorter than one commit cycle for each fault, so these duplicates understate a \
                     long-running consumer's. Raise --num-records or --handler-time, or commit more often."
                        .into(),
                );
            }
            group.disband().map(|()| None)
        })
    }

    fn on_paced_input(&self, topic: &Topic) -> Result<Trial> {
        let (engine, workload) = (self.engine, self.workload);
        let records = input::paced_records(workload);
        let mut expected = ProducedRecords::empty(workload.partitions);
        for id in (0..records).map(|index| RecordId::nth(index, workload.partitions)) {
            expected.partitions[id.partition as usize].push(id.sequence as i64);
        }
        let producer = Producer::for_pace(
            &engine.plan.cells[self.slot.cell].settings,
            topic,
            workload.record_size,
            engine.plan.seed,
        )?;
        let scratch = Scratch::within(engine.scratch.path())?;
        let chunk = engine.chunk_records(workload, engine.plan.ceiling_rate(self.slot.cell));
        self.play(
            self.setup(&scratch, topic, expected, chunk)?,
            &scratch,
            |group| follow(group, producer, records).map(Some),
        )
    }

    /// Forms the group, has `script` run and disband it, and counts what it did.
    fn play(
        &self,
        mut setup: Setup,
        scratch: &Scratch,
        script: impl FnOnce(&mut Group) -> Result<Option<Pace>>,
    ) -> Result<Trial> {
        let mut sink;
        (sink, setup.job.sink) = Sink::open(self, scratch)?.unzip();
        let mut group = Group::form(setup)?;
        let gauge = Gauge::start();
        let pace = script(&mut group)?;
        let load = gauge.stop();
        let mut trial = outcome::assess(&group, self.slot, pace)?;
        if self.slot.scenario.fault.is_none() {
            trial.findings.extend(bottleneck::findings(
                load,
                &trial,
                self.workload,
                self.slot.strategy.cadence,
            ));
        }
        trial.effects = sink
            .as_mut()
            .map(|sink| sink.count(&group, scratch, trial.handled.unwrap_or(0)))
            .transpose()?;
        Ok(trial)
    }
}

/// Produces at the paced rate while the group consumes.
fn follow(group: &mut Group, producer: Producer, records: u64) -> Result<Pace> {
    if group.setup.program.is_command() {
        group.wait_until(clock::now() + 1_000_000_000, |_| false)?;
    } else {
        group.wait("the first fetch", Group::is_listening)?;
    }
    let workload = &group.setup.job.workload;
    let pace = Pace {
        start: clock::now() + 1_000_000,
        per_second: workload.throughput,
        partitions: workload.partitions,
    };
    // A consumer that falls behind gets as long again to catch up, and is then cut off.
    let limit = workload
        .duration
        .map(|span| pace.start + 2 * nanos(span.0) + 1_000_000_000);
    let cancel = AtomicBool::new(false);
    let (sent, lateness) = std::thread::scope(|scope| {
        let sending = scope.spawn(|| {
            producer
                .pace(records, pace, &cancel)
                .inspect_err(|_| cancel.store(true, Ordering::Relaxed))
        });
        let waited = group.wait("the last record", |group| {
            group.is_drained()
                || cancel.load(Ordering::Relaxed)
                || limit.is_some_and(|limit| clock::now() >= limit)
        });
        cancel.store(true, Ordering::Relaxed);
        let stopped = waited.and_then(|()| group.disband());
        let sent = sending
            .join()
            .map_err(|_| anyhow!("the producer panicked"))?;
        sent.and_then(|sent| stopped.map(|()| sent))
    })?;
    group.setup.produced = sent;
    if lateness > Duration::from_millis(50) {
        group.findings.push("The producer ran over 50 ms late, which end-to-end latency includes. Lower --throughput.".into());
    }
    Ok(pace)
}
