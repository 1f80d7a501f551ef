//! A deploy: the worker finishes its record, ends its batch and closes.

use super::definition::*;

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
    summary: "Restart each consumer in turn (at least two)",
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
    for worker in workers {
        restart(runner, worker)?;
        runner.release_fault_call();
        runner.wait_or_exact_fault("the group to settle", |group| group.is_settled())?;
    }
    fired("SIGTERM")
}
