//! Triggers on the wire. The proxy stops the worker as a commit leaves it, so there is time to
//! read its last reports and decide. A stopped worker is exactly as a crash would find it.

use std::time::Duration;

use super::definition::*;
use crate::model::time::{Nanos, nanos};
use crate::os::clock;

/// A worker that commits often is searched for at least this long.
pub const SEARCH: Duration = Duration::from_secs(2);
const SIGNAL_TIME: Duration = Duration::from_millis(1);
/// For a database or a broker to apply what a stopped worker had sent.
const EFFECT_TIME: Duration = Duration::from_millis(50);
/// A handler is held for at most this long on either side of the instant when a commit is expected.
const HOLD: Duration = Duration::from_millis(300);

/// A commit whose hold caught no record shows little, so up to this many more are tried.
const MOST_EXTRA_COMMITS: u64 = 6;

pub fn at_loss_window(
    runner: &mut Runner,
    worker: WorkerId,
    cycle: Duration,
    commits: u64,
) -> Result<Due> {
    let until = clock::now() + nanos(SEARCH);
    let (mut latest, mut interval, mut in_vain) = (None, cycle, 0);
    for tried in 1.. {
        runner.aim(worker, false)?;
        if let Some(latest) = latest {
            hold_over(
                runner,
                worker,
                latest + nanos(interval),
                HOLD.min(interval / 2),
            )?;
        }
        if !await_stop(runner, worker, cycle)? {
            break;
        }
        let now = clock::now();
        if has_window(runner, worker)? {
            return Ok(Due::At(clock::now(), worker));
        }
        let was_held = runner.is_holding;
        runner.let_go(worker)?;
        if let Some(before) = latest.replace(now) {
            interval = Duration::from_nanos(now - before);
        }
        runner.set_frozen(worker, false);
        in_vain += u64::from(was_held && runner.held_in_vain(worker)?);
        // The second half of the records is left for the peak.
        let is_half_done =
            2 * runner.group.highest.iter().sum::<u64>() > runner.group.produced.records();
        if (tried >= commits + in_vain.min(MOST_EXTRA_COMMITS) && clock::now() > until)
            || (is_half_done && runner.spec.workload.num_records.is_some())
        {
            break;
        }
    }
    runner.let_go(worker).and(Ok(Due::Never(Outcome::NoWindow)))
}

/// Whether killing the stopped worker would lose a record.
fn has_window(runner: &mut Runner, worker: WorkerId) -> Result<bool> {
    if runner.polling.is_some() {
        runner.pause(
            EFFECT_TIME + runner.spec.workload.rtt.0,
            "effects in flight",
        )?;
        if !runner.fetch_effects(HOLD)? {
            return Ok(false);
        }
    }
    let is_open = runner.group.would_lose(worker);
    runner.history.notes.probed_commits += 1;
    runner.history.notes.open_windows += u64::from(is_open);
    Ok(is_open)
}

/// The commit that would end the cycle is withheld, so the worker dies as if just before sending it.
pub fn at_peak(runner: &mut Runner, worker: WorkerId, cycle: Duration) -> Result<Due> {
    let has_committed = |runner: &Runner| runner.group.members[worker].answers.count > 0;
    runner.wait_at_most(limit(cycle), "a commit cycle to start", |runner| {
        has_committed(runner) || has_run_out(runner)
    })?;
    runner.aim(worker, true)?;
    Ok(match await_stop(runner, worker, cycle)? {
        true => Due::At(clock::now(), worker),
        false => Due::Never(Outcome::NotReached),
    })
}

fn limit(cycle: Duration) -> Duration {
    2 * cycle + SEARCH
}

fn has_stopped(runner: &Runner, worker: WorkerId) -> bool {
    !runner.link(worker).is_ok_and(|link| link.is_aiming())
}

/// With a quick handler or on a busy machine, a window closes before the proxy has seen the commit.
/// So one record is made slow, as any record may be. A commit that passes it is then sure to show.
fn hold_over(runner: &mut Runner, worker: WorkerId, due: Nanos, margin: Duration) -> Result<()> {
    let is_over = |runner: &Runner| has_stopped(runner, worker) || has_run_out(runner);
    let wait = Duration::from_nanos(due.saturating_sub(clock::now())).saturating_sub(margin);
    if runner.wait_at_most(wait, "the next commit to come near", is_over)? {
        return Ok(());
    }
    runner.hold(worker, true)?;
    let has_come = runner.wait_at_most(2 * margin, "a commit beside a slow record", |runner| {
        has_stopped(runner, worker)
    })?;
    // A stopped worker stays in its record until it has been judged.
    if has_come {
        Ok(())
    } else {
        runner.let_go(worker)
    }
}

/// Says whether a commit came. If so the worker is stopped, and the group's state is up to date.
fn await_stop(runner: &mut Runner, worker: WorkerId, cycle: Duration) -> Result<bool> {
    runner.wait_at_most(limit(cycle), "a commit to aim at", |runner| {
        has_stopped(runner, worker) || has_run_out(runner)
    })?;
    let came = !runner.link(worker)?.aim(None);
    // A thread on another core may have been in the middle of a report.
    std::thread::sleep(SIGNAL_TIME);
    runner.observe().map(|()| came)
}
