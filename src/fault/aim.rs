//! Triggers on the wire. The proxy stops the worker as a commit leaves it, so there is time to
//! read its last reports and decide. A stopped worker is exactly as a crash would find it.

use std::time::Duration;

use super::definition::*;
use crate::model::time::nanos;
use crate::os::clock;

/// A worker that commits often is searched for at least this long.
pub const SEARCH: Duration = Duration::from_secs(2);

pub fn at_loss_window(
    runner: &mut Runner,
    worker: WorkerId,
    cycle: Duration,
    commits: u64,
) -> Result<Due> {
    let until = clock::now() + nanos(SEARCH);
    for tried in 1.. {
        if !stop_at_commit(runner, worker, cycle, false)? {
            break;
        }
        if runner.group.would_lose(worker) {
            return Ok(Due::At(clock::now(), worker));
        }
        runner.set_frozen(worker, false);
        // The second half of the records is left for the peak.
        let is_half_done =
            2 * runner.group.highest.iter().sum::<u64>() > runner.group.produced.records();
        if (tried >= commits && clock::now() > until)
            || (is_half_done && runner.spec.workload.num_records.is_some())
        {
            break;
        }
    }
    Ok(Due::Never(Outcome::NoWindow))
}

/// The commit that would end the cycle is withheld, so the worker dies as if just before sending it.
pub fn at_peak(runner: &mut Runner, worker: WorkerId, cycle: Duration) -> Result<Due> {
    let has_committed = |runner: &Runner| runner.group.members[worker].answers.count > 0;
    runner.wait_at_most(limit(cycle), "a commit cycle to start", |runner| {
        has_committed(runner) || has_run_out(runner)
    })?;
    Ok(match stop_at_commit(runner, worker, cycle, true)? {
        true => Due::At(clock::now(), worker),
        false => Due::Never(Outcome::NotReached),
    })
}

fn limit(cycle: Duration) -> Duration {
    2 * cycle + SEARCH
}

/// Says whether a commit came. If so the worker is stopped, and the group's state is up to date.
fn stop_at_commit(
    runner: &mut Runner,
    worker: WorkerId,
    cycle: Duration,
    withholds: bool,
) -> Result<bool> {
    runner.aim(worker, withholds)?;
    runner.wait_at_most(limit(cycle), "a commit to aim at", |runner| {
        !runner.link(worker).is_ok_and(|link| link.is_aiming()) || has_run_out(runner)
    })?;
    let came = !runner.link(worker)?.aim(None);
    // A thread on another core may have been in the middle of a report.
    std::thread::sleep(Duration::from_millis(1));
    runner.observe().map(|()| came)
}
