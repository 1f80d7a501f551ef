//! From flags to a plan: defaults filled in, contradictions refused.

use std::hash::{BuildHasher, RandomState};

use anyhow::Result;

use super::flags::RunFlags;
use crate::broker::Target;
use crate::client::settings::ClientSettings;
use crate::model::error::refuse;
use crate::model::time::Span;
use crate::model::workload::{CrashPoint, GroupProtocol, Workload};
use crate::run::plan::{Cell, Plan};
use crate::strategy::Role;
use crate::{scenario, strategy};

/// `words` are the arguments that `flags` came from.
pub fn plan(flags: &RunFlags, words: impl Iterator<Item = String>) -> Result<Plan> {
    let mut settings = ClientSettings::default();
    let target = match &flags.bootstrap_server {
        Some(servers) => {
            settings
                .common
                .insert("bootstrap.servers".into(), servers.clone());
            Target::External
        }
        None => Target::Embedded,
    };
    let seed = flags
        .seed
        .unwrap_or_else(|| RandomState::new().hash_one(0) >> 32);
    let plan = Plan {
        strategies: select(strategy::ALL, &flags.strategy, |s| {
            (s.name, s.role == Role::Core)
        }),
        scenarios: select(scenario::ALL, &flags.scenario, |s| (s.name, true)),
        cells: vec![Cell {
            workload: workload(flags, &target)?,
        }],
        target,
        settings,
        seed,
        command: command(words, seed),
    };
    plan.validate()?;
    Ok(plan)
}

/// `describe` gives an item's name, and whether it runs by default.
fn select<T>(
    all: &[&'static T],
    asked: &[String],
    describe: impl Fn(&T) -> (&str, bool),
) -> Vec<&'static T> {
    let wanted = |item: &&T| {
        let (name, by_default) = describe(item);
        if asked.is_empty() {
            by_default
        } else {
            asked.iter().any(|asked| asked == name || asked == "all")
        }
    };
    all.iter().copied().filter(wanted).collect()
}

fn ascending(numbers: &[u64]) -> Vec<u64> {
    numbers
        .iter()
        .copied()
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

fn workload(flags: &RunFlags, target: &Target) -> Result<Workload> {
    let fault_at = ascending(&flags.fault_at);
    let exact = !fault_at.is_empty();
    let default_duration = flags
        .num_records
        .is_none()
        .then_some(Span::millis(if flags.quick { 400 } else { 1000 }));
    let default_rtt = Span::millis(if matches!(target, Target::External) {
        0
    } else {
        2
    });
    let workload = Workload {
        num_records: flags.num_records,
        record_size: flags.record_size,
        partitions: flags.partitions.unwrap_or(3 * flags.consumers),
        consumers: flags.consumers,
        duration: flags.duration.or(default_duration),
        throughput: flags.throughput,
        batch_size: flags.batch_size,
        commit_interval: flags.commit_interval,
        auto_commit_interval: flags.auto_commit_interval.unwrap_or(Span::millis(5000)),
        handler_time: flags.handler_time,
        rtt: flags.rtt.unwrap_or(default_rtt),
        runs: flags
            .runs
            .unwrap_or(if flags.quick || exact { 1 } else { 6 }),
        faults: if exact {
            fault_at.len() as u32
        } else {
            flags.faults.unwrap_or(if flags.quick { 1 } else { 2 })
        },
        fault_at,
        crash_point: flags.crash_point.unwrap_or(CrashPoint::AfterHandle),
        fail_commit: ascending(&flags.fail_commit),
        commit_error: flags.commit_error.clone(),
        group_protocol: flags.group_protocol.unwrap_or(GroupProtocol::Classic),
    };
    // Later faults may lie past the count, since replays are calls too. The first cannot.
    if let (Some(&first), Some(records)) = (workload.fault_at.first(), workload.num_records)
        && first > records
    {
        refuse!(
            "--fault-at {first} would never come, with only {records} records. Lower it or raise --num-records."
        );
    }
    Ok(workload)
}

/// The command as typed, with its seed and without its folder.
fn command(mut words: impl Iterator<Item = String>, seed: u64) -> String {
    let mut kept = vec!["commitbench".to_owned(), "run".to_owned()];
    while let Some(word) = words.next() {
        match word.as_str() {
            "--out" | "--seed" => drop(words.next()),
            _ if word.starts_with("--out=") || word.starts_with("--seed=") => {}
            _ => kept.push(word),
        }
    }
    kept.extend(["--seed".to_owned(), seed.to_string()]);
    shlex::try_join(kept.iter().map(String::as_str)).unwrap_or_default()
}
