//! One trial: its spec is resolved, run into a history, and analysed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::broadcast::Broadcast;
use super::engine::{Engine, Filled};
use super::load_monitor::LoadMonitor;
use super::sink::TrialSink;
use crate::analyse::analyse;
use crate::fault::{self, Need};
use crate::history::History;
use crate::model::job::Job;
use crate::model::kinds::Input;
use crate::model::spec::TrialSpec;
use crate::plan::spec::{self, Prepared};
use crate::plan::{Case, WarmUpFigures, compatibility};
use crate::runner::{Feed, Runner, built_in_outputs};
use crate::saved::trial::{Status, Trial};
use commitbench_core::error::{BadInput, Interrupted, NoShareGroups};
use commitbench_core::os::locked;
use commitbench_core::os::scratch::Scratch;
use commitbench_core::secret::mask;
use commitbench_kafka::broker::Topic;
use commitbench_kafka::broker::timing::GroupProtocol;
use commitbench_kafka::client::settings::properties;
use commitbench_kafka::producer::Producer;
use commitbench_service::effects::{IdsTaken, Outputs, Setting};
use commitbench_service::view::{Resubscribed, View};

pub struct TrialRun {
    pub trial: Trial,
    /// The history, and the folder that holds its ledgers and its workers' output.
    pub evidence: Option<(History, Scratch)>,
}

impl TrialRun {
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
pub fn play(engine: &Engine, case: Case, warm_up_figures: WarmUpFigures) -> Result<TrialRun> {
    play_beside_others(engine, case, warm_up_figures, None)
}

/// `shared` is the input of paced trials that run together.
pub(super) fn play_beside_others(
    engine: &Engine,
    case: Case,
    warm_up_figures: WarmUpFigures,
    shared: Option<&Broadcast>,
) -> Result<TrialRun> {
    let _span = tracing::info_span!("trial", case = %case.name(), run = case.run).entered();
    let mut draws = 1..IdsTaken::MOST_DRAWS;
    // The engine remembers what an attempt found out about the program, so this loop ends.
    loop {
        match attempt(
            engine,
            engine.with_group_kind(case),
            warm_up_figures,
            shared,
        ) {
            Err(error) if error.is::<Resubscribed>() => {
                let Resubscribed(found) = error.downcast()?;
                locked(&engine.subscriptions).insert(case.strategy.name, found);
            }
            Err(error) if error.is::<IdsTaken>() && draws.next().is_some() => {}
            Err(error) if error.is::<NoShareGroups>() => {
                return Ok(TrialRun::without_running(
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
    warm_up_figures: WarmUpFigures,
    shared: Option<&Broadcast>,
) -> Result<TrialRun> {
    if let Some(reason) = compatibility::refusal(&engine.plan, case) {
        return Ok(TrialRun::without_running(
            case,
            Status::Unsupported,
            Some(reason),
        ));
    }
    let mut topic_plan = engine.topic_plan(case, warm_up_figures);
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
    let prepared = Prepared {
        topic: &filled.topic.name,
        group: engine.broker.new_group(),
        ids: filled.ids,
        produced: &filled.produced,
        sessions: engine.broker.sessions,
        share_rules: engine.broker.info.share_rules(),
    };
    let spec = spec::resolve(&engine.plan, case, warm_up_figures, &topic_plan, prepared)?;
    let mut played = TrialRun::without_running(case, Status::Inconclusive, None);
    let recorded = record_history(
        engine,
        case,
        &spec,
        (&filled, broadcast),
        &mut played.evidence,
    );
    engine.plan.programs.unnamed.check(true)?;
    if let Err(error) = recorded {
        let reason = Some(failure_reason(engine, case, error)?);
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
fn failure_reason(engine: &Engine, case: Case, error: anyhow::Error) -> Result<String> {
    let broker = &engine.broker;
    if error.is::<Interrupted>()
        || error.is::<BadInput>()
        || error.is::<NoShareGroups>()
        || error.is::<Resubscribed>()
        || error.is::<IdsTaken>()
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
    let view = (engine.plan.program(case))
        .map(|programs| View::new(programs, &engine.subscription_of(case), topic, &spec.group));
    let outputs = match &view {
        Some(view) => Outputs::open(&Setting {
            programs: &engine.plan.programs,
            broker,
            view,
            folder: scratch.path(),
            ids: spec.program.ids,
            store: engine.plan.programs.store.as_ref(),
            watches_rows: spec.claims.forbids_duplicates(),
            watches_all_topics: false,
        })?,
        None => built_in_outputs(&job),
    };
    let mut runner = Runner::new(
        spec,
        job,
        driver,
        filled.produced.clone(),
        observer,
        outputs,
        view,
    )?;
    runner.payload = engine.plan.payload.clone();
    runner.tls = broker.tls.clone();
    // A program may fail in any way while its topic is empty, or its group of the wrong kind.
    let ran =
        drive_workers(engine, case, &mut runner, topic, broadcast).or_else(|error| match error
            .is::<Interrupted>(
        ) {
            true => Err(error),
            false => runner.check_subscription(true).and(Err(error)),
        });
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
            &runner.commit_check,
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
            let load_monitor = LoadMonitor::start();
            runner.await_last_record()?;
            runner.history.notes.load = load_monitor.stop();
        }
    }
    if spec.program.learns_habits && spec.program.effects.is_some() {
        runner.await_every_sample()?;
    }
    runner.stop_group()
}
