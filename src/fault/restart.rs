//! A deploy: the worker finishes its record, ends its batch and closes.

use std::f64::consts::GOLDEN_RATIO;

use super::definition::*;
use crate::model::spec::Trigger;
use crate::runner::GroupState;
use commitbench_core::chance::chance;

pub static RESTART: Scenario = Scenario {
    name: "restart",
    summary: "SIGTERM a consumer, then start it again",
    in_default_run: true,
    fault: Fault::new("restart", |runner, _, worker| {
        restart(runner, worker).and(fired("SIGTERM"))
    }),
    needs: &[Need::Restarts],
    ..Scenario::BASE
};

/// One fault is the whole roll.
pub static ROLLING_RESTART: Scenario = Scenario {
    name: "rolling-restart",
    summary: "Restart each consumer in turn, as in a deploy",
    fault: Fault::new("rolling restart", roll),
    needs: &[Need::TwoConsumers, Need::Restarts],
    ..Scenario::BASE
};

pub fn restart(runner: &mut Runner, worker: WorkerId) -> Result<()> {
    runner.stop(&[worker])?;
    runner.replace(worker)
}

fn roll(runner: &mut Runner, _: &Topic, first: WorkerId) -> Result<Outcome> {
    let mut workers = runner.group.workers();
    workers.sort_by_key(|&worker| worker != first);
    for (step, worker) in workers.into_iter().enumerate() {
        if step > 0 {
            work_between_steps(runner, step)?;
        }
        restart(runner, worker)?;
        runner.release_fault_call();
        runner.wait_or_exact_fault("the group to settle", |group| group.is_settled())?;
    }
    fired("SIGTERM")
}

/// A real deploy waits for each new consumer to be ready, so each rebalance finds the others anywhere
/// in their commit cycles. That does not matter to a strategy that commits on the client's timer.
fn work_between_steps(runner: &mut Runner, step: usize) -> Result<()> {
    if let Some(&Trigger::Phase { cycle, .. }) = runner.spec.triggers.first()
        && runner.spec.cadence.is_by_hand()
    {
        runner.wait("the group to go back to work", GroupState::has_recovered)?;
        // Steps of the golden ratio spread any number of points evenly.
        let first = chance(runner.spec.seed, runner.history.faults.len() as u64);
        let phase = (first + step as f64 * GOLDEN_RATIO).fract();
        runner.wait_at_most(
            cycle.0.mul_f64(1.0 + phase),
            "a commit cycle to pass",
            has_run_out,
        )?;
    }
    Ok(())
}
