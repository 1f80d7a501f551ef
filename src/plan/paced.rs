//! A paced trial: its records, how long it lasts, and whether other trials could move its latency.
//!
//! Its length is fixed beforehand. A trial that stopped as soon as its interval looked tight would
//! favour the calm stretches, and so give too low a p99.

use std::time::Duration;

use super::cases::{Case, Plan, WarmUpFigures};
use super::length::{CYCLES, SPARE_FLUSHES, TAIL_LENGTHS};
use crate::fault::Need;
use crate::model::burst::Burst;
use crate::model::kinds::{Cadence, Input, Sink};
use crate::model::pace::{LEAD_IN, Pace};
use crate::model::queue::{Queue, Traffic};
use crate::model::workload::Workload;
use commitbench_core::time::{HumanDuration, Nanos};

const LEAST_SECONDS: f64 = 2.5;
/// With fewer, the upper end of a p99's interval would lie beyond the largest sample.
const SAMPLES: f64 = 440.0;
const SLOW_RECORDS: f64 = 30.0;
/// These give a p99 to within about a third, and to within about a tenth.
const RELAXATIONS: f64 = 250.0;
const RELAXATIONS_NEAR_A_LIMIT: f64 = 2500.0;
/// Trials that share two cores add a few milliseconds to each other's p99.
const SECONDS_ABOVE_NOISE: f64 = 0.05;
/// They also add up to this many seconds to a round trip.
const NOISE: f64 = 0.0015;
/// The share of a consumer's spare time that this may take. A lower bound lies far under the measured p99, and so can stand more.
const TOLERATED: f64 = 0.1;
const TOLERATED_FOR_A_BOUND: f64 = 0.5;
/// The usual load before a burst, and after the lag should have drained.
const SECONDS_AROUND_A_BURST: f64 = 2.0;
/// A combination of a sweep keeps at least this much of the time for `paced`.
const LEAST_SHARED_SECONDS: f64 = 30.0;

/// `warm_up_figures` gives the capacity once it has been measured.
pub fn queue(plan: &Plan, case: Case, warm_up_figures: WarmUpFigures) -> Queue {
    let workload = &plan.workload(case);
    let strategy = case.strategy;
    let rate =
        capacity(case, workload, warm_up_figures).unwrap_or(most_by_arithmetic(case, workload));
    let on_backlog = strategy.cycle(workload, rate / f64::from(workload.working_consumers()));
    let commit = on_backlog
        .mul_f64(warm_up_figures.blocked_share)
        .max(workload.rtt.0);
    let traffic = Traffic {
        offered: workload.throughput as f64,
        arrivals: workload.arrivals,
        partitions: workload.partitions,
        consumers: workload.consumers,
        shares_partitions: case.shares_partitions,
        handler_deviation: (!case.is_program())
            .then(|| workload.handler_tail.deviation(workload.handler_time.0)),
        handler_threads: strategy.handler_threads(workload),
        cadence: strategy.cadence,
        batch_size: workload.batch_size,
        commit_interval: workload.commit_interval,
        commit_wait: (!strategy.commits_async).then_some(commit.as_secs_f64()),
    };
    traffic.queue(rate)
}

fn most_by_arithmetic(case: Case, workload: &Workload) -> f64 {
    let each = case.strategy.rate(workload, workload.rtt.0.as_secs_f64());
    each * f64::from(workload.working_consumers())
}

/// A built-in strategy's warm-up may have held no commit, so its rate is capped at what the commits' round trips allow.
pub fn capacity(case: Case, workload: &Workload, warm_up_figures: WarmUpFigures) -> Option<f64> {
    match case.is_program() {
        true => warm_up_figures.capacity,
        false => Some(
            warm_up_figures
                .capacity?
                .min(most_by_arithmetic(case, workload)),
        ),
    }
}

/// The time from one flush to the next, if the handler buffers.
fn flush_cycle(workload: &Workload) -> f64 {
    workload.flush_time.map_or(0.0, |_| {
        workload.fill_seconds(Cadence::EachBatch, workload.offered_to_each())
            + workload.flush_seconds()
    })
}

/// In seconds, and only good for planning.
fn rough_p99(workload: &Workload, queue: &Queue) -> f64 {
    (workload.rtt.0 + workload.handler_p99().0).as_secs_f64()
        + flush_cycle(workload)
        + queue.p99_of_waiting()
}

/// Whether a busier machine would hardly move the p99 or the time to drain. It lengthens each blocking
/// commit, and near capacity a small loss of capacity lengthens the queue by much.
pub fn tolerates_other_trials(plan: &Plan, case: Case, warm_up_figures: WarmUpFigures) -> bool {
    let (workload, queue) = (&plan.workload(case), queue(plan, case, warm_up_figures));
    let strategy = case.strategy;
    let blocks = strategy.cadence.is_by_hand() && !strategy.commits_async;
    let round_trips = f64::from(blocks)
        * if strategy.sink == Sink::None {
            1.0
        } else {
            3.0
        };
    let cycle = strategy.cycle(workload, workload.offered_to_each());
    let lost_share = NOISE * round_trips / cycle.as_secs_f64();
    let has_burst = workload.burst.is_some();
    let is_a_bound = !has_burst
        && seconds(plan, case, warm_up_figures).is_some_and(|time| time < queue.settling_time());
    let tolerated = if is_a_bound {
        TOLERATED_FOR_A_BOUND
    } else {
        TOLERATED
    };
    lost_share < tolerated * (1.0 - queue.utilisation)
        && (has_burst || rough_p99(workload, &queue) > SECONDS_ABOVE_NOISE)
}

