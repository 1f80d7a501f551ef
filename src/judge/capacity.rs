//! The rate that is offered, against the rate that a design sustains.

use super::cell::{Design, Summary};
use super::limits::Limit;
use crate::model::queue::{Queue, Traffic};
use crate::model::workload::{balance, working_consumers};
use crate::saved::trial::Trial;

/// Up to this share of its capacity, a consumer group soon works off a burst.
const COMFORTABLE: f64 = 0.8;
/// Above this share, the group is slow to do so.
const NEAR_CAPACITY: f64 = 0.85;

impl Summary<'_> {
    /// The rate that the user gave, or else the one that a live producer sent.
    pub fn offered(&self) -> Option<f64> {
        let workload = &self.cell.workload;
        (workload.demand.is_some() || self.paced().or(self.burst()).is_some())
            .then_some(workload.throughput as f64)
    }
}

impl Design<'_> {
    /// Whether its consumers form a share group.
    pub fn shares_partitions(self) -> bool {
        self.strategy.shares_partitions || self.programs().any(|program| program.shares_partitions)
    }

    /// The consumers that get records.
    pub fn working_consumers(self) -> u32 {
        let (workload, shares) = (&self.summary.cell.workload, self.shares_partitions());
        working_consumers(workload.partitions, workload.consumers, shares)
    }

    /// Records per second on a backlog. Without `steady`, the warm-up gives it.
    fn group_rate(self) -> Option<f64> {
        let on_backlog = self.throughput().map(|rate| rate.value);
        on_backlog.or_else(|| {
            self.paced()
                .or(self.bursts())?
                .median(|trial| trial.capacity)
        })
    }

    /// Records per second, spread evenly over the partitions.
    pub fn capacity(self) -> Option<f64> {
        let (workload, shares) = (&self.summary.cell.workload, self.shares_partitions());
        Some(self.group_rate()? * balance(workload.partitions, workload.consumers, shares))
    }

    pub(super) fn queue(self) -> Option<Queue> {
        let workload = &self.summary.cell.workload;
        let blocked = |trial: &Trial| Some(trial.latency_ns.blocked.as_ref()?.p50 as f64 / 1e9);
        let seen = self.steady().and_then(|group| group.median(blocked));
        let commit = seen.unwrap_or(0.0).max(workload.rtt.0.as_secs_f64());
        let traffic = Traffic {
            offered: workload.throughput as f64,
            arrivals: workload.arrivals,
            partitions: workload.partitions,
            consumers: workload.consumers,
            shares_partitions: self.shares_partitions(),
            handler_deviation: (!self.is_program())
                .then(|| workload.handler_tail.deviation(workload.handler_time.0)),
            handler_threads: workload.handler_threads.unwrap_or(self.strategy.threads),
            cadence: self.strategy.cadence,
            batch_size: self.cell().workload.batch_size,
            commit_interval: self.cell().workload.commit_interval,
            commit_wait: (!self.strategy.commits_async).then_some(commit),
        };
        Some(traffic.queue(self.group_rate()?))
    }

    /// The offered rate as a share of capacity. Above 1, the lag grows for ever.
    pub fn utilisation(self) -> Option<f64> {
        Some(self.summary.offered()? / self.capacity()?)
    }

    /// The utilisation, if it leaves little room for a burst.
    pub fn high_utilisation(self) -> Option<f64> {
        self.utilisation().filter(|&share| share > NEAR_CAPACITY)
    }

    pub fn falls_behind(self) -> bool {
        let most_trials_left_lag = self.paced().is_some_and(|group| {
            let lagging = group.ok.iter().filter(|trial| trial.unseen > Some(0));
            2 * lagging.count() > group.ok.len()
        });
        most_trials_left_lag || self.utilisation() > Some(1.0)
    }

    /// How many consumers would keep up, if this design is too slow. Where there are enough
    /// partitions, the number divides them equally.
    pub fn consumers_needed(self) -> Option<u64> {
        let wanted = self.misses().filter_map(|miss| match miss.limit {
            Limit::Capacity => Some(self.summary.offered()? / COMFORTABLE),
            Limit::Throughput => self.summary.results.limits.min_throughput,
            _ => None,
        });
        let wanted = wanted.reduce(f64::max)?;
        let rate = self
            .throughput()
            .map(|rate| rate.value)
            .or(self.capacity())?;
        let working = u64::from(self.working_consumers());
        let least = ((wanted / rate * working as f64).ceil() as u64).max(working + 1);
        let partitions = u64::from(self.summary.cell.workload.partitions);
        let is_even = |&all: &u64| self.shares_partitions() || partitions.is_multiple_of(all);
        Some((least..=partitions).find(is_even).unwrap_or(least))
    }

    /// The share of one worker's time that goes on commit calls. A busy machine moves this far less than it moves a rate.
    pub fn blocked_share(self) -> Option<f64> {
        let workers = f64::from(self.working_consumers());
        let blocked =
            |trial: &Trial| Some(trial.window?.blocked_ns_per_record? * trial.records_per_second?);
        Some(self.steady()?.median(blocked)? / 1e9 / workers)
    }
}
