//! One trial: its spec is resolved, run into a history, and analysed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::broadcast::Broadcast;
use super::engine::{Engine, Filled};
use super::gauge::Gauge;
use super::sink::TrialSink;
use crate::analyse::analyse;
use crate::fault::{self, Need};
use crate::history::History;
use crate::model::job::Job;
use crate::model::kinds::Input;
use crate::model::spec::TrialSpec;
use crate::plan::spec::{self, Prepared};
use crate::plan::{Case, Pilot, compatibility};
use crate::runner::{Feed, Runner, built_in_outputs};
use crate::saved::trial::{Status, Trial};
use commitbench_core::error::{Interrupted, JoinsShareGroup, NoShareGroups, RenamesGroup};
use commitbench_core::os::locked;
use commitbench_core::os::scratch::Scratch;
use commitbench_core::secret::mask;
use commitbench_kafka::broker::Topic;
use commitbench_kafka::broker::proxy::Guard;
use commitbench_kafka::broker::timing::GroupProtocol;
use commitbench_kafka::client::settings::properties;
use commitbench_kafka::producer::Producer;
use commitbench_service::effects::{Outputs, Setting};

pub struct Played {
    pub trial: Trial,
    /// The history, and the folder that holds its ledgers and its workers' output.
    pub evidence: Option<(History, Scratch)>,
}

impl Played {
    pub fn history(&self) -> Option<&History> {
        self.evidence.as_ref().map(|(history, _)| history)
    }

    /// The share of all cores that were busy during a timed trial. Where it is not known, all of them.
    pub fn machine_share(&self) -> f64 {
        let load = self.history().and_then(|history| history.notes.load);
        load.and_then(|load| load.machine).unwrap_or(1.0)
    }

    /// A trial that did not get to run.
    pub fn without_running(case: Case, status: Status, reason: Option<String>) -> Self {
        let trial = Trial {
            strategy: case.strategy.name.into(),
            client: case.client.name.into(),
            scenario: case.scenario.name.into(),
            cell: case.cell,
            run: case.run,
            overlap: 1,
            status,
            reason,
            ..Trial::default()
        };
        Self {
            trial,
            evidence: None,
        }
    }
}

/// Fails only when the run cannot go on. A trial that went wrong is `inconclusive`.
pub fn play(engine: &Engine, case: Case, pilot: Pilot) -> Result<Played> {
    play_beside_others(engine, case, pilot, None)
}

/// `shared` is the input of paced trials that run together.
pub(super) fn play_beside_others(
    engine: &Engine,
    case: Case,
    pilot: Pilot,
    shared: Option<&Broadcast>,
) -> Result<Played> {
    let _span = tracing::info_span!("trial", case = %case.name(), run = case.run).entered();
    // The engine remembers what an attempt found out about the program, so this loop ends.
    loop {
        match attempt(engine, engine.with_group_kind(case), pilot, shared) {
            Err(error) if error.is::<RenamesGroup>() => {
                locked(&engine.renames).insert(case.strategy.name, error.downcast()?);
            }
            Err(error) if error.is::<JoinsShareGroup>() => {
                locked(&engine.share_consumers).insert(case.strategy.name);
            }
            Err(error) if error.is::<NoShareGroups>() => {
                return Ok(Played::without_running(
                    case,
                    Status::Unsupported,
                    Some(error.to_string()),
                ));
            }
            played => return played,
        }
    }
}

fn attempt(
    engine: &Engine,
    case: Case,
    pilot: Pilot,
    shared: Option<&Broadcast>,
) -> Result<Played> {
    if let Some(reason) = compatibility::refusal(&engine.plan, case) {
        return Ok(Played::without_running(
            case,
            Status::Unsupported,
            Some(reason),
        ));
    }
    let mut topic_plan = engine.topic_plan(case, pilot);
    let own = match shared {
        Some(_) => None,
        None => Broadcast::new(engine, &[case], &topic_plan)?,
    };
    let broadcast = shared.or(own.as_ref());
    topic_plan.pace = broadcast.map(|broadcast| broadcast.pace);
    let filled = match broadcast {
        Some(broadcast) => Arc::clone(&broadcast.filled),
        None => engine.input(case, &topic_plan)?,
    };
    let renames = locked(&engine.renames).get(case.strategy.name).cloned();
    let group = match engine
        .plan
        .program(case)
        .and_then(|programs| programs.group.clone())
    {
        Some(name) => engine
            .broker
            .renew_group(&spec::joined_group(&name, renames.as_ref()))
            .and(Ok(name))?,
        None => engine.broker.new_group(),
    };
    let prepared = Prepared {
        topic: &filled.topic.name,
        group,
        renames,
        ids: filled.ids,
        produced: &filled.produced,
        sessions: engine.broker.sessions,
        share_rules: engine.broker.info.share_rules(),
    };
    let spec = spec::resolve(&engine.plan, case, pilot, &topic_plan, prepared)?;
    let mut played = Played::without_running(case, Status::Inconclusive, None);
    let guard = compatibility::is_guarded(&engine.plan, case)
        .then(|| Arc::new(engine.broker.guard(engine.plan.lent_topics())));
    let recorded = record_history(
        engine,
        case,
        &spec,
        (&filled, broadcast),
        guard.clone(),
        &mut played.evidence,
    );
    if let Some(guard) = guard {
        engine.broker.adopt(guard.own());
        guard.check()?;
    }
    if let Err(error) = recorded {
        let reason = Some(failure_reason(engine, case, &spec, error)?);
        match &mut played.evidence {
            Some((history, _)) => history.notes.failure = reason,
            None => played.trial.reason = reason,
        }
    }
    if let Some(history) = played.history() {
        let started = Instant::now();
        played.trial = analyse(history);
        tracing::info!("analysed in {} ms", started.elapsed().as_millis());
    }
    Ok(played)
}

