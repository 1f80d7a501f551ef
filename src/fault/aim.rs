//! Triggers on the wire: the two worst instants for a crash.

use std::time::Duration;

use anyhow::ensure;

use super::definition::*;
use crate::model::program::Reach;
use crate::runner::SIGNAL_TIME;
use commitbench_core::os::clock;
use commitbench_core::time::nanos;

/// How long commits are checked before a record is stalled.
pub const WINDOW_SEARCH: Duration = Duration::from_secs(2);
/// How long a stall looks for an instant at which a later record has overtaken an earlier one.
const GAP_SEARCH: Duration = Duration::from_secs(2);
/// The longest that it takes to find an effect which was made just before a stall.
const FINDING_TIME: Duration = Duration::from_secs(3);

/// If a commit covers a record that is not done, the commit check kills the worker and notes a fault of its own.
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
    runner.start_commit_check();
    runner.wait_at_most(search, "a commit to pass a record", |runner| {
        runner.has_ended(worker) || is_half_done(runner) || has_run_out(runner)
    })?;
    runner.stop_commit_check();
    if runner.commit_check.kills == 0 && !runner.has_ended(worker) && !stall.is_zero() {
        begin_stall(runner, worker)?;
        runner.start_commit_check();
        hold_stall(runner, worker, stall)?;
        runner.stop_commit_check();
    }
    Ok(Due::Never(Outcome::NoWindow))
}

/// Makes a record slow to finish. A chance of loss that lasts a millisecond then stays open for as
/// long as the stall. The commit check must be off, since a frozen worker could hold a lock that the stall needs.
fn begin_stall(runner: &mut Runner, worker: WorkerId) -> Result<()> {
    let deadline = clock::now() + nanos(GAP_SEARCH);
    runner.stall(worker)?;
    // Without a request gate, a stall stops all of a pool's threads, so it is tried until one has just overtaken another.
    while runner.spec.program.reach < Reach::Proxied
        && runner.has_a_gap() == Some(false)
        && clock::now() < deadline
    {
        runner.end_stall()?;
        std::thread::sleep(Duration::from_millis(1));
        runner.stall(worker)?;
    }
    Ok(())
}

/// Ends the stall after `time`, unless its worker ends first or another is killed. For the first part of it, other
/// records may overtake the one that waits.
fn hold_stall(runner: &mut Runner, worker: WorkerId, time: Duration) -> Result<()> {
    let what = "a commit beside a stalled record";
    let is_over = |runner: &Runner| runner.has_ended(worker) || runner.stalled.is_none();
    runner.wait_at_most(time / 4, what, is_over)?;
    if runner.stalled.is_some() {
        runner.stall_all_requests(worker)?;
    }
    let since = clock::now();
    ensure!(
        runner.wait_at_most(time - time / 4, what, is_over)?
            || runner.group.members[worker].handled_at < since + nanos(FINDING_TIME),
        "its effects kept coming while its downstream was stalled. It must make them itself, and by way of the placeholders that it is given"
    );
    runner.end_stall()
}

/// The commit that would end the cycle is withheld, so the worker dies as if just before sending it.
pub fn at_peak(runner: &mut Runner, worker: WorkerId, cycle: Duration) -> Result<Due> {
    let limit = 2 * cycle + WINDOW_SEARCH;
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
