//! Trials without faults, which give rates and latencies. They mostly sleep, so they run side by
//! side wherever that does not move their figures. One that it may have moved is run again alone.

use std::collections::VecDeque;
use std::sync::Mutex;

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::broadcast::Broadcast;
use super::overlap::run_side_by_side;
use super::scheduler::{Queued, TrialScheduler};
use super::trial::{self, TrialRun};
use crate::model::kinds::Input;
use crate::plan::{Case, compatibility, paced};
use crate::saved::trial::Status;
use crate::stats::mean;
use commitbench_core::os::locked;

/// A trial that is disturbed while it runs alone gets this many more attempts.
const MOST_RERUNS: usize = 2;
/// The share of the machine that trials on a backlog are planned to use.
const PLANNED_BUSY: f64 = 0.5;
/// A busier machine lengthens commits, and so slows a strategy that spends more of its time in them.
const MOST_BLOCKED: f64 = 0.25;
/// With more than this, threads wait for a core. A rehearsal must stay further below it, since a long trial is costly to run again.
const MOST_BUSY: f64 = 0.9;
const MOST_BUSY_IN_REHEARSAL: f64 = 0.85;

impl TrialScheduler<'_> {
    /// The paced trials come last, since their length depends on the rates. In the user's topic
    /// their records would also bury the backlog.
    pub(super) fn run_timed(&mut self, mut cases: Vec<Case>) -> Result<()> {
        let mut random = ChaCha8Rng::seed_from_u64(self.engine.plan.seed);
        let is_paced = |case: &Case| case.scenario.input == Input::Paced;
        // Each round holds every strategy once, in a new order, so drift falls on all alike.
        let round = |case: &Case| (is_paced(case), case.run);
        cases.sort_by_key(round);
        cases
            .chunk_by_mut(|a, b| round(a) == round(b))
            .for_each(|round| round.shuffle(&mut random));
        for cases in cases.chunk_by(|a, b| is_paced(a) == is_paced(b)) {
            let (mut together, alone): (Vec<Case>, Vec<Case>) = cases
                .iter()
                .partition(|&&case| self.may_run_in_parallel(case));
            let mut alone = Vec::from_iter(alone.into_iter().map(Queued::from));
            // Paced trials share their input, which differs from round to round.
            let set = |case: &Case| {
                (
                    case.cell,
                    is_paced(case).then_some((case.scenario.name, case.run)),
                )
            };
            together.sort_by_key(set);
            for cases in together.chunk_by(|a, b| set(a) == set(b)) {
                alone.extend(match is_paced(&cases[0]) {
                    true => self.run_paced_together(cases)?,
                    false => self.run_together_on_a_backlog(cases)?,
                });
            }
            alone.sort_by_key(|queued| queued.case.run);
            self.run_alone(alone.into())?;
        }
        Ok(())
    }

    fn may_run_in_parallel(&self, case: Case) -> bool {
        let (plan, warm_up_figures) = (&self.engine.plan, self.baseline(case).warm_up_figures());
        plan.may_be_timed_in_parallel(case)
            && compatibility::refusal(plan, case).is_none()
            && warm_up_figures.rate.is_some()
            && match case.scenario.input {
                Input::Paced => paced::tolerates_other_trials(plan, case, warm_up_figures),
                _ => warm_up_figures.blocked_share <= MOST_BLOCKED,
            }
    }

    /// Runs as many at once as their warm-ups left room for. Returns the trials that must run alone.
    fn run_together_on_a_backlog(&mut self, cases: &[Case]) -> Result<Vec<Queued>> {
        let shares = Vec::from_iter(cases.iter().map(|&case| self.baseline(case).machine_share));
        let lanes = self
            .most_at_once(cases)
            .min((PLANNED_BUSY / mean(&shares)) as u32);
        let (queued, kept) = (
            Vec::from_iter(cases.iter().copied().map(Queued::from)),
            Mutex::new(Vec::new()),
        );
        if lanes <= 1 {
            return Ok(queued);
        }
        let again = run_side_by_side(queued, lanes, |Queued { case, .. }| {
            let played = self.attempt(case)?;
            let trial = played.trial.clone();
            let again = self.keep_if_undisturbed(case, played, lanes)?;
            locked(&kept).extend(again.is_none().then_some((case, trial)));
            Ok(again)
        })?;
        for (case, trial) in locked(&kept).iter() {
            self.update_baseline(*case, trial);
        }
        Ok(again)
    }

    /// A short rehearsal shows whether the machine has room for all of them. If not, each half is tried.
    fn run_paced_together(&self, cases: &[Case]) -> Result<Vec<Queued>> {
        if let [case] = cases {
            return Ok(vec![Queued::from(*case)]);
        }
        let lanes = cases.len() as u32;
        let rehearsal = Vec::from_iter(cases.iter().map(|&case| Case {
            is_warm_up: true,
            ..case
        }));
        let leaves_room = |case, played: TrialRun| {
            let is_crowded = played.machine_share() > MOST_BUSY_IN_REHEARSAL;
            locked(&self.unsaved).add_warm_up(played);
            Ok(is_crowded.then(|| Queued::from(case)))
        };
        if self.most_at_once(cases) == lanes && self.broadcast(&rehearsal, leaves_room)?.is_empty()
        {
            return self.broadcast(cases, |case, played| {
                self.keep_if_undisturbed(case, played, lanes)
            });
        }
        let (first, second) = cases.split_at(cases.len() / 2);
        let mut alone = self.run_paced_together(first)?;
        alone.extend(self.run_paced_together(second)?);
        Ok(alone)
    }

    /// Runs the trials on one input, which is as long as any of them needs.
    fn broadcast(
        &self,
        cases: &[Case],
        finish: impl Fn(Case, TrialRun) -> Result<Option<Queued>> + Sync,
    ) -> Result<Vec<Queued>> {
        let (engine, warm_up_figures) = (self.engine, |case| self.baseline(case).warm_up_figures());
        let plans = cases
            .iter()
            .map(|&case| engine.topic_plan(case, warm_up_figures(case)));
        let longest = plans
            .max_by_key(|plan| plan.shape.records)
            .context("no trial to run")?;
        let input = Broadcast::new(engine, cases, &longest)?.context("the trials are not paced")?;
        let seconds = cases.iter().map(|&case| self.expected_seconds(case)).sum();
        self.progress
            .running(&format!("{} paced trials together", cases.len()), seconds);
        let queued = cases.iter().copied().map(Queued::from).collect();
        run_side_by_side(queued, cases.len() as u32, |Queued { case, .. }| {
            let played =
                trial::play_beside_others(engine, case, warm_up_figures(case), Some(&input));
            input.stop_waiting_for(case);
            finish(case, played?)
        })
    }

    /// Returns the trial if it must run again.
    fn keep_if_undisturbed(
        &self,
        case: Case,
        mut played: TrialRun,
        lanes: u32,
    ) -> Result<Option<Queued>> {
        if self.was_undisturbed(case, &played) {
            played.trial.overlap = lanes;
            return self.finish(case, played).map(|()| None);
        }
        let reruns = vec![played.trial.worst_duplicates().unwrap_or(0)];
        locked(&self.unsaved).add_warm_up(played);
        self.progress.rerunning(&case.name());
        Ok(Some(Queued { case, reruns }))
    }

    fn was_undisturbed(&self, case: Case, played: &TrialRun) -> bool {
        let trial = &played.trial;
        tracing::info!(
            "{}: the machine was {:.0}% busy",
            case.name(),
            100.0 * played.machine_share()
        );
        trial.status == Status::Ok
            && trial.disturbed_by.is_none()
            && played.machine_share() <= MOST_BUSY
            && (case.scenario.input == Input::Paced || self.baseline(case).has_same_rate(trial))
    }

    fn run_alone(&mut self, mut queue: VecDeque<Queued>) -> Result<()> {
        // A machine that is never calm must not make the run endless.
        let mut reruns_left = MOST_RERUNS + queue.len() / 2;
        while let Some(Queued { case, mut reruns }) = queue.pop_front() {
            let mut played = self.attempt(case)?;
            let trial = &mut played.trial;
            if trial.disturbed_by.is_some()
                && !trial.shows_harm()
                && reruns.len() < MOST_RERUNS
                && reruns_left > 0
            {
                reruns_left -= 1;
                reruns.push(trial.worst_duplicates().unwrap_or(0));
                queue.push_back(Queued { case, reruns });
                self.progress.rerunning(&case.name());
            } else {
                trial.reruns = reruns;
                self.update_baseline(case, trial);
                self.finish(case, played)?;
            }
        }
        Ok(())
    }
}
