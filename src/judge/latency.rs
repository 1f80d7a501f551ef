//! Latencies: histograms pooled over a group's trials.

use super::cell::Design;
use super::group::{Group, PACED, Vantage};
use crate::saved::distribution::{Distribution, Packed};
use crate::saved::trial::{Latencies, Trial};

pub type Field = fn(&Latencies) -> Option<&Packed>;

/// The value that one sample in `one_in` exceeds, which takes that many samples to find.
#[derive(Clone, Copy)]
pub struct Percentile {
    pub label: &'static str,
    one_in: u64,
}

pub const P50: Percentile = Percentile {
    label: "p50",
    one_in: 2,
};
pub const P90: Percentile = Percentile {
    label: "p90",
    one_in: 10,
};
pub const P99: Percentile = Percentile {
    label: "p99",
    one_in: 100,
};
pub const P999: Percentile = Percentile {
    label: "p99.9",
    one_in: 1000,
};

pub struct Latency {
    pooled: Distribution,
    pub seen: Vantage,
}

impl Design<'_> {
    /// End to end under `paced`, in nanoseconds.
    pub fn p99(self) -> Option<f64> {
        let group = self
            .under(PACED)
            .filter(|group| group.ok.iter().all(|trial| trial.too_short_for.is_none()))?;
        group
            .latency(|all| all.end_to_end.as_ref(), Vantage::ByWorker)?
            .at(P99)
    }

    pub fn p99_by_trial(self) -> Vec<f64> {
        let p99 = |trial: &Trial| {
            Latency {
                pooled: trial.latency_ns.end_to_end.as_ref()?.unpack(),
                seen: Vantage::ByWorker,
            }
            .at(P99)
        };
        self.under(PACED)
            .map(|group| group.values(p99))
            .unwrap_or_default()
    }
}

impl Group<'_> {
    /// Pooled over its trials.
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

    /// `None` when there are too few samples to tell it from the maximum.
    pub fn at(&self, percentile: Percentile) -> Option<f64> {
        let quantile = 1.0 - 1.0 / percentile.one_in as f64;
        (self.samples() >= percentile.one_in)
            .then(|| self.pooled.0.value_at_quantile(quantile) as f64)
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
