//! The rate that is offered, against the rate that a design sustains.

use super::cell::{Design, Summary};
use super::group::{PACED, STEADY};
use crate::model::workload::{balance, working_consumers};
use crate::saved::trial::Trial;

impl Summary<'_> {
    /// The rate that the user gave, or else the one that `paced` sent.
    pub fn offered(&self) -> Option<f64> {
        let workload = &self.cell.workload;
        (workload.demand.is_some() || self.paced().is_some()).then_some(workload.throughput as f64)
    }
}

impl Design<'_> {
    pub fn shares_partitions(self) -> bool {
        self.strategy.shares_partitions || self.programs().any(|program| program.shares_partitions)
    }

    /// Those that get records.
    pub fn working_consumers(self) -> u32 {
        let workload = &self.summary.cell.workload;
        working_consumers(
            workload.partitions,
            workload.consumers,
            self.shares_partitions(),
        )
    }

    /// Records per second, spread evenly over the partitions. Without `steady`, the warm-up gives it.
    pub fn capacity(self) -> Option<f64> {
        let on_backlog = self.throughput().map(|rate| rate.value);
        let rate = on_backlog.or_else(|| self.under(PACED)?.median(|trial| trial.capacity))?;
        let workload = &self.summary.cell.workload;
        Some(
            rate * balance(
                workload.partitions,
                workload.consumers,
                self.shares_partitions(),
            ),
        )
    }

    /// The share of its capacity that is offered. Above 1, its lag grows for ever.
    pub fn utilisation(self) -> Option<f64> {
        Some(self.summary.offered()? / self.capacity()?)
    }

    pub fn falls_behind(self) -> bool {
        let was_cut_off = self.under(PACED).is_some_and(|group| {
            2 * group
                .ok
                .iter()
                .filter(|trial| trial.unseen > Some(0))
                .count()
                > group.ok.len()
        });
        was_cut_off || self.utilisation() > Some(1.0)
    }

    /// Nanoseconds in commit calls. A busy machine moves this far less than it moves a rate.
    pub fn blocked_per_record(self) -> Option<f64> {
        self.under(STEADY)?
            .median(|trial| trial.window?.blocked_ns_per_record)
    }

    /// Of one worker's time.
    pub fn blocked_share(self) -> Option<f64> {
        let workers = f64::from(self.working_consumers());
        let blocked =
            |trial: &Trial| Some(trial.window?.blocked_ns_per_record? * trial.records_per_second?);
        Some(self.under(STEADY)?.median(blocked)? / 1e9 / workers)
    }
}
