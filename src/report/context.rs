//! The sentences that say where the figures came from.

use bytesize::ByteSize;
use clap::ValueEnum;

use super::format::{capitalised, count, counted, number, percent};
use crate::judge::Summary;
use crate::model::pace::Arrivals;
use crate::model::workload::{HandlerMode, OffsetReset, ResetTo, StoreKind};
use crate::saved::results::{Month, Results};
use crate::saved::trial::Status;
use crate::saved::workload::SavedWorkload;
use commitbench_core::os::machine::Machine;

/// The broker comes first, as readers most easily mistake the mock for Kafka. The workload is the
/// part that all of `cells` share.
pub fn setup(cells: &[Summary]) -> Vec<String> {
    let Some(first) = cells.first() else {
        return Vec::new();
    };
    let mut lines = vec![
        format!("Broker: {}", first.results.broker.label()),
        format!("Workload: {}", shared(cells, workload).join(", ")),
    ];
    if cells.len() > 1 {
        let names = Vec::from_iter(first.cell.swept.iter().map(|swept| swept.name.as_str()));
        lines.push(format!(
            "Swept: {}, in {} combinations",
            names.join(", "),
            cells.len()
        ));
    }
    lines.push(format!("Machine: {}", machine(&first.results.machine)));
    lines
}

/// The parts that every cell has.
fn shared(cells: &[Summary], parts: fn(&Summary) -> Vec<String>) -> Vec<String> {
    let common = cells.iter().map(parts).reduce(|mut shared, other| {
        shared.retain(|part| other.contains(part));
        shared
    });
    common.unwrap_or_default()
}

/// The little that a reader must know of the workload, in one sentence. What was swept is left out.
pub fn in_a_sentence(cells: &[Summary]) -> String {
    shared(cells, essentials).join(", ") + "."
}

/// Such as "20 deploys and 1 crash".
pub fn month(month: Month) -> String {
    let times = |times: f64, one: &str, many: &str| {
        format!(
            "{} {}",
            number(times),
            if times == 1.0 { one } else { many }
        )
    };
    format!(
        "{} and {}",
        times(month.deploys, "deploy", "deploys"),
        times(month.crashes, "crash", "crashes")
    )
}

fn essentials(summary: &Summary) -> Vec<String> {
    let w = &summary.cell.workload;
    let group = format!(
        "{} on {}",
        counted(w.consumers.into(), "consumer"),
        counted(w.partitions.into(), "partition")
    );
    let tail = tails(w, "take").map(|tails| format!(" ({tails})"));
    let mut strategies = summary.results.strategies.iter();
    let has_built_in = strategies.any(|s| !s.cadence.is_program());
    let parts = [
        Some(group),
        has_built_in.then(|| format!("{} per record{}", w.handler_time, tail.unwrap_or_default())),
        w.handler_threads
            .map(|threads| counted(threads.into(), "thread")),
        w.flush_time.map(|time| format!("{time} per flush")),
        w.demand
            .map(|rate| format!("a load of {} records/s", count(rate))),
        (!w.rtt.0.is_zero()).then(|| format!("{} round trip added", w.rtt)),
    ];
    parts.into_iter().flatten().collect()
}

/// The built-in clients that ran, with their versions.
pub fn clients(results: &Results) -> impl Iterator<Item = String> {
    let (versions, mut strategies) = (&results.versions, results.strategies.iter());
    let has_default = strategies.any(|s| s.client_label.is_none() && !s.cadence.is_program());
    let java = (versions.fetched_client.iter()).map(|version| format!("Java client {version}"));
    (has_default
        .then(|| format!("librdkafka {}", versions.librdkafka))
        .into_iter())
    .chain(java)
}

/// The broker, the built-in clients and the machine, on one line.
pub fn source(results: &Results) -> String {
    let broker = [capitalised(&results.broker.label())].into_iter();
    let parts = broker
        .chain(clients(results))
        .chain([machine(&results.machine)]);
    Vec::from_iter(parts).join(" · ")
}

/// What makes the figures less than the run that was planned.
pub fn caveats(results: &Results) -> Vec<String> {
    let debug = results
        .versions
        .debug_build
        .then(|| "Timed with a debug build, which is slower than a release build.".into());
    missing_trials(results).into_iter().chain(debug).collect()
}

pub fn missing_trials(results: &Results) -> Vec<String> {
    let (done, planned) = (results.trials.len(), results.planned_trials);
    let left_out = results
        .trials_that_ran()
        .filter(|trial| trial.status != Status::Ok)
        .count();
    let caveats = [
        (done < planned)
            .then(|| format!("The run was cut short: {done} of {planned} trials finished.")),
        (left_out > 0).then(|| {
            format!(
                "The figures leave out {}.",
                counted(left_out as u64, "unsupported or inconclusive trial")
            )
        }),
    ];
    caveats.into_iter().flatten().collect()
}

