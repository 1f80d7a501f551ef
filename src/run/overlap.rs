//! Trials with faults mostly wait, so they run side by side. One that the others may have
//! disturbed is run again with fewer beside it, and in the end alone.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;

use super::engine::Engine;
use super::scheduler::{Queued, TrialScheduler};
use super::trial::TrialRun;
use crate::fault::Need;
use crate::history::{FaultHistory, History, WorkerHistory};
use crate::model::kinds::Cadence;
use crate::plan::{Case, schedule};
use crate::saved::trial::Status;
use commitbench_core::os::{interrupt, locked, machine};

/// The time between the starts of trials. Workers that all start at once slow each other down.
const STAGGER: Duration = Duration::from_millis(150);

impl TrialScheduler<'_> {
    pub(super) fn run_together(&self, cases: &[Case]) -> Result<()> {
        let mut overlap = self.first_overlap(cases);
        let mut queued = Vec::from_iter(cases.iter().copied().map(Queued::from));
        // The longest trials can do their waiting while the others start.
        queued.sort_by_key(|queued| Reverse(self.rough_length(queued.case)));
        while !queued.is_empty() {
            overlap = overlap.min(queued.len() as u32);
            queued = run_side_by_side(queued, overlap, |queued| self.run_one(queued, overlap))?;
            overlap = (overlap / 2).max(1);
        }
        Ok(())
    }

    /// Returns the trial if it must run again.
    fn run_one(&self, Queued { case, mut reruns }: Queued, overlap: u32) -> Result<Option<Queued>> {
        let mut played = self.attempt(case)?;
        if overlap > 1 && !self.accept(case, &mut played) {
            reruns.push(played.trial.worst_duplicates().unwrap_or(0));
            self.progress.rerunning(&case.name());
            return Ok(Some(Queued { case, reruns }));
        }
        (played.trial.overlap, played.trial.reruns) = (overlap, reruns);
        self.finish(case, played).map(|()| None)
    }

    /// Whether a trial that ran beside others is kept.
    fn accept(&self, case: Case, played: &mut TrialRun) -> bool {
        let plan = &self.engine.plan;
        if played.trial.status == Status::Inconclusive {
            return !played.history().is_some_and(deserves_a_rerun);
        }
        // A program may wait for its feed.
        let has_pauses = case.scenario.has(Need::UnevenRate)
            || played.trial.feed.is_some()
            || plan.effects(case).is_some();
        // Blocking commits of a fixed number of records leave the same duplicates at any rate.
        let counts_records = [Cadence::EachRecord, Cadence::EachBatch]
            .contains(&case.strategy.cadence)
            && !case.strategy.commits_async
            && plan.workload(case).commit_interval.is_none();
        // Aimed kills are in no mean, so they need not keep their rate.
        case.scenario.has(Need::Aim)
            || counts_records
            || self.baseline(case).accept(&mut played.trial, has_pauses)
    }

    /// Only good for putting trials in order.
    fn rough_length(&self, case: Case) -> Duration {
        let (plan, warm_up_figures) = (&self.engine.plan, self.baseline(case).warm_up_figures());
        let workload = &plan.cells[case.cell].workload;
        let rate = warm_up_figures
            .rate
            .unwrap_or(case.strategy.ceiling_rate(workload));
        let cycle = case.strategy.cycle(workload, rate);
        schedule::usual_time(case.scenario, &case.scenario.adapt(workload), cycle)
    }

    /// As many trials as would fill the machine if they never waited.
    fn first_overlap(&self, cases: &[Case]) -> u32 {
        let cores =
            |&case: &Case| f64::from(self.workers_in(case)) * self.baseline(case).cores_per_worker;
        let by_cores =
            (machine::cores() * cases.len()) as f64 / cases.iter().map(cores).sum::<f64>();
        self.most_at_once(cases).min(by_cores as u32).max(1)
    }

    /// By `--jobs`, by the number of workers, and by their memory.
    pub(super) fn most_at_once(&self, cases: &[Case]) -> u32 {
        let Engine {
            plan, most_workers, ..
        } = self.engine;
        let room = |&case: &Case| {
            let most = plan.most_workers_at_once(case).min(*most_workers);
            f64::from(self.workers_in(case))
                / machine::room_for(self.baseline(case).memory).min(most.into()) as f64
        };
        let trials = cases.len() as f64 / cases.iter().map(room).sum::<f64>();
        ((trials + 1e-6) as u32)
            .min(cases.len() as u32)
            .min(plan.jobs.unwrap_or(u32::MAX))
    }

    fn workers_in(&self, case: Case) -> u32 {
        case.scenario
            .peak_consumers(&self.engine.plan.cells[case.cell].workload)
    }
}

