//! The order of a run's trials: warm-ups, then the timed trials, then those with faults.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;

use super::baseline::Baseline;
use super::engine::Engine;
use super::evidence::Evidence;
use super::progress::Progress;
use super::trial::{self, TrialRun};
use super::unsaved::UnsavedHarm;
use crate::fault::Need;
use crate::plan::estimate::{self, Delays};
use crate::plan::{Case, compatibility};
use crate::saved::trial::{Status, Trial};
use commitbench_core::os::locked;

/// Is given each trial as it ends.
type Save<'a> = &'a (dyn Fn(Trial) -> Result<()> + Sync);

pub struct TrialScheduler<'a> {
    pub unsaved: Mutex<UnsavedHarm>,
    pub(super) engine: &'a Engine,
    pub(super) progress: &'a Progress,
    pub(super) evidence: Mutex<Evidence>,
    /// By the [`Case::design`] of a warm-up.
    pub(super) baselines: HashMap<(usize, &'static str, &'static str), Baseline>,
    save: Save<'a>,
}

/// A trial in a queue.
pub(super) struct Queued {
    pub case: Case,
    /// The worst duplicates of each earlier attempt.
    pub reruns: Vec<u64>,
}

impl From<Case> for Queued {
    fn from(case: Case) -> Self {
        let reruns = Vec::new();
        Self { case, reruns }
    }
}

impl<'a> TrialScheduler<'a> {
    /// Histories go into `folder`.
    pub fn new(engine: &'a Engine, folder: &Path, progress: &'a Progress, save: Save<'a>) -> Self {
        Self {
            unsaved: Mutex::default(),
            engine,
            progress,
            evidence: Mutex::new(Evidence::new(folder)),
            baselines: HashMap::new(),
            save,
        }
    }

    pub fn run(&mut self, cases: &[Case]) -> Result<()> {
        let is_timed = |case: &Case| case.scenario.fault.is_none();
        let (timed, faulty): (Vec<Case>, Vec<Case>) = cases.iter().copied().partition(is_timed);
        for &case in timed.iter().chain(&faulty) {
            self.warm_up(case)?;
        }
        self.run_timed(timed)?;
        self.run_faulty(faulty)
    }

    /// The warm-ups and the trials of `--tune` whose harm no saved trial has shown.
    pub fn take_unsaved_harm(&self) -> Vec<Trial> {
        let with_history = |mut played: TrialRun| {
            locked(&self.evidence).keep(&mut played);
            self.engine.plan.with_copies(played.trial)
        };
        locked(&self.unsaved)
            .drain()
            .flat_map(with_history)
            .collect()
    }

    fn run_faulty(&self, cases: Vec<Case>) -> Result<()> {
        let (alone, mut together): (Vec<Case>, Vec<Case>) =
            cases.into_iter().partition(|&case| self.runs_alone(case));
        // Under KIP-848 the embedded broker has one session for all the groups that form at a time.
        let batch = |case: &Case| (case.cell, case.scenario.has(Need::FullSession));
        together.sort_by_key(batch);
        for cases in together.chunk_by(|a, b| batch(a) == batch(b)) {
            self.run_together(cases)?;
        }
        for case in alone {
            self.finish(case, self.attempt(case)?)?;
        }
        Ok(())
    }

    fn runs_alone(&self, case: Case) -> bool {
        let (Engine { plan, broker, .. }, baseline) = (self.engine, self.baseline(case));
        // Without a rate to compare with, a disturbance by other trials would go unnoticed.
        baseline.warm_up_figures().rate.is_none()
            || baseline.failed_warm_up.is_some()
            || plan.must_run_alone(case)
            || compatibility::refusal(plan, case).is_some()
            || case.scenario.has(Need::WholeCluster) && broker.can_fail_over()
    }

    pub(super) fn expected_seconds(&self, case: Case) -> f64 {
        let Engine { plan, broker, .. } = self.engine;
        estimate::added_seconds(plan, case, &Delays::of(plan, broker))
    }

    pub(super) fn baseline(&self, case: Case) -> &Baseline {
        static UNKNOWN: Baseline = Baseline::UNKNOWN;
        let design = self.engine.plan.warm_up_for(case).design();
        self.baselines.get(&design).unwrap_or(&UNKNOWN)
    }

    pub(super) fn update_baseline(&mut self, case: Case, trial: &Trial) {
        let case = self.engine.with_group_kind(case);
        let warm_up = self.engine.plan.warm_up_for(case);
        let workload = self.engine.plan.workload(warm_up);
        let baseline = self.baselines.entry(warm_up.design());
        let baseline = baseline.or_insert(Baseline::UNKNOWN);
        baseline.learn(
            trial,
            workload.working_consumers(),
            case.client.can.warms_up,
        );
    }

    pub(super) fn attempt(&self, case: Case) -> Result<TrialRun> {
        if let Some(warm_up) = &self.baseline(case).failed_warm_up {
            let mut played =
                TrialRun::without_running(case, Status::Inconclusive, warm_up.reason.clone());
            played.trial.history = warm_up.history.clone();
            return Ok(played);
        }
        self.progress
            .running(&case.name(), self.expected_seconds(case));
        trial::play(self.engine, case, self.baseline(case).warm_up_figures())
    }

    pub(super) fn finish(&self, case: Case, mut played: TrialRun) -> Result<()> {
        locked(&self.evidence).keep(&mut played);
        let outcome = played.trial.reason.as_deref().unwrap_or("ok");
        self.progress
            .finished(&case.name(), outcome, self.expected_seconds(case));
        for trial in self.engine.plan.with_copies(played.trial) {
            locked(&self.unsaved).compare_with_saved(&trial);
            (self.save)(trial)?;
        }
        Ok(())
    }
}
