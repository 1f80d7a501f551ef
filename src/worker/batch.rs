//! When a batch ends: by count, by time, or when input goes idle.

use crate::model::kinds::Cadence;
use crate::model::workload::Workload;
use commitbench_core::time::{Nanos, nanos};

/// Input that has been silent for this long is idle. That ends a batch, unless an interval is given.
const IDLE: Nanos = 100_000_000;

pub struct Batch {
    size: u64,
    interval: Nanos,
    idle: Nanos,
    records: u64,
    began: Nanos,
    latest: Nanos,
}

impl Batch {
    pub fn new(workload: &Workload, cadence: Cadence) -> Self {
        let (size, interval) = workload.batch(cadence);
        Self {
            size,
            interval: interval.map_or(Nanos::MAX, |span| nanos(span.0)),
            idle: interval.map_or(IDLE, |_| Nanos::MAX),
            records: 0,
            began: 0,
            latest: 0,
        }
    }

    #[inline]
    pub fn add(&mut self, now: Nanos) {
        if self.records == 0 {
            self.began = now;
        }
        self.records += 1;
        self.latest = now;
    }

    pub fn room(&self) -> u64 {
        self.size.saturating_sub(self.records)
    }

    #[inline]
    pub fn is_complete(&self) -> bool {
        self.records >= self.size || self.latest.saturating_sub(self.began) >= self.interval
    }

    pub fn is_stale(&self, now: Nanos) -> bool {
        self.records > 0 && (now - self.latest >= self.idle || now - self.began >= self.interval)
    }

    /// Starts the next batch, and says whether this one held any record.
    pub fn end(&mut self) -> bool {
        std::mem::take(&mut self.records) > 0
    }
}
