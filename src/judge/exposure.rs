//! The duplicates of a crash at every instant, beside the random kills that check them.

use super::cell::Design;
use super::group::{CRASH, STEADY};
use crate::saved::distribution::Distribution;
use crate::stats::{Estimate, mean_estimate};

/// A gap no larger than this share, or than one record, is not worth a warning.
const TOLERANCE: f64 = 0.1;

pub struct Exposure {
    /// Records, each counted for the nanoseconds that it lasted.
    pub pooled: Distribution,
    /// The exact worst, which the histogram rounds up.
    peak: u64,
    pub kills: Option<Estimate>,
    /// Kills at chosen handler calls are no sample of the instants.
    random_kills: bool,
}

impl Design<'_> {
    /// Of each random kill, without the survivors'.
    pub fn own_duplicates(self) -> Vec<f64> {
        let kills = self
            .under(CRASH)
            .into_iter()
            .flat_map(|group| group.faults());
        kills.map(|kill| kill.own_duplicates() as f64).collect()
    }

    pub fn exposure(self) -> Option<Exposure> {
        let (mut pooled, mut peak) = (Distribution::default(), 0);
        let groups = [STEADY, CRASH]
            .into_iter()
            .filter_map(|name| self.under(name));
        for (part, most) in groups
            .flat_map(|group| &group.ok)
            .filter_map(|trial| trial.exposure.as_ref().zip(trial.own_peak()))
        {
            pooled.merge(part);
            peak = peak.max(most);
        }
        Some(Exposure {
            pooled: pooled.measured()?,
            peak,
            kills: mean_estimate(&self.own_duplicates()),
            random_kills: self.summary.cell.workload.fault_at.is_empty(),
        })
    }
}

impl Exposure {
    pub fn mean(&self) -> f64 {
        self.pooled.0.mean()
    }

    pub fn p99(&self) -> f64 {
        self.pooled.0.value_at_quantile(0.99).min(self.peak) as f64
    }

    pub fn worst(&self) -> f64 {
        self.pooled.0.max().min(self.peak) as f64
    }

    /// The kills, if they contradict the estimate.
    pub fn contradicted_by(&self) -> Option<Estimate> {
        let kills = self
            .kills
            .filter(|kills| self.random_kills && kills.samples > 1)?;
        let (low, high) = kills.interval.unwrap_or((kills.min, kills.max));
        let gap = (self.mean() - kills.value).abs();
        let disagrees =
            !(low..=high).contains(&self.mean()) && gap > (TOLERANCE * kills.value).max(1.0);
        disagrees.then_some(kills)
    }
}