fn workload(summary: &Summary) -> Vec<String> {
    let (w, paced) = (
        &summary.cell.workload,
        summary.paced().or(summary.burst()).is_some(),
    );
    let uses = |flag: &str| {
        summary
            .measured()
            .any(|s| s.info.flags.iter().any(|used| used == flag))
    };
    let is_tuned = summary.results.tuning.is_some();
    let follows_flags = !summary.results.runs_only_services();
    let uses_store = summary.results.strategies.iter().any(|s| s.uses_store);
    let has_group = |is_share| summary.designs().any(|d| d.shares_partitions() == is_share);
    let protocol = format!("{:?} group protocol", w.group_protocol).to_lowercase();
    let calls = Vec::from_iter(w.fault_at.iter().map(u64::to_string)).join("/");
    let point = w.crash_point.to_possible_value();
    let membership = w.membership.and_then(|m| m.to_possible_value());
    let parts = [
        w.num_records.map(|records| counted(records, "record")),
        w.duration.map(|duration| {
            format!(
                "trials of {duration}{}",
                w.budget.map_or("", |_| " or more")
            )
        }),
        Some(format!("{}-byte records", count(w.record_size.into()))),
        Some(counted(w.partitions.into(), "partition")),
        Some(counted(w.consumers.into(), "consumer")),
        follows_flags.then(|| format!("processing time {}", w.handler_time)),
        tails(w, "of records take"),
        (w.handler_mode == HandlerMode::Burn).then(|| "handler burns CPU".into()),
        w.handler_threads
            .map(|threads| counted(threads.into(), "handler thread")),
        w.flush_time.map(|time| format!("flush time {time}")),
        (w.read_ahead > 1).then(|| format!("read-ahead {}", w.read_ahead)),
        Some(format!("added round trip {}", w.rtt)),
        follows_flags.then(|| {
            if is_tuned {
                "a tuned batch size or commit interval for each strategy".into()
            } else {
                format!("batch size {}", count(w.batch_size))
            }
        }),
        w.commit_interval
            .map(|interval| format!("commit interval {interval}")),
        (follows_flags && !is_tuned)
            .then(|| format!("auto-commit interval {}", w.auto_commit_interval)),
        paced.then(|| format!("a load of {}", load(w))),
        w.burst.map(|burst| format!("a burst of {burst}")),
        point
            .filter(|_| !w.fault_at.is_empty())
            .map(|point| format!("faults at handler call {calls} ({})", point.get_name())),
        (!w.request_fault.is_empty()).then(|| w.request_fault.join(" and ")),
        has_group(false).then(|| match has_group(true) {
            true => format!("{protocol} outside share groups"),
            false => protocol,
        }),
        membership.map(|membership| format!("{} membership", membership.get_name())),
        uses("commit-error-rate").then(|| {
            format!(
                "{} of commits rejected in commit-errors",
                percent(w.commit_error_rate)
            )
        }),
        uses("outage").then(|| format!("outage {}", w.outage)),
        (w.grace_period.0.as_secs_f64() != 30.0)
            .then(|| format!("grace period {}", w.grace_period)),
        uses("reset-to").then(|| match w.reset_to {
            ResetTo::Earliest => "reset to earliest".into(),
            ResetTo::Latest => "reset to latest".into(),
            ResetTo::Offset(offset) => format!("reset to offset {offset}"),
        }),
        (!w.reset_partitions.is_empty())
            .then(|| format!("reset on partitions {:?}", w.reset_partitions)),
        (w.auto_offset_reset == OffsetReset::Latest).then(|| "auto.offset.reset latest".into()),
        uses_store.then(|| match w.store {
            StoreKind::Sqlite => "SQLite store".into(),
            StoreKind::Postgresql => "PostgreSQL store".into(),
        }),
    ];
    parts.into_iter().flatten().collect()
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

/// Such as "200 records/s".
pub fn load(workload: &SavedWorkload) -> String {
    let rate = count(workload.throughput);
    match workload.arrivals {
        Arrivals::Poisson => format!("{rate} records/s"),
        Arrivals::Even => format!("an even {rate} records/s"),
    }
}

fn tails(workload: &SavedWorkload, take: &str) -> Option<String> {
    let each = workload.handler_tail.0.iter();
    let each = each.map(|tail| format!("{} {take} {}", percent(tail.share), tail.time));
    each.reduce(|first, next| format!("{first}, {next}"))
}
