//! Warnings that follow from the flags alone, before anything has run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::cases::{Case, Plan};
use super::settings;
use crate::model::kinds::{Cadence, Input};
use crate::model::workload::balance;
use commitbench_core::time::HumanDuration;

/// Kafka's default `max.poll.interval.ms`.
pub const USUAL_POLL_LIMIT: Duration = Duration::from_secs(300);

fn built_in(plan: &Plan) -> impl Iterator<Item = Case> {
    plan.cases()
        .filter(|case| case.run == 0 && !case.is_program())
}

/// The strategies that could not keep up even if the broker took no time at all.
pub fn over_capacity(plan: &Plan) -> Vec<String> {
    let mut behind: BTreeMap<(u64, u32, u64), BTreeSet<&str>> = BTreeMap::new();
    for case in built_in(plan) {
        let workload = &plan.workload(case);
        // Under --tune the batch is still to be chosen.
        let each = match plan.tunes() && case.strategy.cadence != Cadence::EachRecord {
            true => case.strategy.handler_rate(workload),
            false => case.strategy.rate(workload, workload.rtt.0.as_secs_f64()),
        };
        let most = each
            * f64::from(workload.working_consumers())
            * balance(
                workload.partitions,
                workload.consumers,
                case.shares_partitions,
            );
        if most < workload.throughput as f64
            && (workload.demand.is_some() || case.scenario.input == Input::Paced)
        {
            let key = (workload.throughput, workload.consumers, most.round() as u64);
            behind.entry(key).or_default().insert(case.strategy.name);
        }
    }
    let sentence = |((offered, consumers, most), names): (_, BTreeSet<&str>)| {
        format!(
            "over capacity: with --consumers {consumers}, {} can handle at most {most} of the {offered} records/s offered. \
             Add consumers or handler threads.",
            Vec::from_iter(names).join(", ")
        )
    };
    behind.into_iter().map(sentence).collect()
}

/// Warns of a batch that takes longer than `max.poll.interval.ms`, which no trial would show as the
/// built-in loop polls for each record, or longer than a share group's `lock` on its records.
pub fn evictions(plan: &Plan, lock: HumanDuration) -> BTreeSet<String> {
    let sentence = |case: Case| {
        let workload = &plan.cells[case.cell].workload;
        let limit = settings::poll_limit(plan, case).unwrap_or(USUAL_POLL_LIMIT);
        let threads = f64::from(case.strategy.handler_threads(workload));
        let batch = workload
            .mean_handler_time()
            .mul_f64(workload.batch_size as f64 / threads);
        let batch = batch.max(workload.longest_handler_time());
        if case.shares_partitions {
            return (batch > lock.0).then(|| {
                format!(
                    "A batch of {} takes {}, and a share group locks its records for {lock}. They are then delivered again, \
                     with no crash. Lower --batch-size, or raise the broker's group.share.record.lock.duration.ms.",
                    workload.batch_size,
                    HumanDuration::millis(batch.as_millis() as u64)
                )
            });
        }
        (case.strategy.cadence == Cadence::EachBatch && batch > limit).then(|| {
            format!(
                "A batch of {} takes {}, and max.poll.interval.ms allows {}. A client that takes a whole batch in each poll, \
                 as Java's does, is evicted from its group. A loop that polls for each record is not. Lower --batch-size or raise that limit.",
                workload.batch_size,
                HumanDuration::millis(batch.as_millis() as u64),
                HumanDuration(limit)
            )
        })
    };
    built_in(plan).filter_map(sentence).collect()
}
