//! Fills in the fields that the first files of format 1 lack.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::collections::BTreeSet;

use serde::Deserialize;

use super::results::{Results, ScenarioInfo, StrategyInfo};
use super::timeline::{Killed, PartitionTimeline, Timeline};
use super::trial::{FaultOutcome, Trial};
use super::workload::SavedWorkload;
use commitbench_core::secret::HIDDEN;

/// A second view of the file, since `Results` reads a missing field as 0 or `false`.
#[derive(Deserialize)]
struct Written {
    strategies: Vec<WrittenStrategy>,
    lacks_private_values: Option<bool>,
    trials: Vec<WrittenTrial>,
}

#[derive(Deserialize)]
struct WrittenTrial {
    program: Option<WrittenProgram>,
}

#[derive(Deserialize)]
struct WrittenProgram {
    /// Why lines of its log could die with it.
    buffering: Option<String>,
}

#[derive(Deserialize)]
struct WrittenStrategy {
    threads: Option<u32>,
    commits_async: Option<bool>,
}

/// Parses a results file of this release or an earlier one.
pub fn parse(json: &[u8]) -> serde_json::Result<Results> {
    let mut results: Results = serde_json::from_slice(json)?;
    let written: Written = serde_json::from_slice(json)?;
    for (strategy, written) in results.strategies.iter_mut().zip(written.strategies) {
        upgrade_strategy(strategy, written);
    }
    if written.lacks_private_values.is_none() {
        let words = shlex::split(&results.command).unwrap_or_default();
        let lacks_a_value = |pair: &[String]| pair[0] == "--env" && !pair[1].contains('=');
        results.lacks_private_values =
            results.command.contains(HIDDEN) || words.windows(2).any(lacks_a_value);
    }
    mark_missing_lines(&mut results.trials, &written.trials);
    results.scenarios.iter_mut().for_each(upgrade_scenario);
    results.trials.iter_mut().for_each(upgrade_trial);
    for cell in &mut results.cells {
        upgrade_workload(&mut cell.workload);
    }
    Ok(results)
}

fn upgrade_strategy(strategy: &mut StrategyInfo, written: WrittenStrategy) {
    let name = strategy.name.as_str();
    let is_pool = ["pool-watermark", "pool-commit-on-completion"].contains(&name);
    if written.commits_async.is_none() {
        strategy.commits_async =
            strategy.command.is_none() && (is_pool || name.starts_with("async"));
    }
    // These three fields came in one release.
    if written.threads.is_none() {
        strategy.threads = if is_pool { 4 } else { 1 };
        strategy.uses_store = ["external-store", "external-store-non-atomic"].contains(&name);
        strategy.client_label = match strategy.client.as_str() {
            "java" => Some("Java".into()),
            "command" => Some("command".into()),
            _ => None,
        };
    }
}

/// Earlier releases doubted a log's losses only where some trial of that program had shown a buffer.
fn mark_missing_lines(trials: &mut [Trial], written: &[WrittenTrial]) {
    let shows_a_buffer = |written: &WrittenTrial| {
        written
            .program
            .as_ref()
            .is_some_and(|program| program.buffering.is_some())
    };
    let buffered = trials
        .iter()
        .zip(written)
        .filter(|(_, written)| shows_a_buffer(written));
    let buffered = BTreeSet::from_iter(buffered.map(|(trial, _)| trial.strategy.clone()));
    for trial in trials {
        if buffered.contains(&trial.strategy) && trial.could_lose() {
            trial.lines_missing = true;
            trial.verdict.take_if(|_| trial.lost > Some(0));
        }
    }
}

fn upgrade_scenario(scenario: &mut ScenarioInfo) {
    let flag = match scenario.name.as_str() {
        "commit-errors" => "commit-error-rate",
        "broker-outage" => "outage",
        "reset" | "seek" => "reset-to",
        _ => return,
    };
    if scenario.flags.is_empty() {
        scenario.flags.push(flag.into());
    }
}

fn upgrade_trial(trial: &mut Trial) {
    for fault in &mut trial.faults {
        fault.is_kill |= fault.action == "SIGKILL";
    }
    if let Some(kill) = trial.worst_kill().cloned()
        && let Some(timeline) = &mut trial.timeline
        && timeline.killed.is_none()
    {
        timeline.killed = killed_from_offsets(timeline, &kill);
    }
}

/// `--fail-commit` became one form of `--request-fault`.
fn upgrade_workload(workload: &mut SavedWorkload) {
    let numbers = workload.more.remove("fail_commit").unwrap_or_default();
    let numbers = numbers.as_array().into_iter().flatten();
    let numbers = Vec::from_iter(numbers.map(ToString::to_string)).join(",");
    if !numbers.is_empty() {
        let fault = format!("OffsetCommit:reject={}@{numbers}", workload.commit_error);
        workload.request_fault.push(fault);
    }
}

/// Earlier files held only each partition's offsets. With one worker, their sum is its records.
fn killed_from_offsets(timeline: &Timeline, kill: &FaultOutcome) -> Option<Killed> {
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
