//! Seeded fault instants that cover whole commit cycles.

use std::time::Duration;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cases::{Case, Plan, WarmUpFigures};
use crate::driver::Client;
use crate::fault::{Need, RUN_UP, Scenario, WINDOW_SEARCH};
use crate::model::kinds::{Cadence, Sink};
use crate::model::spec::Trigger;
use crate::model::workload::Workload;
use crate::strategy::Definition;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::timing::GroupProtocol;

/// Java's default `max.poll.records`.
const USUAL_POLL: f64 = 500.0;
/// Over all of a strategy's trials. About one commit in four covers a record.
const RACES: u32 = 24;
const TIMER_MARGIN: Duration = Duration::from_millis(500);

/// The longest that a consumer works during a trial with timed faults. Each fault waits for a
/// commit and then for its phase, and the consumer may work on while the fault lasts.
pub fn working_time(scenario: &Scenario, workload: &Workload, cycle: Duration) -> Duration {
    if scenario.has(Need::Aim) {
        let searching = WINDOW_SEARCH + 2 * cycle;
        let rebalancing = Duration::from_secs(if workload.consumers > 1 { 8 } else { 0 });
        return searching + cycle + 2 * RUN_UP + rebalancing;
    }
    let lasting = scenario.peak_consumers(workload) > 1
        || scenario.has(Need::UnevenRate)
        || scenario.has(Need::NewPartitions);
    let meanwhile = if scenario.has(Need::WholeCluster) {
        // The consumer works through what it has fetched, and then waits up to 10 s to reconnect.
        workload.outage.0 + Duration::from_secs(12) + cycle
    } else if scenario.has(Need::Restarts) && scenario.has(Need::TwoConsumers) {
        Duration::from_secs(8) + (Duration::from_secs(1) + 2 * cycle) * workload.consumers
    } else if lasting {
        Duration::from_secs(8) + cycle
    } else {
        Duration::ZERO
    };
    (2 * cycle + 2 * RUN_UP + meanwhile) * workload.faults + 2 * cycle
}

/// What such a trial usually takes, without its recoveries.
pub fn usual_time(scenario: &Scenario, workload: &Workload, cycle: Duration) -> Duration {
    if scenario.has(Need::Aim) {
        return WINDOW_SEARCH + 4 * cycle;
    }
    let outage = if scenario.has(Need::WholeCluster) {
        workload.outage.0
    } else {
        Duration::ZERO
    };
    (cycle.mul_f64(1.5) + RUN_UP + outage) * workload.faults + cycle
}

/// The time between a consumer's commits, over which random faults are spread. `rate` is that of one consumer.
pub fn cycle(plan: &Plan, case: Case, rate: f64, warm_up_figures: WarmUpFigures) -> Duration {
    let seen = warm_up_figures.cycle.filter(|_| case.is_program());
    // A slow service may take longer over one poll's records than a timer would.
    let poll = plan
        .effects(case)
        .map(|_| Duration::from_secs_f64((USUAL_POLL / rate).min(60.0)));
    seen.unwrap_or_else(|| {
        case.strategy
            .cycle(&plan.workload(case), rate)
            .max(poll.unwrap_or_default())
    })
}

/// A stall that is long enough for the client's timer to commit, if the client may have a timer.
fn aimed_stall(case: Case, workload: &Workload) -> HumanDuration {
    let timer = match case.strategy.cadence {
        Cadence::ClientTimer | Cadence::Unknown => workload.auto_commit_interval.0,
        _ => Duration::ZERO,
    };
    let stall = (timer + TIMER_MARGIN).min(workload.stall.0);
    HumanDuration(stall.max(time_to_watch_auto_commits(
        case.strategy,
        case.client,
        workload,
    )))
}

/// Under KIP-848, Java's timer commits on a background thread, which races with the `poll` that set
/// it off. No stall brings that race out, so many of the timer's commits are watched.
pub fn time_to_watch_auto_commits(
    strategy: &Definition,
    client: &Client,
    workload: &Workload,
) -> Duration {
    let races = client.can.batches_by_fetch
        && strategy.cadence == Cadence::ClientTimer
        && workload.group_protocol == GroupProtocol::Consumer;
    let commits = RACES.div_ceil(workload.fault_runs * workload.working_consumers());
    (workload.auto_commit_interval.0 + TIMER_MARGIN) * commits * u32::from(races)
}

