//! Triggers on the wire: the two worst instants for a crash.

use std::time::Duration;

use super::definition::*;
use super::stall;
use crate::model::program::Reach;
use crate::runner::SIGNAL_TIME;
use commitbench_core::os::clock;

/// How long commits are checked before a record is stalled.
pub const WINDOW_SEARCH: Duration = Duration::from_secs(2);

/// If a commit passes a record that is not done, the tripwire kills the worker and notes a fault of its own.
pub fn at_loss_window(runner: &mut Runner, worker: WorkerId, stall: Duration) -> Result<Due> {
    // The second half of a fixed backlog is left for the peak.
    let is_half_done = |runner: &Runner| {
        let done = runner.group.progress();
        runner.spec.workload.num_records.is_some() && 2 * done > runner.group.produced.records()
    };
    let can_be_stalled = runner.spec.program.reach >= Reach::Stall;
    let (search, stall) = match (can_be_stalled, runner.spec.workload.flush_time) {
        (true, None) => (WINDOW_SEARCH, stall),
        // A stalled flush holds a full buffer, and so shows the largest loss.
        (true, Some(_)) => (Duration::ZERO, stall),
        (false, _) => (WINDOW_SEARCH.max(stall), Duration::ZERO),
    };
    runner.arm_tripwire();
    runner.wait_at_most(search, "a commit to pass a record", |runner| {
        runner.has_ended(worker) || is_half_done(runner) || has_run_out(runner)
    })?;
    runner.disarm_tripwire();
    if runner.tripwire.kills == 0 && !runner.has_ended(worker) && !stall.is_zero() {
        stall::begin(runner, worker)?;
        runner.arm_tripwire();
        stall::hold(runner, worker, stall)?;
        runner.disarm_tripwire();
    }
    Ok(Due::Never(Outcome::NoWindow))
}

/// The commit that would end the cycle is withheld, so the worker dies as if just before sending it.
pub fn at_peak(runner: &mut Runner, worker: WorkerId, cycle: Duration) -> Result<Due> {
    let limit = commit_timeout(runner).max(2 * cycle + WINDOW_SEARCH);
    // The cycle that held the stall was not a whole one.
    let answers = |runner: &Runner| runner.group.members[worker].answers.count;
    let before = answers(runner);
    runner.wait_at_most(limit, "a commit cycle to start", |runner| {
        answers(runner) > before || has_run_out(runner)
    })?;
    runner.stop_at_commit(worker)?;
    runner.wait_at_most(limit, "a commit to aim at", |runner| {
        !runner.link(worker).is_ok_and(|link| link.awaits_commit()) || has_run_out(runner)
    })?;
    if runner.link(worker)?.stop_at_commit(None) {
        return Ok(Due::Never(Outcome::NotReached));
    }
    std::thread::sleep(SIGNAL_TIME);
    runner.observe()?;
    Ok(Due::At(clock::now(), worker))
}
