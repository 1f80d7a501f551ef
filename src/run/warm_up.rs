//! The short trial that comes before a strategy's others. It gives the rate that times their
//! faults, and a program's profile.

use anyhow::Result;

use super::scheduler::TrialScheduler;
use super::trial::TrialRun;
use crate::analyse::habits;
use crate::plan::{Case, compatibility};
use crate::saved::trial::Status;
use commitbench_core::os::locked;

impl TrialScheduler<'_> {
    /// Does nothing if the strategy has had its warm-up, or if `case` needs none.
    pub(super) fn warm_up(&mut self, case: Case) -> Result<()> {
        let plan = &self.engine.plan;
        let is_exact = case.scenario.fault.is_some() && !plan.workload(case).fault_at.is_empty();
        if is_exact
            || compatibility::refusal(plan, case).is_some()
            || self
                .baselines
                .contains_key(&plan.warm_up_for(case).design())
        {
            return Ok(());
        }
        let case = plan.warm_up_for(case);
        let mut played = self.attempt(case)?;

        let was_miscounted = self.learn_habits(case, &played);
        if was_miscounted || played.trial.disturbed_by.is_some() && plan.effects(case).is_none() {
            if !was_miscounted {
                locked(&self.unsaved).add_warm_up(played);
            }
            played = self.attempt(case)?;
            self.learn_habits(case, &played);
        }
        self.progress.advance(self.expected_seconds(case));
        self.update_baseline(case, &played.trial);

        let Some(baseline) = self.baselines.get_mut(&case.design()) else {
            return Ok(());
        };
        baseline.machine_share = played.machine_share();
        let workers = played
            .history()
            .into_iter()
            .flat_map(|history| &history.workers);
        baseline.memory = workers
            .filter_map(|worker| worker.peak_memory_bytes)
            .max()
            .unwrap_or(0);
        if case.is_program() && played.trial.status == Status::Inconclusive {
            locked(&self.evidence).keep(&mut played);
            baseline.failed_warm_up = Some(played.trial);
        } else {
            locked(&self.unsaved).add_warm_up(played);
        }
        Ok(())
    }

    /// Says whether the attempt was miscounted, because the program turns out to filter records or
    /// to give some of them several effects.
    fn learn_habits(&self, case: Case, played: &TrialRun) -> bool {
        let Some(history) = played.history().filter(|history| {
            history.spec.program.learns_habits && history.notes.failure.is_none()
        }) else {
            return false;
        };
        let habits = habits::learn(history, self.engine.plan.payload.samples());
        let was_miscounted = habits.yields != history.spec.program.habits.yields;
        locked(&self.engine.habits).insert(case.strategy.name, habits);
        was_miscounted
    }
}