/// Has the combinations of a sweep share one budget for `paced`. Those that need little get all of it,
/// and the others divide the rest equally.
pub fn share_budget(plan: &mut Plan) {
    let Some(budget) = plan.cells[0].workload.paced_budget else {
        return;
    };
    let need = |cell| {
        let cases = plan
            .cases_of(cell)
            .filter(|case| case.scenario.input == Input::Paced && !case.scenario.has(Need::Burst));
        let each = cases.filter_map(|case| seconds(plan, case, WarmUpFigures::default()));
        each.fold(0.0, f64::max) * f64::from(plan.cells[cell].workload.paced_runs)
    };
    let mut needs = Vec::from_iter((0..plan.cells.len()).map(need));
    needs.sort_by(f64::total_cmp);
    let (mut left, mut share) = (budget.0.as_secs_f64(), 0.0);
    for (served, need) in needs.iter().enumerate() {
        share = left / (needs.len() - served) as f64;
        left -= need.min(share);
    }
    let share = Duration::from_secs_f64(share.max(LEAST_SHARED_SECONDS).ceil());
    for cell in &mut plan.cells {
        cell.workload.paced_budget = Some(budget.min(HumanDuration(share)));
    }
}

/// The seconds that each of the strategy's trials needs, within the budget. `None` if `--num-records` alone decides.
fn seconds(plan: &Plan, case: Case, warm_up_figures: WarmUpFigures) -> Option<f64> {
    let workload = &plan.workload(case);
    let least = workload.duration?.0.as_secs_f64();
    let Some(budget) = workload.paced_budget else {
        return Some(least);
    };
    let (queue, runs) = (
        queue(plan, case, warm_up_figures),
        f64::from(workload.paced_runs),
    );
    let (rate, most) = (
        workload.throughput as f64 * runs,
        budget.0.as_secs_f64() / runs,
    );
    let mut needs = vec![LEAST_SECONDS / runs];
    // Over capacity there is no p99 to find.
    if queue.utilisation < 1.0 {
        let is_near_a_limit = plan.limits.max_p99.is_some_and(|limit| {
            (0.5..2.0).contains(&(limit.0.as_secs_f64() / rough_p99(workload, &queue)))
        });
        let relaxations = if is_near_a_limit {
            RELAXATIONS_NEAR_A_LIMIT
        } else {
            RELAXATIONS
        };
        // The last buffer is left out, as the end of the input cuts it short.
        let flush = flush_cycle(workload);
        let mut timed = vec![
            SAMPLES / rate + 1.3 * flush,
            (CYCLES + SPARE_FLUSHES) * flush,
            relaxations / queue.relaxations_in(runs),
            1.1 * queue.settling_time(),
        ];
        for tail in workload.tails_that_affect_throughput() {
            timed.extend([
                SLOW_RECORDS / (tail.share * rate),
                TAIL_LENGTHS * tail.time.0.as_secs_f64(),
            ]);
        }
        needs.extend(timed.into_iter().map(|seconds| seconds / (1.0 - LEAD_IN)));
    }
    Some(needs.into_iter().fold(0.0, f64::max).min(most).max(least))
}

/// Long enough to show the usual lag, with whole flushes and slow records.
fn seconds_around_a_burst(workload: &Workload) -> f64 {
    let slowest = workload.longest_handler_time().as_secs_f64();
    SECONDS_AROUND_A_BURST
        .max(4.0 * (flush_cycle(workload) + slowest + workload.rtt.0.as_secs_f64()))
}

/// Those before the burst, in it, and for `drain` seconds after it.
fn records_with_burst(workload: &Workload, burst: Burst, drain: f64) -> u64 {
    let seconds = 2.0 * seconds_around_a_burst(workload) + burst.seconds_of_usual_load() + drain;
    (seconds * workload.throughput as f64).ceil() as u64
}

/// The fewest records that the flags allow.
pub fn least_records(workload: &Workload) -> u64 {
    match workload.burst {
        Some(burst) => records_with_burst(workload, burst, 0.0),
        None => within_flags(workload, workload.duration.map(|time| time.0.as_secs_f64())),
    }
}

fn within_flags(workload: &Workload, seconds: Option<f64>) -> u64 {
    let timed = seconds.map(|seconds| (seconds * workload.throughput as f64).ceil() as u64);
    let records = workload.num_records.into_iter().chain(timed).min();
    records.unwrap_or(1).max(1)
}

/// The trial's arrivals, from a start of 0. The topic has room for `most` records.
pub fn pace(plan: &Plan, case: Case, warm_up_figures: WarmUpFigures, most: u64) -> Pace {
    let workload = &plan.workload(case);
    let (queue, budget) = (
        queue(plan, case, warm_up_figures),
        workload.drain_budget.unwrap_or_default(),
    );
    let records = match workload.burst {
        // Over capacity the lag never drains.
        Some(_) if queue.utilisation >= 1.0 => least_records(workload),
        Some(burst) => {
            let drain = queue.longest_drain(burst).min(budget.0.as_secs_f64());
            records_with_burst(workload, burst, drain)
        }
        None => within_flags(workload, seconds(plan, case, warm_up_figures)),
    };
    let lead_in = (1e9 * seconds_around_a_burst(workload)) as Nanos;
    Pace {
        start: 0,
        per_second: workload.throughput,
        partitions: workload.partitions,
        arrivals: workload.arrivals,
        seed: plan.seed_of(case),
        records: records.min(most).max(least_records(workload)),
        burst: workload.burst.map(|burst| (lead_in, burst)),
    }
}
