//! Migrations. The first files of format 1 left some facts to be read from names.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::results::Results;
use super::timeline::{Killed, PartitionTimeline, Timeline};
use super::trial::FaultOutcome;

pub fn upgrade(results: &mut Results) {
    for strategy in results.strategies.iter_mut().filter(|s| s.threads == 0) {
        let name = strategy.name.as_str();
        let is_pool = ["pool-watermark", "pool-commit-on-completion"].contains(&name);
        strategy.threads = if is_pool { 4 } else { 1 };
        strategy.uses_store = ["external-store", "external-store-non-atomic"].contains(&name);
        strategy.client_label = match strategy.client.as_str() {
            "java" => Some("Java".into()),
            "command" => Some("command".into()),
            _ => None,
        };
    }
    for strategy in results
        .strategies
        .iter_mut()
        .filter(|s| s.command.is_none())
    {
        strategy.commits_async |= ["async", "pool-"]
            .iter()
            .any(|start| strategy.name.starts_with(start));
    }
    for fault in results
        .trials
        .iter_mut()
        .flat_map(|trial| &mut trial.faults)
    {
        fault.is_kill |= fault.action == "SIGKILL";
    }
    for trial in &mut results.trials {
        let kill = trial.worst_kill().cloned();
        if let Some(timeline) = trial
            .timeline
            .as_mut()
            .filter(|timeline| timeline.killed.is_none())
        {
            timeline.killed = kill.and_then(|kill| from_offsets(timeline, &kill));
        }
    }
    for workload in results.cells.iter_mut().map(|cell| &mut cell.workload) {
        let numbers = workload.more.remove("fail_commit").unwrap_or_default();
        let numbers = numbers.as_array().into_iter().flatten();
        let numbers = Vec::from_iter(numbers.map(ToString::to_string)).join(",");
        let fault = format!("OffsetCommit:reject={}@{numbers}", workload.commit_error);
        workload
            .request_fault
            .extend((!numbers.is_empty()).then_some(fault));
    }
    for scenario in results.scenarios.iter_mut().filter(|s| s.flags.is_empty()) {
        let flag = match scenario.name.as_str() {
            "commit-errors" => "commit-error-rate",
            "broker-outage" => "outage",
            "reset" | "seek" => "reset-to",
            _ => continue,
        };
        scenario.flags.push(flag.into());
    }
}

/// Earlier files held only partitions' offsets. They add up to a lone worker's records.
fn from_offsets(timeline: &Timeline, kill: &FaultOutcome) -> Option<Killed> {
    let count_up_to = |second: f64| timeline.seconds.partition_point(|&at| at <= second);
    let struck = count_up_to(kill.at_seconds).checked_sub(1)?;
    let resumed = count_up_to(kill.at_seconds + kill.recovery_seconds? - 1e-4).checked_sub(1)?;
    let records = |partition: &PartitionTimeline, series: &[Option<i64>], index: usize| {
        let offset = series.get(index).copied().flatten();
        offset.map_or(0, |offset| {
            offset.saturating_sub(partition.start).max(0) as u64
        })
    };
    let mut killed = Killed {
        handled: vec![0; timeline.seconds.len()],
        committed: vec![0; timeline.seconds.len()],
    };
    for partition in &timeline.partitions {
        let offsets = [&partition.standing, &partition.committed]
            .into_iter()
            .find(|series| !series.is_empty())?;
        let position = |index| records(partition, &partition.position, index);
        let (kept, mut is_read_again) = (records(partition, offsets, resumed), false);
        for index in 0..timeline.seconds.len() {
            is_read_again |= index > resumed && position(index) != position(resumed);
            let (handled, committed) = match index.cmp(&struck) {
                Less => (position(index), records(partition, offsets, index)),
                Equal => (position(resumed), kept),
                Greater if is_read_again => (position(index).min(position(resumed)), kept),
                Greater => (kept, kept),
            };
            killed.handled[index] = killed.handled[index].saturating_add(handled);
            killed.committed[index] = killed.committed[index].saturating_add(committed);
        }
    }
    Some(killed)
}
