//! What queueing theory says of a consumer group under a paced load: how long its queue takes to
//! forget the past, and so how long a trial must last. The report takes no p99 from here,
//! but widens a measured p99's interval by it, or gives that p99 as a lower bound.

use super::burst::Burst;
use super::kinds::Cadence;
use super::pace::Arrivals;
use super::workload::{DEFAULT_INTERVAL, balance, working_consumers};
use commitbench_core::time::HumanDuration;

/// A trial lasts this many relaxation times at least, so that its start from an empty queue is soon behind it.
const RELAXATIONS_TO_SETTLE: f64 = 30.0;
/// It also holds this many blocking commits, if they delay at least this share of the records.
const CYCLES_TO_SETTLE: f64 = 3.0;
const WEIGHTY_SHARE: f64 = 0.004;
/// With fewer relaxation times over all its consumers, a trial may meet no queue as long as the p99's.
pub const RELAXATIONS_FOR_A_P99: f64 = 100.0;
/// The machine's own jitter, as a squared coefficient of variation.
const LEAST_VARIABILITY: f64 = 0.05;

pub struct Traffic {
    /// Records per second.
    pub offered: f64,
    pub arrivals: Arrivals,
    pub partitions: u32,
    pub consumers: u32,
    pub shares_partitions: bool,
    /// The standard deviation of the handler's time in seconds. `None` if it is not known.
    pub handler_deviation: Option<f64>,
    pub handler_threads: u32,
    pub cadence: Cadence,
    pub batch_size: u64,
    pub commit_interval: Option<HumanDuration>,
    /// The seconds for which the loop waits for each commit. `None` if it goes on meanwhile.
    pub commit_wait: Option<f64>,
}

/// That of the consumers which have the most partitions.
#[derive(Clone, Copy)]
pub struct Queue {
    /// The share of its time that such a consumer works.
    pub utilisation: f64,
    /// How many there are.
    pub consumers: f64,
    /// The mean wait of a record that has to wait, in seconds.
    wait: f64,
    /// The seconds between blocking commits, or 0 if they cannot move a p99.
    commit_cycle: f64,
}

impl Traffic {
    /// `group_rate` is what the whole group handles in a second on a backlog.
    pub fn queue(&self, group_rate: f64) -> Queue {
        let (partitions, shares) = (self.partitions, self.shares_partitions);
        let queues = match shares {
            true => 1,
            false => working_consumers(partitions, self.consumers, shares).max(1),
        };
        let record_time = f64::from(queues) / group_rate;
        let utilisation = self.offered / group_rate / balance(partitions, self.consumers, shares);
        let of_arrivals = f64::from(self.arrivals == Arrivals::Poisson);
        let servers =
            f64::from(self.handler_threads.max(1) * if shares { self.consumers } else { 1 });
        let of_handler = self
            .handler_deviation
            .map_or(1.0, |time| (time / servers / record_time).powi(2));
        let variability = (of_arrivals + of_handler).max(LEAST_VARIABILITY);
        Queue {
            utilisation,
            consumers: match partitions % queues {
                0 => queues.into(),
                busier => busier.into(),
            },
            // Kingman's formula.
            wait: record_time * variability / 2.0 / (1.0 - utilisation).max(0.0),
            commit_cycle: self.blocking_cycle(utilisation).unwrap_or(0.0),
        }
    }

    /// The seconds between the blocking commits of batches, if they delay enough records to move a p99.
    fn blocking_cycle(&self, utilisation: f64) -> Option<f64> {
        let working = working_consumers(self.partitions, self.consumers, self.shares_partitions);
        let filling = self.batch_size as f64 * f64::from(working) / self.offered;
        let cycle = match (self.cadence, self.commit_interval) {
            (Cadence::EachBatch, None) => filling,
            (Cadence::EachBatch, Some(interval)) => filling.min(interval.0.as_secs_f64()),
            (Cadence::Interval, interval) => interval.unwrap_or(DEFAULT_INTERVAL).0.as_secs_f64(),
            _ => return None,
        };
        (self.commit_wait? >= WEIGHTY_SHARE * cycle * (1.0 - utilisation)).then_some(cycle)
    }
}

impl Queue {
    /// The seconds for which a trial must be timed before its p99 has an upper end.
    pub fn settling_time(&self) -> f64 {
        (RELAXATIONS_TO_SETTLE * self.relaxation_time()).max(CYCLES_TO_SETTLE * self.commit_cycle)
    }

    /// In seconds. It is infinite over capacity.
    fn relaxation_time(&self) -> f64 {
        2.0 * self.wait / (1.0 - self.utilisation).max(0.0)
    }

    /// How many independent looks at the queue this many seconds give.
    pub fn relaxations_in(&self, seconds: f64) -> f64 {
        seconds * self.consumers / self.relaxation_time()
    }

    /// The seconds after a burst within which nearly every such queue has drained. A queue drains at
    /// its spare capacity, and chance adds a variance of one relaxation time for each second of work.
    pub fn longest_drain(&self, burst: Burst) -> f64 {
        let excess = (burst.factor * self.utilisation - 1.0).max(0.0) * burst.seconds();
        let mean = excess / (1.0 - self.utilisation).max(0.0);
        let variance = (mean + burst.seconds_of_usual_load()) * self.relaxation_time();
        // The capacity may come from a short warm-up.
        1.15 * mean + 3.0 * variance.sqrt()
    }

    /// Roughly, in seconds.
    pub fn p99_of_waiting(&self) -> f64 {
        self.wait * (100.0 * self.utilisation).ln().max(0.0)
    }

    /// The standard error of a p99 that is measured for this long, in seconds. Long queues are rare and last, so
    /// a trial that happens to meet none also looks steady. The constant is fitted to simulated queues.
    pub fn error_of_p99(&self, seconds: f64) -> f64 {
        self.wait * (250.0 / self.relaxations_in(seconds)).sqrt()
    }
}
