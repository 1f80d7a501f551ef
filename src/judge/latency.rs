//! Latencies: histograms pooled over a group's trials.

use super::cell::Design;
use super::group::{Group, Vantage};
use crate::saved::distribution::{Distribution, Packed};
use crate::saved::trial::{Latencies, Trial};
use crate::stats::{Estimate, median_estimate};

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
    pub seen: Vantage,
}

impl Design<'_> {
    /// End to end under `paced`, in nanoseconds. Slow records come in bursts, so trials differ by
    /// more than the count of samples suggests. The interval therefore covers the trials' own p99s too.
    pub fn p99(self) -> Option<Estimate> {
        let group = self
            .paced()
            .filter(|group| group.ok.iter().all(|trial| trial.too_short_for.is_none()))?;
        let pooled = group.latency(|all| all.end_to_end.as_ref(), Vantage::ByWorker)?;
        let (value, by_rank) = (pooled.at(P99)?, pooled.interval(P99));
        let by_trial = median_estimate(&self.p99_by_trial()).map_or(by_rank, Estimate::bounds);
        let (min, max) = (by_rank.0.min(by_trial.0), by_rank.1.max(by_trial.1));
        Some(Estimate {
            value,
            interval: Some((min, max)),
            min,
            max,
            samples: group.ok.len(),
        })
    }

    pub fn p99_by_trial(self) -> Vec<f64> {
        let p99 = |trial: &Trial| {
            Latency {
                pooled: trial.latency_ns.end_to_end.as_ref()?.unpack(),
                seen: Vantage::ByWorker,
            }
            .at(P99)
        };
        self.paced()
            .map(|group| group.values(p99))
            .unwrap_or_default()
    }
}

impl Group<'_> {
    pub fn latency(&self, field: Field, seen: Vantage) -> Option<Latency> {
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
        let quantile = 1.0 - 1.0 / percentile.one_in as f64;
        (self.samples() >= percentile.one_in)
            .then(|| self.pooled.0.value_at_quantile(quantile) as f64)
    }

    /// The samples between which the percentile would lie, if they were independent.
    fn interval(&self, percentile: Percentile) -> (f64, f64) {
        let beyond = 1.0 / percentile.one_in as f64;
        let margin = 1.96 * (beyond * (1.0 - beyond) / self.samples() as f64).sqrt();
        let at = |quantile: f64| self.pooled.0.value_at_quantile(quantile.min(1.0)) as f64;
        (at(1.0 - beyond - margin), at(1.0 - beyond + margin))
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
