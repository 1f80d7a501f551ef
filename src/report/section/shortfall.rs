//! When nothing fits: which limit binds, how near the best came, and what to change.

use super::recommendation::described;
use crate::model::kinds::Cadence;
use crate::model::time::HumanDuration;
use crate::model::workload::DEFAULT_INTERVAL;
use crate::report::format::{count, counted, number, percent};
use crate::report::summary::Design;
use crate::report::summary::choice::Choice;
use crate::report::summary::limits::{Limit, Miss};

/// The share of its capacity at which a group still works off its bursts.
const COMFORTABLE: f64 = 0.8;

pub fn paragraphs(choice: &Choice) -> Vec<String> {
    let Some(nearest) = choice.nearest() else {
        return vec!["Controls, strategies that never commit, refuted claims and the unmeasured are ruled out.".into()];
    };
    let misses = Vec::from_iter(nearest.misses());
    let mut sentences =
        Vec::from_iter(misses.iter().filter_map(|miss| binding(choice, miss.limit)));
    if sentences.is_empty() {
        sentences.push("Each limit can be met, but not all of them by one design.".into());
    }
    let missed = Vec::from_iter(misses.iter().map(|miss| miss.text.as_str())).join("; ");
    sentences.push(format!("{} comes nearest: {missed}.", described(nearest)));
    let mut remedies = Vec::from_iter(misses.iter().map(|miss| remedy(nearest, miss)));
    remedies.dedup();
    vec![
        sentences.join(" "),
        format!("What to change: {}", remedies.join(" ")),
    ]
}

/// For a limit that every candidate misses.
fn binding(choice: &Choice, limit: Limit) -> Option<String> {
    let miss = |design: &Design| design.misses().find(|miss| miss.limit == limit);
    // One that falls behind has no p99 to offer.
    let rivals = choice
        .candidates
        .iter()
        .filter(|design| limit != Limit::P99 || !design.falls_behind());
    let misses: Option<Vec<_>> = rivals
        .map(|design| Some((*design, miss(design)?)))
        .collect();
    let excess = |miss: &Miss| miss.excess.unwrap_or(f64::MAX);
    let (best, miss) = misses?
        .into_iter()
        .min_by(|a, b| excess(&a.1).total_cmp(&excess(&b.1)))?;
    let flag = match limit {
        Limit::Capacity => {
            let most = best
                .capacity()
                .map(|rate| format!(": the fastest handles {}", number(rate)));
            let offered = number(best.summary.offered()?);
            return Some(format!(
                "The workload is over capacity. No design keeps up with {offered} records/s{}.",
                most.unwrap_or_default()
            ));
        }
        Limit::Lost => "--max-lost",
        Limit::Duplicates => "--max-duplicates",
        Limit::Throughput => "--min-throughput",
        Limit::P99 => "--max-p99",
    };
    Some(format!(
        "{flag} binds, as no design meets it (at best: {}).",
        miss.text
    ))
}

fn remedy(design: Design, miss: &Miss) -> String {
    let Some(excess) = miss.excess else {
        return "Measure what is missing: raise --budget or --num-records, and see any trials that were left out.".into();
    };
    match miss.limit {
        Limit::Capacity => more_capacity(
            design,
            design.summary.offered().map(|rate| rate / COMFORTABLE),
        ),
        Limit::Throughput => more_capacity(design, design.summary.results.limits.min_throughput),
        Limit::Lost => {
            "Commit only what has been handled, as sync-per-batch and auto-store-after-handle do."
                .into()
        }
        Limit::Duplicates => fewer_duplicates(design, excess),
        Limit::P99 => {
            let (workload, limits) = (
                &design.summary.cell.workload,
                &design.summary.results.limits,
            );
            let slow = workload
                .handler_tail
                .filter(|tail| tail.share > 0.01)
                .map_or(workload.handler_time, |tail| tail.time);
            match Some(slow) >= limits.max_p99 {
                true => format!("The handler alone takes {slow} at its p99, so make it faster or raise --max-p99."),
                false => "Records wait behind slow ones and behind commits. Add consumers, or handler threads with --strategy pool-watermark.".into(),
            }
        }
    }
}

fn more_capacity(design: Design, wanted: Option<f64>) -> String {
    let workload = &design.summary.cell.workload;
    let working = workload.consumers.min(workload.partitions);
    let rate = design
        .throughput()
        .map(|rate| rate.value)
        .or(design.capacity());
    let consumers = wanted.zip(rate).map(|(wanted, rate)| {
        ((wanted / rate * f64::from(working)).ceil() as u64).max(u64::from(working) + 1)
    });
    let partitions = u64::from(workload.partitions);
    let enough = consumers.map(|least| {
        match (least..=partitions).find(|&all| partitions.is_multiple_of(all)) {
            Some(all) => format!(
                " ({} in all would share the partitions equally and keep up)",
                count(all)
            ),
            None => format!(" (about {} in all, with as many partitions)", count(least)),
        }
    });
    let blocked = design.blocked_share().filter(|&share| share > 0.1);
    let cadence = blocked.map(|share| {
        format!(
            " It spends {} of its time in commits, so committing less often helps too.",
            percent(share)
        )
    });
    format!(
        "Add consumers{}, or handler threads with --strategy pool-watermark.{}",
        enough.unwrap_or_default(),
        cadence.unwrap_or_default()
    )
}

fn fewer_duplicates(design: Design, excess: f64) -> String {
    let (workload, results) = (&design.cell().workload, design.summary.results);
    if results.limits.max_duplicates == Some(0) {
        return "Kafka's offsets alone cannot rule out repeats without losses. Write effects and offsets together, as \
                external-store and transactional do.".into();
    }
    let shorter = |time: HumanDuration| {
        HumanDuration::millis((time.0.as_secs_f64() * 1e3 / excess).max(1.0) as u64).to_string()
    };
    let cadence = match design.strategy.cadence {
        Cadence::EachBatch => Some(counted(
            (workload.batch_size as f64 / excess).max(1.0) as u64,
            "record",
        )),
        Cadence::Interval => Some(shorter(
            workload.commit_interval.unwrap_or(DEFAULT_INTERVAL),
        )),
        Cadence::ClientTimer => Some(shorter(workload.auto_commit_interval)),
        _ => None,
    };
    let tune = if results.tuning.is_some() {
        ""
    } else {
        " --tune finds the best cadence."
    };
    let survivors = design
        .survivors_peak()
        .filter(|&peak| peak > 0 && !design.strategy.commits_on_revoke);
    let parts = [
        Some(
            cadence.map_or("Commit sooner after each record.".into(), |cadence| {
                format!("Commit about every {cadence}.{tune}")
            }),
        ),
        survivors.map(|peak| {
            format!(
                "A commit on revoke (--strategy commit-on-revoke) spares the survivors' {}.",
                counted(peak, "repeat")
            )
        }),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}