/// Gives `lanes` trials at a time to `run`, and returns those that it hands back.
pub(super) fn run_side_by_side(
    queued: Vec<Queued>,
    lanes: u32,

    run: impl Fn(Queued) -> Result<Option<Queued>> + Sync,
) -> Result<Vec<Queued>> {
    let queue = &Mutex::new(VecDeque::from(queued));
    let lane = |index: u32| {
        // A lane stops waiting for its start once the others have emptied the queue.
        interrupt::retry(STAGGER * index, || {
            Ok(locked(queue).is_empty().then_some(()))
        })?;
        let trials = std::iter::from_fn(|| locked(queue).pop_front());
        let again: Result<Vec<Queued>> = trials
            .filter_map(|queued| run(queued).transpose())
            .collect();
        again.inspect_err(|_| locked(queue).clear())
    };
    std::thread::scope(|scope| {
        let lanes = Vec::from_iter((0..lanes).map(|index| scope.spawn(move || lane(index))));
        let mut again = Vec::new();
        for lane in lanes {
            again.extend(
                lane.join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            );
        }
        Ok(again)
    })
}

/// Whether an inconclusive trial may be replaced: other trials may be why it broke off, and
/// replacing it would hide no sign of a loss.
fn deserves_a_rerun(history: &History) -> bool {
    let exited_before_work =
        |worker: &WorkerHistory| worker.ended_unasked && worker.handled().next().is_none();
    // Its warm-up got this far with the machine to itself.
    let failed_before_any_fault = !history.faults.iter().any(FaultHistory::has_begun);
    // Copies of a service may starve each other, or meet at a lock in their database.
    let may_have_collided = (history.spec.program.effects.as_ref()).is_some_and(|effects| {
        failed_before_any_fault
            || effects.is_shared()
            || history.workers.iter().any(exited_before_work)
    });
    history.notes.failure.is_some()
        && !history.has_sign_of_loss()
        && (may_have_collided || history.ran_out_of_records())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::spec::TrialSpec;

    /// Of a service whose one worker exited before it had handled a record.
    fn is_rerun(effects: &str, faults: Value, notes: Value) -> bool {
        is_rerun_of(json!({"ended_unasked": true}), effects, faults, notes)
    }

    fn is_rerun_of(worker: Value, effects: &str, faults: Value, notes: Value) -> bool {
        let mut spec = TrialSpec::example();
        spec.program.effects = effects.parse().ok();
        let history = json!({
            "spec": spec, "produced": {"partitions": []}, "workers": [worker],
            "faults": faults, "offsets": [], "notes": notes,
        });
        deserves_a_rerun(&serde_json::from_value(history).unwrap())
    }

    #[test]
    fn a_silent_service_is_run_again_unless_a_fault_may_be_the_cause() {
        let is_rerun = |fault| {
            is_rerun_of(
                json!({}),
                "http",
                json!([fault]),
                json!({"failure": "stalled"}),
            )
        };
        assert!(is_rerun(json!({"armed_at": 5})));
        assert!(!is_rerun(json!({"armed_at": 5, "at": 9})));
    }

    #[test]
    fn a_collision_is_run_again_unless_that_would_hide_a_loss() {
        let kill = json!([{"trigger": {"loss-window": {}}, "outcome": {"fired": "SIGKILL"}}]);
        let failed = json!({"failure": "stalled"});
        let missing = json!({"failure": "stalled", "has_missing_records": true});
        for effects in ["http", "sql:SELECT id FROM orders"] {
            assert!(is_rerun(effects, json!([]), failed.clone()));
            assert!(!is_rerun(effects, kill.clone(), failed.clone()));
            assert!(!is_rerun(effects, json!([]), missing.clone()));
            // It ran to its end, so only its own records made it inconclusive.
            assert!(!is_rerun(effects, json!([]), json!({})));
        }
    }
}