/// Passes the error on if it ends the whole run or calls for another attempt.
fn failure_reason(
    engine: &Engine,
    case: Case,
    spec: &TrialSpec,
    error: anyhow::Error,
) -> Result<String> {
    let broker = &engine.broker;
    if error.is::<Interrupted>()
        || error.is::<JoinsShareGroup>()
        || error.is::<NoShareGroups>()
        || error.is::<RenamesGroup>() && spec.program.given_group.is_none()
    {
        return Err(error);
    }
    ensure!(
        engine.scratch.free_bytes()? > 1 << 20,
        "no space is left under TMPDIR. Free some, or set TMPDIR to a larger disk."
    );
    if case.scenario.has(Need::WholeCluster) && broker.can_fail_over() {
        broker.restart_nodes()?;
    }
    broker
        .check_alive()
        .context("the broker went away during a trial")?;
    Ok(mask(&format!("{error:#}")))
}

/// Runs the spec. `evidence` gets the history even if that fails.
fn record_history(
    engine: &Engine,
    case: Case,
    spec: &TrialSpec,
    (filled, broadcast): (&Filled, Option<&Broadcast>),
    guard: Option<Arc<Guard>>,
    evidence: &mut Option<(History, Scratch)>,
) -> Result<()> {
    let (broker, topic) = (&engine.broker, &filled.topic);
    let scratch = Scratch::within(engine.scratch.path())?;
    let (mut job, mut sink) = (Job::new(spec.clone(), scratch.path()), None);
    job.written = engine.plan.cells[case.cell].written.clone();
    if let Some((opened, address)) = TrialSink::open(engine, spec, &scratch)? {
        (sink, job.sink) = (Some(opened), Some(address));
    }
    if spec.can.warms_up {
        // The client's own warm-up bypasses the proxy, so that its commits are not counted as the trial's.
        job.warm_up = spec.settings.clone();
        job.warm_up.extend(properties([
            ("group.id", &broker.new_group()),
            ("bootstrap.servers", broker.address()),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "earliest"),
        ]));
    }
    if spec.workload.shares_partitions {
        broker.prepare_share_group(&spec.group)?;
    } else if spec.workload.group_protocol == GroupProtocol::Consumer {
        broker.set_session(&spec.group, spec.session.0)?;
    }
    if spec.seeds_offsets {
        topic.set_offsets(
            &spec.group,
            &Vec::from_iter(topic.start.iter()),
            Duration::from_secs(90),
        )?;
    }
    let driver = &*engine.drivers[case.client.name];
    let observer = || topic.observe(&spec.group, topic.partitions);
    let outputs = match spec.is_program() {
        true => Outputs::open(&Setting {
            programs: &engine.plan.programs,
            broker,
            topic: &spec.topic,
            group: &job.settings["group.id"],
            partitions: spec.workload.partitions,
            ids: spec.program.ids,
            store: engine.plan.programs.store.as_ref(),
            watches_rows: spec.claims.forbids_repeats(),
            watches_all_topics: false,
        })?,
        false => built_in_outputs(&job),
    };
    let mut runner = Runner::new(
        spec,
        job,
        driver,
        filled.produced.clone(),
        observer,
        outputs,
        guard,
    )?;
    runner.payload = engine.plan.payload.clone();
    runner.tls = broker.tls.clone();
    // A client may fail in any way once the broker has refused it the wrong kind of group.
    let ran = drive_workers(engine, case, &mut runner, topic, broadcast)
        .or_else(|error| runner.check_kind_of_group().and(Err(error)));
    if ran.is_err() {
        runner.note_missing_records();
    }
    let (history, scratch) = evidence.insert((runner.into_history(), scratch));
    ran?;
    history.notes.log_start = topic.log_start()?;
    // Transactions leave markers beyond the last record.
    if topic.is_lent && spec.input != Input::Transactions {
        let ends = topic.log_end(topic.partitions)?;
        let mut pairs = ends.iter().zip(&history.produced.partitions);
        ensure!(
            pairs.all(|(end, own)| end.offset <= own.end_offset()),
            "something else wrote to --topic during the trial. Use it for one run at a time"
        );
    }
    sink.map_or(Ok(()), |mut sink| sink.read(history, scratch))
}

fn drive_workers<'a>(
    engine: &'a Engine,
    case: Case,
    runner: &mut Runner<'a>,
    topic: &'a Topic,
    broadcast: Option<&Broadcast>,
) -> Result<()> {
    let (spec, settings) = (runner.spec, &engine.plan.cells[case.cell].settings);
    let records = || spec.records(&engine.plan.payload);
    let producer = broadcast
        .map(|_| Producer::for_pace(settings, topic, records()))
        .transpose()?;
    if let Some(rules) = spec.program.feed {
        runner.feed = Some(Feed::new(
            Producer::for_feed(settings, topic, records())?,
            rules,
            &runner.group,
            &runner.tripwire,
        ));
    }
    runner.start_group()?;
    match (&case.scenario.fault, broadcast.zip(producer)) {
        (Some(fault), _) => {
            fault::inject_all(runner, topic, fault)?;
            runner.await_replay()?;
        }
        (None, Some((broadcast, producer))) => broadcast.follow(case, runner, producer)?,
        (None, None) => {
            let gauge = Gauge::start();
            runner.await_last_record()?;
            runner.history.notes.load = gauge.stop();
        }
    }
    if spec.program.learns_habits && spec.program.effects.is_some() {
        runner.await_every_sample()?;
    }
    runner.stop_group()
}
