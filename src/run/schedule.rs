//! Seeded fault instants that cover whole commit cycles.

use std::time::Duration;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::plan::Slot;
use crate::model::results::Cadence;
use crate::model::workload::Workload;
use crate::scenario::{self, Need};
use crate::strategy::Definition;
use crate::supervisor::{LEAD, Schedule};

/// The time between commits, for a consumer that handles `rate` records a second.
pub fn cycle(strategy: &Definition, workload: &Workload, rate: f64) -> Duration {
    let records = |count: u64| Duration::from_secs_f64(count as f64 / rate);
    match strategy.cadence {
        Cadence::EachRecord => records(1),
        Cadence::EachBatch => records(workload.batch_size).min(
            workload
                .commit_interval
                .map_or(Duration::MAX, |span| span.0),
        ),
        Cadence::Interval => workload.interval().0,
        Cadence::ClientTimer | Cadence::Unknown => workload.auto_commit_interval.0,
        // Any stretch will do: there is no cycle to be fair to.
        Cadence::Never => Duration::from_millis(500),
    }
}

/// The most that a consumer works during a trial with timed faults. For each fault it waits
/// for a commit and then for the phase, and it may work on while the fault lasts.
pub fn working_time(
    scenario: &scenario::Definition,
    workload: &Workload,
    cycle: Duration,
) -> Duration {
    let lasting = scenario.peak_consumers(workload) > 1
        || scenario.has(Need::Stalls)
        || scenario.has(Need::NewPartitions);
    let meanwhile = if lasting {
        Duration::from_secs(8) + cycle
    } else {
        Duration::ZERO
    };
    (2 * cycle + 2 * LEAD + meanwhile) * workload.faults + 2 * cycle
}

/// Where in the cycle each of one trial's faults falls.
///
/// Over all runs the cycle is cut into equal parts with one fault in each, so a dozen crashes
/// give a fair mean. Every strategy gets the same phases.
fn phases(workload: &Workload, run: u32, seed: u64) -> Vec<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (faults, parts) = (workload.faults as usize, workload.faults * workload.runs);
    let mut all: Vec<f64> = (0..parts)
        .map(|part| (f64::from(part) + random.random::<f64>()) / f64::from(parts))
        .collect();
    all.shuffle(&mut random);
    all[run as usize * faults..][..faults].to_vec()
}

/// The schedule, and whether it covers whole cycles.
pub fn choose(
    slot: Slot,
    workload: &Workload,
    (rate, seen_cycle): (f64, Option<Duration>),
    records: u64,
    seed: u64,
) -> (Schedule, bool) {
    let Slot {
        strategy,
        scenario,
        run,
        ..
    } = slot;
    if !workload.fault_at.is_empty() {
        return (Schedule::AtCalls(workload.fault_at.clone()), true);
    }
    let seen_cycle = seen_cycle.filter(|_| strategy.cadence == Cadence::Unknown);
    let (phases, cycle) = (
        phases(workload, run, seed),
        seen_cycle.unwrap_or_else(|| cycle(strategy, workload, rate)),
    );
    let group_rate = rate * f64::from(workload.consumers);
    if scenario.has(Need::EarlyFault) {
        // Half a cycle, because the client's timer has been running since before the first record.
        let within = (cycle.as_secs_f64() * rate / 2.0).min(records as f64);
        return (
            Schedule::AtCalls(vec![1 + (phases[0] * within) as u64]),
            true,
        );
    }
    let peak_rate = rate * f64::from(scenario.peak_consumers(workload));
    if records as f64 >= peak_rate * working_time(scenario, workload, cycle).as_secs_f64() {
        return (Schedule::AtPhases { phases, cycle }, true);
    }
    // The backlog would be gone before a timed fault, so workers count calls instead.
    let share = (records / u64::from(workload.faults)).max(1);
    let per_cycle = match strategy.cadence {
        Cadence::EachBatch if workload.commit_interval.is_none() => {
            workload.batch_size * u64::from(workload.consumers)
        }
        _ => ((cycle.as_secs_f64() * group_rate).round() as u64).max(1),
    };
    let whole_cycles = (share / per_cycle).saturating_sub(1) / 2 * per_cycle;
    let mut call = 0;
    let calls = phases.iter().map(|phase| {
        call += whole_cycles + 1 + (phase * per_cycle.min(share) as f64) as u64;
        call
    });
    (Schedule::AtCalls(calls.collect()), per_cycle <= share)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::strategy::find;

    #[test]
    fn every_part_of_the_cycle_gets_one_fault() {
        let workload = Workload::example();
        let mut parts: Vec<u32> = (0..6)
            .flat_map(|run| phases(&workload, run, 7))
            .map(|p| (p * 12.0) as u32)
            .collect();
        parts.sort();
        assert_eq!(parts, (0..12).collect::<Vec<_>>());
        assert_eq!(phases(&workload, 0, 7), phases(&workload, 0, 7));
        assert_ne!(phases(&workload, 0, 7), phases(&workload, 0, 8));
    }

    #[test]
    fn a_backlog_shorter_than_a_cycle_still_gets_its_faults_and_says_so() {
        let (schedule, whole) = choose(
            Slot {
                cell: 0,
                client: Default::default(),
                strategy: find("auto").unwrap(),
                scenario: scenario::ALL[2],
                run: 0,
            },
            &Workload::example(),
            (1000.0, None),
            2000,
            1,
        );
        let Schedule::AtCalls(calls) = schedule else {
            panic!("{schedule:?}")
        };
        assert!(
            !whole && calls.len() == 2 && calls[0] < calls[1] && calls[1] <= 2000,
            "{calls:?}"
        );
    }
}
