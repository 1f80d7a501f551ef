//! Arms each of a trial's faults in turn, and writes down what came of it.

use std::time::Duration;

use anyhow::bail;

use super::definition::*;
use super::trigger;
use crate::history::FaultHistory;
use crate::model::kinds::Cadence;
use crate::model::spec::Trigger;
use crate::runner::GroupState;
use commitbench_core::os::clock;
use commitbench_core::time::Nanos;

pub fn inject_all(runner: &mut Runner, topic: &Topic, fault: &Fault) -> Result<()> {
    let spec = runner.spec;
    if spec.resets_to_latest {
        runner
            .job
            .settings
            .insert("auto.offset.reset".into(), "latest".into());
    }
    for (index, &trigger) in spec.triggers.iter().enumerate() {
        let armed = arm(runner, Some(trigger));
        let (at, worker) = match trigger::wait(runner, trigger, index)? {
            Due::At(at, worker) => (at, worker),
            Due::Never(outcome) => {
                runner.history.faults[armed].outcome = Some(outcome);
                // A missed fault fails the trial, unless an earlier one fired or the group skipped every record.
                match trigger {
                    _ if runner.group.first_handled.is_none() => continue,
                    Trigger::Call(call) => bail!(
                        "fault missed: the records ran out before handler call {call}; lower --fault-at or raise --num-records"
                    ),
                    Trigger::Phase { .. } if index == 0 => bail!(
                        "fault missed: the records ran out first; raise --num-records or lower --faults"
                    ),
                    _ => continue,
                }
            }
        };
        act(runner, topic, fault.act, at, worker)?;
        if let Some(restore) = fault.restore.filter(|_| index + 1 < spec.triggers.len()) {
            arm(runner, None);
            runner.wait_or_exact_fault("the replay to end", runner.group.catching_up())?;
            let at = runner
                .group
                .pending_fault()
                .map_or_else(clock::now, |(next, _)| next - 1);
            act(runner, topic, restore, at, worker)?;
        }
    }
    Ok(())
}

fn arm(runner: &mut Runner, trigger: Option<Trigger>) -> usize {
    let armed_at = clock::now();
    runner.history.faults.push(FaultHistory {
        trigger,
        armed_at,
        ..FaultHistory::default()
    });
    runner.history.faults.len() - 1
}

fn act(
    runner: &mut Runner,
    topic: &Topic,
    action: Action,
    at: Nanos,
    worker: WorkerId,
) -> Result<()> {
    let index = runner.history.faults.len() - 1;
    let fault = &mut runner.history.faults[index];
    (fault.at, fault.worker, runner.group.disturbed_until) = (at, worker, at);
    let outcome = action(runner, topic, worker)?;
    tracing::info!("fault {index} on worker {worker}: {outcome:?}");
    runner.history.faults[index].outcome = Some(outcome);
    runner.release_fault_call();
    runner.group.disturbed_until = clock::now();

    runner.wait_or_exact_fault("the group to recover", GroupState::has_recovered)?;
    runner.note_recovery(runner.group.resumed_at());
    Ok(())
}

/// Stops the whole group, does `step`, and starts the group again.
pub fn while_stopped(
    runner: &mut Runner,
    step: impl FnOnce(&mut Runner) -> Result<()>,
) -> Result<()> {
    let workers = runner.group.workers();
    runner.stop(&workers)?;
    step(runner)?;
    workers
        .into_iter()
        .try_for_each(|worker| runner.replace(worker))
}

/// Waits out an outage, and then for an acknowledged commit, which counts as the recovery.
pub fn await_commit(runner: &mut Runner, outage: Duration) -> Result<()> {
    runner.release_fault_call();
    // An answer that was already on its way proves nothing.
    runner.pause(outage + runner.spec.workload.rtt.0, "the outage to end")?;
    let since = clock::now();
    let commit = |group: &GroupState| {
        let latest = group.active().map(|(_, member)| member.acknowledged_at);
        latest.filter(|&at| at > since).min()
    };
    if runner.spec.cadence != Cadence::Never {
        runner.wait_or_exact_fault("a commit to succeed", |group| {
            commit(group).is_some() || group.is_drained()
        })?;
        runner.note_recovery(commit(&runner.group));
    }
    Ok(())
}