/// Where in the cycle each of one trial's faults falls.
///
/// Over all runs the cycle is cut into equal parts with one fault in each, so a dozen crashes
/// give a fair mean. Every strategy gets the same phases.
fn phases(workload: &Workload, run: u32, seed: u64) -> Vec<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (faults, parts) = (
        workload.faults as usize,
        workload.faults * workload.fault_runs,
    );
    let mut all: Vec<f64> = (0..parts)
        .map(|part| (f64::from(part) + random.random::<f64>()) / f64::from(parts))
        .collect();
    all.shuffle(&mut random);
    all[run as usize * faults..][..faults].to_vec()
}

/// The triggers, and whether they cover whole cycles. `rate` is that of one consumer.
pub fn triggers(
    plan: &Plan,
    case: Case,
    rate: f64,
    warm_up_figures: WarmUpFigures,
    records: u64,
) -> (Vec<Trigger>, bool) {
    let (workload, seed) = (&plan.workload(case), plan.seed);
    let Case {
        strategy, scenario, ..
    } = case;
    if scenario.fault.is_none() {
        return (Vec::new(), true);
    }
    if !workload.fault_at.is_empty() {
        let calls = workload.fault_at.iter().copied().map(Trigger::Call);
        return (calls.collect(), true);
    }
    let cycle = cycle(plan, case, rate, warm_up_figures);
    if scenario.has(Need::Aim) {
        let (cycle, stall) = (HumanDuration(cycle), aimed_stall(case, workload));
        // The proxy sees no commit to a database, so the kill is aimed inside a batch's transaction.
        let triggers = match strategy.sink {
            Sink::Store => vec![Trigger::Call(1 + workload.batch_size.min(records / 2))],
            _ => vec![Trigger::LossWindow { stall }, Trigger::Peak { cycle }],
        };
        return (triggers, true);
    }
    let phases = phases(workload, case.run, seed);
    if scenario.has(Need::EarlyFault) {
        // Half a cycle, because the client's timer has been running since before the first record.
        let within = (cycle.as_secs_f64() * rate / 2.0).min(records as f64);
        return (vec![Trigger::Call(1 + (phases[0] * within) as u64)], true);
    }
    // A SIGTERM that finds the worker inside its commit leaves no later commit to reject. At a
    // handler call the worker has a record being processed, which it will commit.
    let needs_a_record = scenario.has(Need::Rejection)
        && case.client.can.stops_at_calls
        && [Cadence::EachRecord, Cadence::EachBatch].contains(&strategy.cadence);
    let peak_rate = rate * f64::from(scenario.peak_consumers(workload));
    if !needs_a_record
        && records as f64 >= peak_rate * working_time(scenario, workload, cycle).as_secs_f64()
    {
        let phase = |(index, share)| Trigger::Phase {
            share,
            cycle: HumanDuration(cycle),
            commits: match strategy.cadence {
                Cadence::Never => 0,
                // Two commits give the trial a whole cycle.
                _ if index == 0 && scenario.has(Need::Cycles) => 2,
                _ => 1,
            },
        };
        return (phases.into_iter().enumerate().map(phase).collect(), true);
    }
    // Otherwise the backlog would be gone before a timed fault, so workers count calls instead.
    let share = (records / u64::from(workload.faults)).max(1);
    let per_cycle = match strategy.cadence {
        Cadence::EachBatch if workload.commit_interval.is_none() => {
            workload.batch_size * u64::from(workload.consumers)
        }
        _ => ((cycle.as_secs_f64() * rate * f64::from(workload.consumers)).round() as u64).max(1),
    };
    let lead = 1 + (RUN_UP.as_secs_f64() / cycle.as_secs_f64()) as u64;
    let whole_cycles = ((share / per_cycle).saturating_sub(1) / 2).min(lead) * per_cycle;
    let mut call = 0;
    let calls = phases.iter().map(|phase| {
        call += whole_cycles + 1 + (phase * per_cycle.min(share) as f64) as u64;
        Trigger::Call(call)
    });
    (calls.collect(), per_cycle <= share)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::spec::TrialSpec;

    #[test]
    fn every_part_of_the_cycle_gets_one_fault() {
        let workload = TrialSpec::example().workload;
        let mut parts: Vec<u32> = (0..6)
            .flat_map(|run| phases(&workload, run, 7))
            .map(|p| (p * 12.0) as u32)
            .collect();
        parts.sort();
        assert_eq!(parts, (0..12).collect::<Vec<_>>());
        assert_eq!(phases(&workload, 0, 7), phases(&workload, 0, 7));
        assert_ne!(phases(&workload, 0, 7), phases(&workload, 0, 8));
    }
}
