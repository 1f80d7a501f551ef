//! Waits for the instant at which a fault is due.

use std::time::Duration;

use anyhow::Context;

use super::definition::*;
use crate::model::spec::Trigger;
use crate::model::time::{Nanos, nanos};
use crate::os::clock;

/// A worker runs for at least this long before a fault, so that it is up to speed.
pub const LEAD: Duration = Duration::from_millis(250);

/// The instant and the worker of the `index`-th fault, or `None` if the records ran out first.
pub fn wait(
    runner: &mut Runner,
    trigger: Trigger,
    index: usize,
) -> Result<Option<(Nanos, WorkerId)>> {
    match trigger {
        Trigger::Call(_) => at_call(runner),
        Trigger::Phase {
            share,
            cycle,
            commits,
        } => {
            let worker = choose_worker(runner, index)?;
            let came = at_phase(runner, worker, share, cycle.0, commits)?;
            Ok(came.then(|| (clock::now(), worker)))
        }
    }
}

fn at_call(runner: &mut Runner) -> Result<Option<(Nanos, WorkerId)>> {
    // The group can look drained while its last records are still with the handler.
    let quiet = nanos(Duration::from_secs(1) + 2 * runner.spec.workload.handler_time.0);
    let started = clock::now();
    runner.wait_unless_due("a fault's handler call", |group| {
        group.is_drained() && clock::now() > group.last_handled().max(started) + quiet
    })?;
    Ok(runner.group.pending_fault())
}

/// Those that own a partition take turns.
fn choose_worker(runner: &mut Runner, index: usize) -> Result<WorkerId> {
    runner.wait("a record", |group| {
        group.first_handled.is_some() || group.is_drained()
    })?;
    let owners = runner
        .group
        .active()
        .filter(|(_, member)| member.partitions() > 0);
    let owners: Vec<WorkerId> = owners.map(|(worker, _)| worker).collect();
    owners
        .into_iter()
        .cycle()
        .nth(index)
        .context("no worker owns a partition")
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
    let is_drained = |runner: &Runner| runner.group.is_drained();
    runner.wait_at_most(LEAD, "the worker to get up to speed", is_drained)?;
    let answers = |runner: &Runner| runner.group.members[worker].answers;
    let (since, enough) = (clock::now(), answers(runner).count + commits);
    let limit = (commits as u32 + 1) * cycle + LEAD;
    runner.wait_at_most(limit, "a commit to count from", |runner| {
        answers(runner).count >= enough || is_drained(runner)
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
        is_drained,
    )?;
    Ok(!drained)
}
