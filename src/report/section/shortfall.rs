//! When nothing fits: which limit binds, how near the best came, and what to change.

use crate::judge::choice::Choice;
use crate::judge::limits::{Limit, Miss, Unknown};
use crate::judge::ranking::Reason;
use crate::judge::{Design, Summary};
use crate::model::kinds::Cadence;
use crate::report::format::{count, counted, number, percent};
use crate::report::words::WATCH_REAL_EFFECTS;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::info::BrokerKind;

/// The design that misses the limits by least.
pub fn closest<'a>(choice: &Choice<'a>) -> Option<Design<'a>> {
    choice
        .nearest()
        .filter(|design| design.misses().next().is_some())
}

pub fn paragraphs(choice: &Choice) -> Vec<String> {
    let missed = closest(choice).filter(|_| !choice.is_too_close() && choice.ranking.eligible == 0);
    let why = missed.map(|design| {
        let each = design
            .misses()
            .filter_map(|miss| binding(choice, miss.limit));
        let all = each.reduce(|first, next| format!("{first} {next}"));
        all.unwrap_or("Each limit can be met, but not all of them by the same strategy.".into())
    });
    why.into_iter().chain(advice(choice)).collect()
}

/// The closest design, and what to change. The slide shows this too.
pub fn advice(choice: &Choice) -> Vec<String> {
    if choice.nearest().is_none() {
        return vec!["Every strategy in this run is wrong on purpose, never commits, broke its guarantee or could not be measured.".into()];
    }
    let mut sentences = Vec::new();
    if let Some(design) = closest(choice) {
        let (name, missed) = (design.full_name(), design.misses_in_words().join("; "));
        if choice.is_too_close() {
            return vec![format!(
                "{name} may meet the limits, but {missed}. {}",
                measure_for_longer(design)
            )];
        }
        let mut remedies = Vec::from_iter(design.misses().map(|miss| remedy(design, &miss)));
        remedies.dedup();
        sentences.push(format!("The closest is {name}: {missed}."));
        sentences.push(format!("What to change: {}", remedies.join(" ")));
    }
    let lossy = choice.ranking.passed_over.last();
    let lossy = lossy.filter(|(reason, _)| !matches!(reason, Reason::LinesMissing));
    sentences.extend(lossy.map(|(_, designs)| {
        format!(
            "{} does not protect against lost records. Use a strategy that does, or accept losses with --max-lost.",
            designs[0].full_name()
        )
    }));
    sentences
}

/// For a recommendation that noise may have decided.
pub fn contender(choice: &Choice) -> Option<String> {
    let design = choice.recommended().and(choice.contender())?;
    Some(format!(
        "{} would be better if it met the limits, but {}. {}",
        design.full_name(),
        design.misses_in_words().join("; "),
        measure_for_longer(design)
    ))
}

fn measure_for_longer(design: Design) -> String {
    if design
        .misses()
        .any(|miss| matches!(miss.found, Err(Unknown::LinesMissing)))
    {
        return WATCH_REAL_EFFECTS.into();
    }
    let flags = longer_paced_trials(design.summary);
    format!("Measure for longer: raise --runs for throughput, or {flags} for latency.")
}

/// What to do for a paced trial with more records.
pub fn longer_paced_trials(summary: &Summary) -> String {
    let workload = &summary.cell.workload;
    let flag = match (workload.budget, workload.num_records) {
        (Some(_), _) => "--budget",
        (None, Some(_)) => "--num-records",
        (None, None) => "--duration",
    };
    match summary.results.broker.kind {
        BrokerKind::Embedded => {
            format!("raise {flag} (with --broker local, which holds more records)")
        }
        _ => format!("raise {flag}"),
    }
}

/// `None` unless every candidate misses the limit.
fn binding(choice: &Choice, limit: Limit) -> Option<String> {
    let (best, miss) = choice.narrowest_miss(limit)?;
    let flag = match limit {
        Limit::Capacity => {
            let most = best
                .capacity()
                .map(|rate| format!(": the fastest processes {}", number(rate)));
            let offered = number(best.summary.offered()?);
            return Some(format!(
                "The workload is over capacity. No strategy keeps up with {offered} records/s{}.",
                most.unwrap_or_default()
            ));
        }
        Limit::Lost => "--max-lost",
        Limit::Duplicates => "--max-duplicates",
        Limit::Throughput => "--min-throughput",
        Limit::P99 => "--max-p99",
    };
    Some(format!(
        "No strategy is known to meet {flag} (the best result: {}).",
        best.miss_in_words(miss)
    ))
}

