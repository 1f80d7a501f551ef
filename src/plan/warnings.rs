//! Warnings that follow from the flags alone, before anything has run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::cases::{Case, Plan};
use super::settings;
use crate::model::kinds::{Cadence, Input};
use crate::model::workload::{HandlerMode, Workload, balance};
use commitbench_core::time::HumanDuration;

/// Kafka's default `max.poll.interval.ms`.
pub const USUAL_POLL_LIMIT: Duration = Duration::from_secs(300);
/// Beyond this many records or bytes a second, the client and the machine may set the rate, and not the handler.
const SUREST_RATE: f64 = 20_000.0;
const SUREST_BYTES: f64 = 5e6;
const OVER_CAPACITY: &str = "over capacity";
/// A figure that follows from a timer must be this far over its limit.
const TIMER_MARGIN: f64 = 1.2;

fn built_in(plan: &Plan) -> impl Iterator<Item = Case> {
    plan.cases_with_copies()
        .filter(|case| case.run == 0 && !case.is_program())
}

/// What the strategies could not do, even if the broker took no time at all.
pub fn by_arithmetic(plan: &Plan) -> Vec<String> {
    let mut warnings = Vec::new();
    for (index, cell) in plan.cells.iter().enumerate() {
        let (mut ruled_out, mut is_hopeless) = (BTreeMap::<_, BTreeSet<_>>::new(), true);
        let must_keep_up = cell.workload.demand.is_some() || plan.limits.max_p99.is_some();
        for (strategy, client) in plan.contenders() {
            let case = Case::steady(index, strategy, client);
            let reasons = objections(plan, case).filter(|_| !case.is_program());
            let reasons = Vec::from_iter(reasons);
            is_hopeless &= reasons
                .iter()
                .any(|(what, _)| must_keep_up || what != OVER_CAPACITY);
            for reason in reasons {
                ruled_out.entry(reason).or_default().insert(strategy.name);
            }
        }
        let mut own = Vec::from_iter(ruled_out.into_iter().map(|((what, why), names)| {
            format!("{what}: {} {why}", Vec::from_iter(names).join(", "))
        }));
        own.extend(
            (is_hopeless && plan.limits.any()).then(|| "no strategy can meet the limits.".into()),
        );
        let swept = crate::judge::label(&cell.swept);
        warnings.extend(own.into_iter().map(|text| match swept.as_str() {
            "" => text,
            swept => format!("at {swept}, {text}"),
        }));
    }
    warnings
}

/// Each is a few words that come before the strategy's name, and a sentence that follows it.
fn objections(plan: &Plan, case: Case) -> impl Iterator<Item = (String, String)> {
    let (workload, limits, strategy) = (&plan.workload(case), &plan.limits, case.strategy);
    // Under --tune the cadence is still to be chosen.
    let is_tuned = plan.tunes() && strategy.cadence != Cadence::EachRecord;
    let each = match is_tuned {
        true => strategy.handler_rate(workload),
        false => strategy.rate(workload, workload.rtt.0.as_secs_f64()),
    };
    let rate = each * f64::from(workload.working_consumers());
    let capacity = rate
        * balance(
            workload.partitions,
            workload.consumers,
            case.shares_partitions,
        );
    let is_offered = workload.demand.is_some()
        || plan
            .scenarios
            .iter()
            .any(|scenario| scenario.input == Input::Paced);
    let over_capacity = (is_offered && capacity < workload.throughput as f64).then(|| {
        let why = format!(
            "can process at most {capacity:.0} of the {} records/s, with --consumers {}. Add consumers or handler threads.",
            workload.throughput, workload.consumers
        );
        (OVER_CAPACITY.into(), why)
    });
    let too_slow = limits
        .min_throughput
        .filter(|&least| rate < least)
        .map(|least| {
            let why = format!(
                "can process at most {rate:.0} records/s. Add consumers or handler threads."
            );
            (format!("--min-throughput {least} is out of reach"), why)
        });
    let least_p99 = HumanDuration(
        workload.handler_p99().0 + workload.flush_time.unwrap_or_default().0 + workload.rtt.0 / 2,
    );
    let too_late = limits.max_p99.filter(|&most| least_p99 > most).map(|most| {
        let why = format!("cannot get under {least_p99}, which is the p99 of the handler, any flush and half a round trip.");
        (format!("--max-p99 {most} is out of reach"), why)
    });
    let repeated = least_worst_crash(case, workload, each).filter(|_| !is_tuned);
    let too_many = limits
        .max_duplicates
        .zip(repeated)
        .filter(|(most, least)| least > most)
        .map(|(most, least)| {
            let why = format!(
                "can duplicate {least} or more in a crash. Commit more often, or add --tune."
            );
            (format!("--max-duplicates {most} is out of reach"), why)
        });
    [over_capacity, too_slow, too_late, too_many]
        .into_iter()
        .flatten()
}

/// A crash just before a commit duplicates the records of a whole commit cycle. `rate` is that of one consumer.
fn least_worst_crash(case: Case, workload: &Workload, rate: f64) -> Option<u64> {
    let surest = SUREST_RATE.min(SUREST_BYTES / f64::from(workload.record_size));
    let (strategy, rate) = (case.strategy, rate.min(surest));
    let by_time = (strategy.cycle(workload, rate).as_secs_f64() * rate / TIMER_MARGIN) as u64;
    let records = match strategy.cadence {
        _ if strategy.claims.forbids_duplicates() || case.shares_partitions => return None,
        Cadence::EachRecord => 1,
        Cadence::EachBatch if case.client.can.batches_by_fetch => return None,
        Cadence::EachBatch if workload.commit_interval.is_none() => workload.batch_size,
        _ if workload.handler_mode == HandlerMode::Burn => return None,
        Cadence::EachBatch | Cadence::Interval | Cadence::ClientTimer => by_time,
        Cadence::Never | Cadence::Unknown => return None,
    };
    let in_backlog = workload
        .num_records
        .map_or(u64::MAX, |all| all / u64::from(workload.consumers));
    Some(records.min(in_backlog))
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
