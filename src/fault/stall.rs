//! A record that is slow to finish. A window for loss that lasts a millisecond then stays open for
//! as long as the stall, whichever thread or timer commits. The runner's tripwire does the killing.

use std::time::{Duration, Instant};

use anyhow::ensure;

use super::definition::*;
use crate::model::program::Reach;
use crate::model::workload::Workload;
use commitbench_core::event::Event;
use commitbench_core::os::clock;
use commitbench_core::time::{HumanDuration, Nanos, nanos};

/// How long a stall looks for an instant at which a later record has overtaken an earlier one.
const GAP_SEARCH: Duration = Duration::from_secs(2);
/// The longest that it takes to find an effect which was made just before a stall.
const FINDING_TIME: Duration = Duration::from_secs(3);
const MOST_STALLS: u32 = 4;
/// The shortest wait for the next of the records that a program has fetched.
const LEAST_CATCH_UP: Duration = Duration::from_secs(5);

const STALLED: Scenario = Scenario {
    in_default_gate: true,
    needs: &[Need::Gate(1), Need::Proxy, Need::UnevenRate],
    flags: &["stall"],
    ..Scenario::BASE
};

/// A long stretch of work reaches a program's rare paths, and its history gives a crash at every instant.
pub static UNHINDERED: Scenario = Scenario {
    name: "unhindered",
    summary: "Check every commit of undisturbed work",
    fault: Fault::new("kill", |runner, _, _| {
        runner.arm_if_loss_is_forbidden();
        let_work(runner, runner.spec.workload.stall.0).and(Ok(Outcome::NoWindow))
    }),
    needs: &[Need::Gate(2), Need::Proxy],
    ..STALLED
};

pub static STALL: Scenario = Scenario {
    name: "stall",
    summary: "Stall a record while time passes",
    fault: Fault::new("stall", while_time_passes),
    needs: &[
        Need::Gate(2),
        Need::Proxy,
        Need::UnevenRate,
        Need::StallableWork,
        Need::EachStep,
    ],
    ..STALLED
};

/// A stall that caught some other line, such as "committed", has shown nothing and is made again.
fn while_time_passes(runner: &mut Runner, _: &Topic, worker: WorkerId) -> Result<Outcome> {
    for _ in 0..MOST_STALLS {
        runner.disarm_tripwire();
        begin(runner, worker)?;
        runner.arm_if_loss_is_forbidden();
        hold(runner, worker, runner.spec.workload.stall.0)?;
        if !runner.stall_missed_records(worker)? {
            return runner
                .restart_if_hung(worker)
                .and(fired("a record stalled"));
        }
    }
    Ok(Outcome::NotReached)
}

/// The stall ends halfway through the grace period, so that a close which waits for it runs too.
pub static STALL_RESTART: Scenario = Scenario {
    name: "stall-restart",
    summary: "SIGTERM a consumer while a record is stalled",
    fault: Fault::new("restart", |runner, _, worker| {
        let Workload {
            stall,
            grace_period,
            ..
        } = runner.spec.workload;
        let time = HumanDuration::min(stall, grace_period).0 / 2;
        begin(runner, worker)?;
        runner.arm_if_loss_is_forbidden();
        runner.terminate(worker);
        let since = Instant::now();
        hold(runner, worker, time)?;
        runner.await_close(&[worker], grace_period.0.saturating_sub(since.elapsed()))?;
        runner
            .replace(worker)
            .and(fired("a record stalled, SIGTERM"))
    }),
    ..STALLED
};

/// A consumer with one thread meets the rebalance only once the stall has ended.
pub static STALL_REBALANCE: Scenario = Scenario {
    name: "stall-rebalance",
    summary: "A member joins during a stall, then leaves",
    fault: Fault::new("rebalance", rebalance),
    needs: &[
        Need::Gate(1),
        Need::Proxy,
        Need::UnevenRate,
        Need::ExtraMember,
        Need::ShortBacklog,
        Need::Owners,
    ],
    refusal_on_embedded: Some("it rejects commits as soon as a rebalance starts"),
    ..STALLED
};