fn remedy(design: Design, miss: &Miss) -> String {
    if miss.excess().is_none() {
        return "Measure what is missing: raise --budget or --num-records, and see any trials that were left out.".into();
    }
    match miss.limit {
        Limit::Capacity | Limit::Throughput => more_capacity(design),
        Limit::Lost => {
            "Commit only what has been processed, as sync-per-batch and auto-store-after-handle do."
                .into()
        }
        Limit::Duplicates => fewer_duplicates(design),
        Limit::P99 => shorter_latency(design),
    }
}

fn more_threads(design: Design) -> &'static str {
    match design.strategy.threads {
        ..=1 => "handler threads with --strategy pool-watermark",
        _ => "raise --handler-threads",
    }
}

fn more_capacity(design: Design) -> String {
    let workload = &design.summary.cell.workload;
    let more = match design.consumers_needed() {
        Some(all) if design.shares_partitions() => {
            format!("consumers ({} in all would keep up)", count(all))
        }
        Some(all) if all <= workload.partitions.into() => format!(
            "consumers ({} in all would share the partitions equally and keep up)",
            count(all)
        ),
        Some(all) if all <= workload.consumers.into() => {
            "partitions, so that every consumer has some".into()
        }
        Some(all) => format!(
            "consumers and partitions (about {} of each in all)",
            count(all)
        ),
        None => "consumers".into(),
    };
    let blocked = design.blocked_share().filter(|&share| share > 0.1);
    let cadence = blocked.map(|share| {
        format!(
            " It spends {} of its time in commits, so committing less often helps too.",
            percent(share)
        )
    });
    format!(
        "Add {more}, or {}.{}",
        more_threads(design),
        cadence.unwrap_or_default()
    )
}

fn shorter_latency(design: Design) -> String {
    let (workload, limits) = (
        &design.summary.cell.workload,
        &design.summary.results.limits,
    );
    let handler_p99 = workload
        .handler_tail
        .slowest(0.01)
        .unwrap_or(workload.handler_time);
    if let Some(flush) = workload.flush_time {
        format!(
            "Records wait for their batch to fill, and then for a flush of {flush}. Lower --batch-size or --commit-interval, or raise --max-p99."
        )
    } else if Some(handler_p99) >= limits.max_p99 {
        format!(
            "The handler alone takes {handler_p99} at its p99, so make it faster or raise --max-p99."
        )
    } else if !workload.handler_tail.is_empty() || design.utilisation() > Some(0.5) {
        format!(
            "Records wait for those ahead of them. Add consumers, or {}.",
            more_threads(design)
        )
    } else {
        format!(
            "The group is lightly loaded, so the time goes on round trips of {}, fetches and any blocking commit. \
             Shorten those, or raise --max-p99.",
            workload.rtt
        )
    }
}

fn fewer_duplicates(design: Design) -> String {
    let (workload, results) = (&design.cell().workload, design.summary.results);
    if results.limits.max_duplicates == Some(0) {
        return "Offset commits alone cannot prevent both duplicates and losses. Write results and offsets in one transaction, as \
                external-store and transactional do.".into();
    }
    // If the design needs more consumers too, a crash will have more survivors to repeat records.
    let consumers = design
        .consumers_needed()
        .filter(|_| design.survivors_peak() > Some(0));
    let growth = consumers.map_or(1.0, |all| {
        all as f64 / f64::from(design.working_consumers())
    });
    let most = results.limits.max_duplicates.unwrap_or(1);
    let excess = growth
        * design
            .worst_duplicates()
            .map_or(most, |worst| worst.records) as f64
        / most as f64;
    let shorter = |time: HumanDuration| {
        HumanDuration::millis((time.0.as_secs_f64() * 1e3 / excess).max(1.0) as u64).to_string()
    };
    let cadence = match design.strategy.cadence {
        Cadence::EachBatch => Some(counted(
            (workload.batch_size as f64 / excess).max(1.0) as u64,
            "record",
        )),
        Cadence::Interval => Some(shorter(design.commit_interval())),
        Cadence::ClientTimer => Some(shorter(workload.auto_commit_interval)),
        _ => None,
    };
    let mut text = match (cadence, &results.tuning) {
        (Some(cadence), Some(_)) => format!("Commit about every {cadence}."),
        (Some(cadence), None) => {
            format!("Commit about every {cadence}. --tune finds the best value.")
        }
        (None, _) => "Commit sooner after each record.".into(),
    };
    if let Some(peak @ 1..) = design.survivors_peak()
        && !design.strategy.commits_on_revoke
    {
        text += &format!(
            " Committing when partitions are revoked (--strategy commit-on-revoke) avoids the other consumers' {}.",
            counted(peak, "duplicate")
        );
    }
    text
}
