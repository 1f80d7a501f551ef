//! The live input of paced trials. Those that run together read one topic, each in its own group.
//! They then meet the very same records, and the machine carries one producer and not several.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::engine::{Engine, Filled};
use super::load_monitor::LoadMonitor;
use crate::model::pace::Pace;
use crate::plan::Case;
use crate::plan::input::TopicPlan;
use crate::runner::{GroupState, Runner};
use commitbench_core::os::{clock, locked};
use commitbench_core::produced::ProducedRecords;
use commitbench_core::record::Position;
use commitbench_core::time::{Nanos, nanos};
use commitbench_kafka::producer::Producer;

const LONGEST_CATCH_UP: Duration = Duration::from_secs(20);
const LATEST_SEND: Duration = Duration::from_millis(50);

type Listener = Box<dyn Fn(Position) + Send>;

pub struct Broadcast {
    pub filled: Arc<Filled>,
    pub pace: Pace,
    /// The trials whose consumers are not yet fetching, by [`Case::design`].
    awaited: Mutex<BTreeSet<(usize, &'static str, &'static str)>>,
    listeners: Mutex<Vec<Listener>>,
    start: OnceLock<Nanos>,
    /// What was sent, and how late the latest send was.
    outcome: OnceLock<Result<(ProducedRecords, Duration)>>,
}

impl Broadcast {
    /// Makes the topic. `None` for input that is not paced.
    pub fn new(engine: &Engine, cases: &[Case], topic_plan: &TopicPlan) -> Result<Option<Self>> {
        let Some(pace) = topic_plan.pace else {
            return Ok(None);
        };
        Ok(Some(Self {
            filled: engine.input(cases[0], topic_plan)?,
            pace,
            awaited: Mutex::new(cases.iter().map(|case| case.design()).collect()),
            listeners: Mutex::default(),
            start: OnceLock::new(),
            outcome: OnceLock::new(),
        }))
    }

    /// The trial is ready, or has ended.
    pub fn stop_waiting_for(&self, case: Case) {
        locked(&self.awaited).remove(&case.design());
    }

    /// Has the group follow the input to its end. The first trial to find all of them ready sends it, with its `producer`.
    pub fn follow(&self, case: Case, runner: &mut Runner, producer: Producer) -> Result<()> {
        match runner.spec.can.reports_partition_ends {
            true => runner.wait("the first fetch", GroupState::is_listening)?,
            false => runner.pause(Duration::from_secs(1), "the first fetch")?,
        }
        locked(&self.listeners).push(Box::new(runner.on_sent()));
        self.stop_waiting_for(case);
        runner.wait("the other trials to start", |_| {
            locked(&self.awaited).is_empty()
        })?;
        let mut producer = Some(producer);
        let mut sender = None;
        let start = *self.start.get_or_init(|| {
            sender = producer.take();
            clock::now() + 1_000_000
        });
        drop(producer);
        let (pace, cancel, load_monitor) = (
            Pace { start, ..self.pace },
            AtomicBool::new(false),
            LoadMonitor::start(),
        );
        std::thread::scope(|scope| {
            if let Some(producer) = sender {
                scope.spawn(|| {
                    let listeners = std::mem::take(&mut *locked(&self.listeners));
                    let tell = |position| listeners.iter().for_each(|listener| listener(position));
                    self.outcome
                        .get_or_init(|| producer.pace(pace.records(), &cancel, tell));
                });
            }
            let waited = self.await_last_record(runner, pace);
            cancel.store(true, Ordering::Relaxed);
            waited
        })?;
        runner.history.notes.load = load_monitor.stop();
        runner.wait("the producer to end", |_| self.outcome.get().is_some())?;
        let (sent, lateness) = self
            .outcome
            .wait()
            .as_ref()
            .map_err(|error| anyhow!("{error:#}"))?;
        (runner.group.produced, runner.history.notes.pace) = (sent.clone(), Some(pace));
        if let Some((_, burst)) = pace.burst
            && *lateness > (burst.length.0 / 4).max(LATEST_SEND)
        {
            bail!(
                "the producer fell {:.1} s behind in the burst, so the lag would be its own. Lower --burst or --throughput",
                lateness.as_secs_f64()
            );
        }
        if *lateness > LATEST_SEND {
            runner.history.notes.findings.push("The producer ran over 50 ms late, which end-to-end latency and lag include. Lower --throughput.".into());
        }
        Ok(())
    }

    /// A consumer that falls behind gets some time to catch up, and is then cut off. The lag after a burst
    /// counts only while records arrive.
    fn await_last_record(&self, runner: &mut Runner, pace: Pace) -> Result<()> {
        let workload = &runner.spec.workload;
        let last = pace.records().last().map_or(pace.start, |(due, _)| due);
        let grace = Duration::from_secs(1)
            + 4 * workload.longest_handler_time()
            + workload.flush_time.unwrap_or_default().0;
        let catch_up = match pace.burst {
            Some(_) => Some(Duration::ZERO),
            None => workload.duration.map(|time| time.0.min(LONGEST_CATCH_UP)),
        };
        let limit = catch_up.map(|time| last + nanos(grace + time));
        runner.wait("the last record", |group| {
            group.is_drained()
                || matches!(self.outcome.get(), Some(Err(_)))
                || limit.is_some_and(|limit| clock::now() >= limit)
        })
    }
}
