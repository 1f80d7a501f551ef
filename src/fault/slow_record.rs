//! The group evicts a consumer that does not poll. Its commit then fails, and whoever gets the
//! partition meets the same record.

use super::definition::*;
use crate::control::Control;
use crate::runner::GroupState;
use commitbench_core::record::RecordId;
use commitbench_core::time::Nanos;

/// A slow record that has come this often would come for ever.
const ROUNDS: u64 = 3;

pub static SLOW_HANDLER: Scenario = Scenario {
    name: "slow-handler",
    summary: "One record takes longer than max.poll.interval.ms, every time",
    fault: Fault::new("slow record", act),
    needs: &[Need::SlowRecord, Need::OneFault, Need::UnevenRate],
    ..Scenario::BASE
};

fn act(runner: &mut Runner, _: &Topic, _: WorkerId) -> Result<Outcome> {
    let (control, since) = (
        Control::open(&runner.job.control)?,
        runner.group.disturbed_until,
    );
    let is_past = |group: &GroupState| {
        control
            .poisoned()
            .is_some_and(|id| rounds(group) > 0 && is_past(group, id, since))
    };
    control.set_poison(true);
    runner.release_fault_call();
    runner.wait("the slow record", |group| {
        rounds(group) >= ROUNDS
            || is_past(group)
            || control.poisoned().is_none() && group.is_drained()
    })?;
    anyhow::ensure!(
        rounds(&runner.group) > 0,
        "fault missed: no record was left to be slow; raise --num-records"
    );
    if !is_past(&runner.group) {
        runner.history.notes.findings.push(format!(
            "Redelivery without end: the slow record got its consumer evicted and came back {ROUNDS} times, until the harness made it quick."
        ));
    }
    control.set_poison(false);
    fired("a record outlasts max.poll.interval.ms")
}

fn rounds(group: &GroupState) -> u64 {
    group
        .members
        .iter()
        .map(|member| member.poisonings.count)
        .sum()
}

/// The group has committed past the slow record, or read on without meeting it.
fn is_past(group: &GroupState, id: RecordId, since: Nanos) -> bool {
    let partition = id.partition as usize;
    let committed = group
        .committed_since(since)
        .and_then(|offsets| offsets.get(id.partition));
    let read_on = group.active().any(|(_, member)| {
        let beyond = member
            .holding(partition)
            .is_some_and(|held| held.next > id.sequence + 1 || held.at_end);
        beyond && member.assigned_at > since.max(member.poisonings.latest)
    });
    committed > Some(group.produced.partitions[partition].offset_of(id.sequence)) || read_on
}
