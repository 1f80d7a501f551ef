//! The sentences that say where the figures came from.

use bytesize::ByteSize;

use super::format::{count, counted};
use super::summary::{PACED, Summary};
use crate::model::results::Machine;
use crate::model::workload::Workload;

/// Broker first: it is what a reader most easily assumes wrongly.
pub fn setup(summary: &Summary) -> Vec<String> {
    let results = summary.results;
    let mut lines = vec![format!("Broker: {}", results.broker.label())];
    let paced = summary.scenario(PACED).is_some();
    lines.extend(
        summary
            .workload
            .map(|w| format!("Workload: {}", workload(w, paced))),
    );
    lines.push(format!("Machine: {}", machine(&results.machine)));
    lines
}

/// What makes the figures less than the run that was planned.
pub fn caveats(summary: &Summary) -> Vec<String> {
    let results = summary.results;
    let (done, planned) = (results.trials.len(), results.planned_trials);
    let left_out: usize = summary
        .groups()
        .map(|(_, group)| group.left_out.len())
        .sum();
    let caveats = [
        (done < planned)
            .then(|| format!("The run was cut short: {done} of {planned} trials finished.")),
        (left_out > 0).then(|| {
            format!(
                "The figures leave out {}.",
                counted(left_out as u64, "unsupported or inconclusive trial")
            )
        }),
        (results.cells.len() > 1).then(|| {
            format!(
                "Only the first of {} workloads is shown.",
                results.cells.len()
            )
        }),
        results
            .versions
            .debug_build
            .then(|| "Timed with a debug build, which is slower than a release build.".into()),
    ];
    caveats.into_iter().flatten().collect()
}

fn workload(w: &Workload, paced: bool) -> String {
    let list = |numbers: &[u64]| {
        numbers
            .iter()
            .map(u64::to_string)
            .collect::<Vec<_>>()
            .join("/")
    };
    let point = clap::ValueEnum::to_possible_value(&w.crash_point);
    let parts = [
        w.num_records.map(|records| counted(records, "record")),
        w.duration
            .map(|duration| format!("timed trials of {duration}")),
        Some(format!("{}-byte records", count(w.record_size.into()))),
        Some(counted(w.partitions.into(), "partition")),
        Some(counted(w.consumers.into(), "consumer")),
        Some(format!("handler time {}", w.handler_time)),
        Some(format!("added round trip {}", w.rtt)),
        Some(format!("batch size {}", count(w.batch_size))),
        w.commit_interval
            .map(|interval| format!("commit interval {interval}")),
        Some(format!("auto-commit interval {}", w.auto_commit_interval)),
        paced.then(|| format!("paced at {} records/s", count(w.throughput))),
        point.filter(|_| !w.fault_at.is_empty()).map(|point| {
            format!(
                "faults at handler call {} ({})",
                list(&w.fault_at),
                point.get_name()
            )
        }),
        (!w.fail_commit.is_empty()).then(|| {
            format!(
                "commit {} rejected with {}",
                list(&w.fail_commit),
                w.commit_error
            )
        }),
        Some(format!("{:?} group protocol", w.group_protocol).to_lowercase()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn machine(machine: &Machine) -> String {
    let parts = [
        machine.cpu.clone(),
        Some(counted(machine.cores as u64, "core")),
        machine
            .memory_bytes
            .map(|bytes| ByteSize(bytes).to_string()),
        Some(format!("{} {}", machine.os, machine.arch)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