fn rebalance(runner: &mut Runner, topic: &Topic, worker: WorkerId) -> Result<Outcome> {
    begin(runner, worker)?;
    runner.arm_if_loss_is_forbidden();
    let (session, time) = (
        topic.broker.sessions.for_beacon(),
        runner.spec.workload.stall.0 / 2,
    );
    let Some(visit) = runner.link(worker)?.invite_guest(session, time)? else {
        return runner
            .end_stall()
            .and(missed("it joins no group, so nothing rebalances"));
    };
    runner.note(worker, Event::GuestJoined);
    hold(runner, worker, time)?;
    let mut ended = None;
    runner.wait("the second member to leave", |_| {
        ended = visit.try_recv().ok();
        ended.is_some()
    })?;
    let had_partitions = ended.transpose()? == Some(true);
    runner.note(worker, Event::GuestLeft);
    await_fetched_records(runner)?;
    match had_partitions {
        true => fired("a record stalled, a member joins and leaves"),
        false => missed("the member that joined was given no partition. Raise --partitions"),
    }
}

/// Does nothing if the program's work can only be watched. The tripwire must be off, since a frozen
/// worker could hold a lock that the stall needs.
pub fn begin(runner: &mut Runner, worker: WorkerId) -> Result<()> {
    if runner.spec.program.reach < Reach::Stall {
        return Ok(());
    }
    let deadline = clock::now() + nanos(GAP_SEARCH);
    runner.stall(worker)?;
    // Without a valve, a stall stops all of a pool's threads, so it is tried until one has just overtaken another.
    while runner.spec.program.reach < Reach::Fail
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
pub fn hold(runner: &mut Runner, worker: WorkerId, time: Duration) -> Result<()> {
    if runner.spec.program.reach < Reach::Stall {
        return Ok(());
    }
    let what = "a commit beside a stalled record";
    let is_over = |runner: &Runner| runner.has_ended(worker) || runner.stalled.is_none();
    runner.wait_at_most(time / 4, what, is_over)?;
    if runner.stalled.is_some() {
        runner.strike_all_requests(worker)?;
    }
    let since = clock::now();
    if !runner.wait_at_most(time - time / 4, what, is_over)? {
        check_no_effects(runner, worker, since)?;
    }
    runner.end_stall()
}

/// Fails if effects kept coming while all of the worker's requests were held up, as the fault then missed its work.
pub fn check_no_effects(runner: &Runner, worker: WorkerId, since: Nanos) -> Result<()> {
    ensure!(
        runner.has_ended(worker)
            || runner.group.members[worker].handled_at < since + nanos(FINDING_TIME),
        "its effects kept coming while its downstream was stalled or failing. It must make them itself, and by way of the placeholders that it is given"
    );
    Ok(())
}

/// Lets the workers work for `time`, unless the tripwire kills one first.
fn let_work(runner: &mut Runner, time: Duration) -> Result<()> {
    let kills = runner.tripwire.kills;
    let is_over = |runner: &Runner| runner.tripwire.kills > kills || has_run_out(runner);
    runner
        .wait_at_most(time, "a commit to pass a record", is_over)
        .map(drop)
}

/// Waits for the program to get through all that it can have fetched, where work that it dropped
/// would show.
pub fn await_fetched_records(runner: &mut Runner) -> Result<()> {
    let fetched = Vec::from_iter(
        runner
            .group
            .produced
            .partitions
            .iter()
            .map(|offsets| offsets.records()),
    );
    let patience = LEAST_CATCH_UP.max(runner.spec.workload.stall.0 / 2);
    let left = |runner: &Runner| match has_run_out(runner) {
        true => 0,
        false => runner.group.short_of(&fetched),
    };
    runner
        .wait_while_falling(patience, "the work in hand", left)
        .map(drop)
}
