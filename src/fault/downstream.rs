//! A downstream that fails and then recovers. Most records are lost on the error path, and not in a crash.

use super::definition::*;
use super::stall::{await_fetched_records, check_no_effects};
use commitbench_core::os::clock;

pub static DOWNSTREAM_FAILS: Scenario = Scenario {
    name: "downstream-fails",
    summary: "Fail its downstream, then let that recover",
    in_default_gate: true,
    fault: Fault::new("outage", act),
    needs: &[
        Need::Gate(2),
        Need::Proxy,
        Need::UnevenRate,
        Need::FailableDownstream,
        Need::EachStep,
        Need::ShortBacklog,
    ],
    flags: &["stall"],
    ..Scenario::BASE
};

fn act(runner: &mut Runner, _: &Topic, worker: WorkerId) -> Result<Outcome> {
    let time = runner.spec.workload.stall.0;
    runner.begin_outage(worker, time)?;
    runner.arm_if_loss_is_forbidden();
    let is_over = |runner: &Runner| !runner.is_in_outage();
    runner.wait_at_most(time / 4, "a commit beside a record that fails", is_over)?;
    runner.strike_all_requests(worker)?;
    let since = clock::now();
    let mut was_quiet = Ok(());
    runner.wait_at_most(time, "the downstream to recover", |runner| {
        let is_out = runner.is_in_outage();
        if is_out {
            was_quiet = check_no_effects(runner, worker, since);
        }
        !is_out
    })?;
    was_quiet?;
    runner.restart_if_hung(worker)?;
    await_fetched_records(runner).and(fired("its downstream failed"))
}
