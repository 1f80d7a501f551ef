//! Latencies: histograms pooled over a group's trials.

use super::cell::Design;
use super::group::{Group, TimedBy};
use crate::saved::distribution::{Distribution, Packed};
use crate::saved::trial::{Latencies, Trial};
use crate::stats::{Estimate, Samples, p99_estimate};

pub type Field = fn(&Latencies) -> Option<&Packed>;

/// The value that one sample in `one_in` exceeds, which takes that many samples to find.
#[derive(Clone, Copy)]
pub struct Percentile {
    pub label: &'static str,
    one_in: u64,
}

impl Percentile {
    const fn new(label: &'static str, one_in: u64) -> Self {
        Self { label, one_in }
    }
}

pub const P50: Percentile = Percentile::new("p50", 2);
pub const P99: Percentile = Percentile::new("p99", 100);
pub const P999: Percentile = Percentile::new("p99.9", 1000);

pub struct Latency {
    pooled: Distribution,
    pub seen: TimedBy,
}

impl Design<'_> {
    /// End to end under `paced`, in nanoseconds.
    pub fn p99(self) -> Option<Estimate> {
        let group = self
            .paced()
            .filter(|group| group.ok.iter().all(|trial| trial.too_short_for.is_none()))?;
        let latency = group.latency(|all| all.end_to_end.as_ref(), TimedBy::ByWorker)?;
        let mut summaries = group.ok.iter().filter_map(|trial| trial.paced.as_ref());
        let samples = Samples {
            all: &latency.pooled.0,
            batches: &self.p99_by_batch(),
            trials: &group.values(|trial| {
                trial
                    .paced
                    .as_ref()
                    .map(|paced| paced.seconds)
                    .or(trial.elapsed_seconds)
            }),
            is_rising: summaries.any(|paced| paced.is_rising),
        };
        latency
            .at(P99)
            .map(|_| p99_estimate(&samples, self.queue()))
    }

    /// A trial that was saved without batches is one batch.
    pub fn p99_by_batch(self) -> Vec<f64> {
        let batches = |trial: &&Trial| match (&trial.paced, &trial.latency_ns.end_to_end) {
            (_, None) => Vec::new(),
            (Some(paced), Some(all)) if all.count >= P99.one_in => paced.p99_ns.clone(),
            (_, Some(all)) => Vec::from_iter((all.count >= P99.one_in).then_some(all.p99)),
        };
        let trials = self.paced().into_iter().flat_map(|group| &group.ok);
        trials.flat_map(batches).map(|p99| p99 as f64).collect()
    }
}

impl Group<'_> {
    pub fn latency(&self, field: Field, seen: TimedBy) -> Option<Latency> {
        let mut pooled = Distribution::default();
        for part in self.ok.iter().filter_map(|trial| field(&trial.latency_ns)) {
            pooled.merge(part);
        }
        pooled.measured().map(|pooled| Latency { pooled, seen })
    }
}

/// All times are in nanoseconds.
impl Latency {
    pub fn samples(&self) -> u64 {
        self.pooled.0.len()
    }

    /// `None` with too few samples to tell the percentile from the maximum.
    pub fn at(&self, percentile: Percentile) -> Option<f64> {
        (self.samples() >= percentile.one_in)
            .then(|| self.exceeded_by_one_in(percentile.one_in as f64))
    }

    pub fn exceeded_by_one_in(&self, samples: f64) -> f64 {
        self.pooled.0.value_at_quantile(1.0 - 1.0 / samples) as f64
    }

    pub fn max(&self) -> f64 {
        self.pooled.0.max() as f64
    }

    /// Each recorded time with its count, shortest first.
    pub fn recorded(&self) -> impl Iterator<Item = (f64, u64)> {
        self.pooled
            .0
            .iter_recorded()
            .map(|b| (b.value_iterated_to() as f64, b.count_at_value()))
    }
}
