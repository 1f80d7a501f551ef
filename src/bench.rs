//! Single trials, for `cargo bench` to time.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::cli::flags::Given;
use crate::cli::resolve;
use crate::plan::{Case, WarmUpFigures, settings};
use crate::run::engine::Engine;
use crate::run::progress::Progress;
use crate::run::scheduler::TrialScheduler;
use crate::run::trial;
use crate::saved::trial::{Status, Trial};
use crate::strategy::Definition;
use commitbench_core::os::{keeper, locked};

/// A broker and a backlog, on which strategies run one `steady` trial at a time.
pub struct Bench(Engine);

/// One trial's timings. Filling the topic and joining the group are outside them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// Distinct records handled.
    pub records: u64,
    /// From the first record until the last is handled and outstanding commits are answered.
    pub elapsed: Duration,
    /// In the steady state, where the trial was long enough to have one.
    pub records_per_second: f64,
    /// The mean time from a commit's request to its answer, where the worker can see it.
    pub commit_round_trip: Option<Duration>,
}

impl Bench {
    /// `program` is the `commitbench` binary, and `flags` are those of `commitbench run`.
    pub fn start(program: &Path, flags: &[String]) -> Result<Self> {
        keeper::use_binary(program);
        let given = Given::from_words(&[&["--scenario=steady".to_owned()], flags].concat())?;
        let plan = resolve::resolve(&given)?.plan;
        Engine::start(plan, program).map(Self)
    }

    /// Names the broker, as reports do.
    pub fn broker(&self) -> String {
        self.0.broker.info.label()
    }

    /// The strategies that the flags selected.
    pub fn strategies(&self) -> Vec<&'static str> {
        self.0
            .plan
            .strategies
            .iter()
            .map(|strategy| strategy.name)
            .collect()
    }

    /// Fills the topic if that is still to do. Gives its name, and the settings with which
    /// workers read it, secrets included.
    pub fn backlog(&self) -> Result<(String, BTreeMap<String, String>)> {
        let (engine, case) = (&self.0, self.case(self.0.plan.strategies[0]));
        let topic_plan = engine.topic_plan(case, WarmUpFigures::default());
        let settings = settings::shared(
            &engine.plan,
            case,
            engine.broker.sessions,
            topic_plan.shape.chunk,
        );
        Ok((
            engine.input(case, &topic_plan)?.topic.name.clone(),
            settings,
        ))
    }

    fn case(&self, strategy: &'static Definition) -> Case {
        let mut contenders = self.0.plan.contenders();
        let client = contenders
            .find(|(known, _)| known.name == strategy.name)
            .map_or(self.0.plan.clients[0], |(_, client)| client);
        Case::steady(0, strategy, client)
    }

    /// Runs the strategy's trials of the fault scenarios that the flags selected, and gives the
    /// duplicates of each fault.
    pub fn duplicates(&self, strategy: &str) -> Result<Vec<u64>> {
        let is_wanted =
            |case: &Case| case.strategy.name == strategy && case.scenario.fault.is_some();
        let (cases, found) = (
            Vec::from_iter(self.0.plan.cases().filter(is_wanted)),
            Mutex::new(Vec::new()),
        );
        let save = |trial: Trial| {
            ensure!(
                trial.status == Status::Ok,
                "{strategy}: {}",
                trial.reason.unwrap_or_default()
            );
            locked(&found).extend(trial.faults.iter().map(|fault| fault.repeated_calls()));
            Ok(())
        };
        TrialScheduler::new(
            &self.0,
            self.0.scratch.path(),
            &Progress::start("starting"),
            &save,
        )
        .run(&cases)?;
        Ok(found.into_inner()?)
    }

    /// Runs one trial in a fresh consumer group.
    pub fn measure(&self, strategy: &str) -> Result<Measurement> {
        let plan = &self.0.plan;
        let strategy = plan
            .strategies
            .iter()
            .find(|known| known.name == strategy)
            .context("the flags did not select that strategy")?;
        let trial = trial::play(&self.0, self.case(strategy), WarmUpFigures::default())?.trial;
        let (Some(handled), Some(duplicates), Some(elapsed)) =
            (trial.handled, trial.duplicates, trial.elapsed_seconds)
        else {
            bail!(
                "{}: {}",
                strategy.name,
                trial.reason.unwrap_or_else(|| trial.findings.join(" "))
            );
        };
        Ok(Measurement {
            records: handled - duplicates,
            elapsed: Duration::from_secs_f64(elapsed),
            records_per_second: trial
                .records_per_second
                .unwrap_or((handled - duplicates) as f64 / elapsed),
            commit_round_trip: trial
                .latency_ns
                .commit
                .map(|commit| Duration::from_secs_f64(commit.mean / 1e9)),
        })
    }
}
