//! How long a trial on a backlog lasts without faults: as long as its figures need, within the budget.

use std::time::Duration;

use crate::model::kinds::Cadence;
use crate::model::workload::Workload;
use crate::strategy::Definition;

pub const LONGEST_TUNED_CYCLE: Duration = Duration::from_secs(3);
/// The samples that a p99 needs, over all the trials.
const P99_SAMPLES: u32 = 100;
/// A trial lasts this many commit cycles, so that it is sure to hold a whole one.
pub(super) const CYCLES: f64 = 2.3;
/// A consumer's first and last flushes may lie outside the time in which all of them work.
pub(super) const SPARE_FLUSHES: f64 = 2.0;
/// The slow records that a rate needs in each trial.
const SLOW_FOR_A_RATE: f64 = 3.0;
/// The lag behind slow records settles only after this multiple of one's handler time.
pub(super) const TAIL_LENGTHS: f64 = 10.0;

/// `rate` is that of one consumer. A client's timer costs the loop nothing, so a trial waits for
/// it only where it `needs_cycles` to show the worst crash.
pub fn on_backlog(
    strategy: &Definition,
    workload: &Workload,
    rate: f64,
    needs_cycles: bool,
) -> Option<Duration> {
    let (consumers, mut needs) = (workload.working_consumers(), Vec::new());
    let tails = workload.tails_that_affect_throughput();
    let cycle = strategy.cycle(workload, rate).as_secs_f64();
    let flushes = workload.flush_cycle(strategy.cadence, strategy.handler_threads(workload));
    needs.push((CYCLES + SPARE_FLUSHES) * flushes);
    if strategy.cadence.is_by_hand() || needs_cycles && strategy.cadence == Cadence::ClientTimer {
        needs.push(CYCLES * cycle + SPARE_FLUSHES * flushes);
        // Slow records make some cycles much longer than the mean.
        needs.extend(
            tails
                .iter()
                .map(|tail| CYCLES * (1.5 * cycle + tail.time.0.as_secs_f64())),
        );
    }
    if strategy.cadence.is_by_hand() {
        let margin = if tails.is_empty() { 1.04 } else { 1.2 };
        needs.push(margin * f64::from(P99_SAMPLES.div_ceil(workload.runs * consumers)) * cycle);
    }
    for tail in tails {
        needs.push(SLOW_FOR_A_RATE / (tail.share * rate * f64::from(consumers)));
        // Every worker must finish some records, and a pool overlaps its slow ones.
        let lengths = if strategy.handler_threads(workload) > 1 {
            TAIL_LENGTHS
        } else {
            CYCLES
        };
        needs.push(lengths * tail.time.0.as_secs_f64());
    }
    within_budget(workload, needs)
}

/// In seconds: the longest commit cycle that a trial is sure to hold whole.
pub fn longest_cycle(workload: &Workload) -> f64 {
    let cycles = CYCLES.ceil() + workload.flush_time.map_or(0.0, |_| SPARE_FLUSHES);
    workload.duration.map_or(f64::MAX, |time| {
        time.0.as_secs_f64().max(share_of_budget(workload)) / cycles
    })
}

fn share_of_budget(workload: &Workload) -> f64 {
    workload.budget.map_or(0.0, |budget| {
        budget.0.as_secs_f64() / f64::from(workload.runs)
    })
}

/// The longest of `needs`, in seconds, that the budget allows, and at least `--duration`.
fn within_budget(workload: &Workload, needs: Vec<f64>) -> Option<Duration> {
    let most = share_of_budget(workload);
    let longest = needs
        .into_iter()
        .filter(|&need| need <= most)
        .fold(0.0, f64::max);
    Some(
        workload
            .duration?
            .0
            .max(Duration::from_millis((1e3 * longest).ceil() as u64)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::spec::TrialSpec;
    use crate::model::tail::Tail;
    use crate::strategy::find;
    use commitbench_core::time::HumanDuration;

    #[test]
    fn a_trial_is_as_long_as_its_figures_need_and_the_budget_allows() {
        let mut workload = TrialSpec::example().workload;
        let millis = |name, workload: &Workload, rate| {
            on_backlog(find(name).unwrap(), workload, rate, false)
                .unwrap()
                .as_millis()
        };
        assert_eq!(millis("async", &workload, 1000.0), 1000);
        workload.budget = Some(HumanDuration::millis(30_000));
        assert_eq!(
            ["async", "auto", "sync-per-interval"]
                .map(|name| millis(name, &workload, 1000.0) / 100),
            [17, 10, 23]
        );
        workload.handler_tail.0.push(Tail {
            share: 0.002,
            time: HumanDuration::millis(100),
        });
        assert_eq!(millis("auto", &workload, 500.0), 3000);
    }
}
