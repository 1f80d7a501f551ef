//! A long pause, as from a collector or a suspended machine. The worker wakes believing that it
//! still owns partitions which others have been handling.

use std::time::Duration;

use super::definition::*;
use super::trigger::RUN_UP;
use commitbench_core::os::clock;

pub static FREEZE: Scenario = Scenario {
    name: "freeze",
    summary: "SIGSTOP a consumer (of at least two) past its session, then SIGCONT",
    fault: Fault::new("freeze", act),
    needs: &[Need::TwoConsumers, Need::UnevenRate, Need::Owners],
    ..Scenario::BASE
};

fn act(runner: &mut Runner, _: &Topic, worker: WorkerId) -> Result<Outcome> {
    runner.set_frozen(worker, true);
    runner.release_fault_call();
    // Bounded, since the others may be waiting for a database lock that it holds.
    let limit = 2 * runner.spec.session.0 + Duration::from_secs(5);
    runner.wait_at_most(limit, "the others to take over", |runner| {
        runner.group.resumed_at().is_some() || runner.group.pending_fault().is_some()
    })?;
    runner.note_recovery(runner.group.resumed_at());
    runner.pause(RUN_UP, "the new owners to overtake it")?;
    runner.set_frozen(worker, false);
    let thawed = clock::now();
    runner.wait_or_exact_fault("the frozen worker to rejoin", |group| {
        group.members[worker].assigned_at > thawed || group.members[worker].partitions() == 0
    })?;
    fired("SIGSTOP, then SIGCONT")
}
