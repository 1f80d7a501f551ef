//! One trial: a fresh group, its faults, and the outcome.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::engine::Engine;
use super::plan::Slot;
use super::{consumer_settings, input, outcome, schedule, support};
use crate::broker::Topic;
use crate::broker::proxy::{Proxy, Rules};
use crate::check::timings::Pace;
use crate::client::codes;
use crate::client::properties::scrub;
use crate::model::error::Interrupted;
use crate::model::job::Job;
use crate::model::manifest::Manifest;
use crate::model::record::RecordId;
use crate::model::results::Cadence;
use crate::model::time::nanos;
use crate::model::trial::{Status, Trial};
use crate::model::workload::Workload;
use crate::os::clock;
use crate::os::scratch::Scratch;
use crate::producer::Producer;
use crate::scenario::Input;
use crate::supervisor::{Group, Schedule, Setup};

pub struct Attempt<'a> {
    pub engine: &'a Engine,
    pub slot: Slot,
    pub workload: &'a Workload,
    /// Records per second that one consumer of this strategy handles when alone, if known.
    pub rate: Option<f64>,
}

impl Attempt<'_> {
    /// Fails only when the run cannot go on. A trial that went wrong is `inconclusive`.
    pub fn run(&self) -> Result<Trial> {
        let refusal = support::refusal(self.slot, self.workload, &self.engine.broker.settings);
        let outcome = match self.slot.scenario.input {
            _ if refusal.is_some() => Ok(Trial {
                status: Status::Unsupported,
                reason: refusal,
                ..Trial::default()
            }),
            Input::Backlog => self.on_backlog()?,
            Input::Paced => {
                self.on_paced_input(&self.engine.broker.create_topic(self.workload.partitions)?)
            }
        };
        let trial = match outcome {
            Ok(trial) => trial,
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => {
                self.engine
                    .broker
                    .check_alive()
                    .context("the broker went away during a trial")?;
                Trial {
                    status: Status::Inconclusive,
                    reason: Some(scrub(&format!("{error:#}"), &self.engine.broker.settings)),
                    ..Trial::default()
                }
            }
        };
        let Slot {
            cell,
            strategy,
            scenario,
            run,
        } = self.slot;
        Ok(Trial {
            strategy: strategy.name.into(),
            scenario: scenario.name.into(),
            cell,
            run,
            overlap: 1,
            ..trial
        })
    }

    /// The outer error is the producer's; the inner one is the trial's.
    fn on_backlog(&self) -> Result<Result<Trial>> {
        let (engine, workload) = (self.engine, self.workload);
        let ceiling = input::ceiling_rate(workload);
        let rate = self.rate.unwrap_or(ceiling);
        let chunk = engine.chunk_records(
            workload,
            if input::crawls(self.slot, workload, rate) {
                rate
            } else {
                ceiling
            },
        );
        let records = engine.plan.backlog(self.slot.cell).records;
        let filled = engine.backlog(workload, records, chunk)?;
        Ok(self.drain(&filled.topic, &filled.manifest, chunk, rate))
    }

    fn drain(&self, topic: &Topic, manifest: &Manifest, chunk: u64, rate: f64) -> Result<Trial> {
        let (
            workload,
            Slot {
                strategy,
                scenario,
                run,
                ..
            },
        ) = (self.workload, self.slot);
        let faults = scenario.fault.as_ref().map(|fault| {
            (
                fault,
                schedule::choose(
                    strategy,
                    workload,
                    rate,
                    manifest.records(),
                    run,
                    self.engine.plan.seed,
                ),
            )
        });
        let scratch = Scratch::within(self.engine.scratch.path())?;
        let mut setup = self.setup(&scratch, topic, manifest.clone(), chunk)?;
        if let Some((fault, (Schedule::AtCalls(calls), _))) = &faults {
            (setup.job.fault_at, setup.job.fault_kills) = (calls.clone(), fault.kills);
        }
        let mut group = Group::form(setup)?;
        let mut findings = Vec::new();
        if let Some((fault, (schedule, whole_cycles))) = &faults {
            group.inject_faults(fault, schedule)?;
            match workload.num_records {
                Some(_) => group.wait("the last record", Group::is_drained)?,
                None => group.wait("the replay to end", Group::is_caught_up)?,
            }
            if !whole_cycles {
                findings.push(
                    "The backlog is shorter than one commit cycle for each fault, so these duplicates understate a \
                     long-running consumer's. Raise --num-records or --handler-time, or commit more often."
                        .into(),
                );
            }
        } else {
            group.wait("the first record", |group| group.first_handled().is_some())?;
            let limit = workload
                .duration
                .map(|span| group.first_handled().unwrap_or(0) + nanos(span.0));
            group.wait("the last record", |group| {
                group.is_drained() || limit.is_some_and(|limit| clock::now() >= limit)
            })?;
        }
        group.disband()?;
        check_retained(topic)?;
        outcome::assess(&group, None, findings)
    }

    fn on_paced_input(&self, topic: &Topic) -> Result<Trial> {
        let (engine, workload) = (self.engine, self.workload);
        let records = input::paced_records(workload);
        let mut expected = Manifest::empty(workload.partitions);
        for id in (0..records).map(|index| RecordId::nth(index, workload.partitions)) {
            expected.partitions[id.partition as usize].push(id.sequence as i64);
        }
        let producer = Producer::for_pace(
            &engine.broker,
            topic,
            workload.record_size,
            engine.plan.seed,
        )?;
        let scratch = Scratch::within(engine.scratch.path())?;
        let chunk = engine.chunk_records(workload, input::ceiling_rate(workload));
        let mut group = Group::form(self.setup(&scratch, topic, expected, chunk)?)?;
        group.wait("the first fetch", Group::is_listening)?;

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
                let sent = producer.pace(records, pace, &cancel);
                cancel.fetch_or(sent.is_err(), Ordering::Relaxed);
                sent
            });
            let waited = group.wait("the last record", |group| {
                group.is_drained()
                    || cancel.load(Ordering::Relaxed)
                    || limit.is_some_and(|limit| clock::now() >= limit)
            });
            let stopped = waited.and_then(|()| group.disband());
            cancel.store(true, Ordering::Relaxed);
            let sent = sending
                .join()
                .map_err(|_| anyhow!("the producer panicked"))?;
            sent.and_then(|sent| stopped.map(|()| sent))
        })?;
        group.setup.manifest = sent;
        check_retained(topic)?;
        let mut findings = Vec::new();
        if lateness > Duration::from_millis(50) {
            findings.push("The producer ran over 50 ms late, which end-to-end latency includes. Lower --throughput.".into());
        }
        outcome::assess(&group, Some(pace), findings)
    }

    fn setup<'a>(
        &'a self,
        scratch: &Scratch,
        topic: &Topic,
        manifest: Manifest,
        chunk: u64,
    ) -> Result<Setup<'a>> {
        let (
            broker,
            workload,
            Slot {
                strategy, scenario, ..
            },
        ) = (&*self.engine.broker, self.workload, self.slot);
        let calm = scenario.fault.is_none()
            && workload.consumers == 1
            && self.engine.plan.target.session.is_none();
        let timing = if calm {
            broker.limits.calm()
        } else {
            broker.timing
        };
        let mut settings = consumer_settings::shared(&broker.settings, workload, timing, chunk);
        settings.insert("group.id".into(), broker.new_group());
        settings.insert(
            "enable.auto.commit".into(),
            (strategy.cadence == Cadence::ClientTimer).to_string(),
        );
        let injects = support::injection(self.slot, workload).is_some();
        let error = codes::by_name(&workload.commit_error).context("unknown --commit-error")?;
        Ok(Setup {
            broker,
            program: &self.engine.program,
            job: Job {
                strategy: strategy.name.into(),
                topic: topic.name.clone(),
                settings,
                workload: workload.clone(),
                ledger: scratch.path().join("ledger"),
                control: scratch.path().join("control"),
                fault_at: Vec::new(),
                fault_kills: false,
            },
            manifest,
            live_input: scenario.input == Input::Paced,
            proxy: injects.then(|| {
                Proxy::new(Rules {
                    rtt: workload.rtt.0,
                    reject: workload.fail_commit.clone(),
                    error,
                })
            }),
            session: broker.session(workload.group_protocol),
        })
    }
}

/// Records that the broker dropped would look like records that the consumer lost.
fn check_retained(topic: &Topic) -> Result<()> {
    ensure!(
        topic.log_start()?.iter().all(|start| start.offset == 0),
        "the broker dropped records before the trial ended; raise its retention or lower --num-records"
    );
    Ok(())
}
