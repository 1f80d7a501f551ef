//! Waits for the instant at which a fault is due.

use std::time::Duration;

use super::aim;
use super::definition::*;
use crate::model::spec::Trigger;
use commitbench_core::os::clock;
use commitbench_core::time::{Nanos, nanos};

/// A worker runs for at least this long before a fault, so that it is up to speed.
pub const RUN_UP: Duration = Duration::from_millis(250);

/// Waits for the `index`-th fault's trigger.
pub fn wait(runner: &mut Runner, trigger: Trigger, index: usize) -> Result<Due> {
    let not_reached = Due::Never(Outcome::NotReached);
    let worker = match trigger {
        Trigger::Call(_) => None,
        _ => choose_worker(runner, index)?,
    };
    Ok(match (trigger, worker) {
        (Trigger::Call(_), _) => {
            at_call(runner)?.map_or(not_reached, |(at, worker)| Due::At(at, worker))
        }
        (_, None) => not_reached,
        (
            Trigger::Phase {
                share,
                cycle,
                commits,
            },
            Some(worker),
        ) => match at_phase(runner, worker, share, cycle.0, commits)? {
            true => Due::At(clock::now(), worker),
            false => not_reached,
        },
        (Trigger::LossWindow { stall }, Some(worker)) => {
            aim::at_loss_window(runner, worker, stall.0)?
        }
        (Trigger::Peak { cycle }, Some(worker)) => aim::at_peak(runner, worker, cycle.0)?,
    })
}

fn at_call(runner: &mut Runner) -> Result<Option<(Nanos, WorkerId)>> {
    // The group can look drained while its last records are still with the handler.
    let quiet = nanos(Duration::from_secs(1) + 2 * runner.spec.workload.handler_time.0);
    let started = clock::now();
    runner.wait_or_exact_fault("a fault's handler call", |group| {
        group.is_drained() && clock::now() > group.last_handled().max(started) + quiet
    })?;
    Ok(runner.group.pending_fault())
}

/// The workers that own a partition take turns.
fn choose_worker(runner: &mut Runner, index: usize) -> Result<Option<WorkerId>> {
    runner.wait("a record", |group| {
        let has_owner = group.active().any(|(_, member)| member.partitions() > 0);
        group.first_handled.is_some() && has_owner || group.is_drained()
    })?;
    let owners = runner
        .group
        .active()
        .filter(|(_, member)| member.partitions() > 0);
    let owners: Vec<WorkerId> = owners.map(|(worker, _)| worker).collect();
    Ok(owners.into_iter().cycle().nth(index))
}

/// The client's timer starts before the first record does, so counting from the first record
/// would favour the early, cheap part of a cycle. Phases count from a commit.
fn at_phase(
    runner: &mut Runner,
    worker: WorkerId,
    share: f64,
    cycle: Duration,
    commits: u64,
) -> Result<bool> {
    runner.wait_at_most(RUN_UP, "the worker to get up to speed", has_run_out)?;
    let answers = |runner: &Runner| runner.group.members[worker].answers;
    let (since, enough) = (clock::now(), answers(runner).count + commits);
    let limit = (commits as u32 + 1) * cycle + RUN_UP;
    runner.wait_at_most(limit, "a commit to count from", |runner| {
        answers(runner).count >= enough || has_run_out(runner)
    })?;
    let latest = Some(answers(runner)).filter(|answers| commits > 0 && answers.count >= enough);
    let first = latest.map_or(since, |answers| answers.latest) + nanos(cycle.mul_f64(share));
    let now = clock::now();
    let instant = first
        + now
            .saturating_sub(first)
            .next_multiple_of(nanos(cycle).max(1));
    let drained = runner.wait_at_most(
        Duration::from_nanos(instant - now),
        "the fault's phase",
        has_run_out,
    )?;
    Ok(!drained)
}
