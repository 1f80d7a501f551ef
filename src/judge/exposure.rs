//! The duplicates of a crash at every instant, beside the random kills that check them.

use super::cell::Design;
use crate::saved::distribution::Distribution;
use crate::saved::trial::FaultOutcome;
use crate::stats::{Estimate, mean_estimate};

/// A gap no larger than this share, or than one record, is not worth a warning.
const TOLERANCE: f64 = 0.1;

pub struct Exposure {
    /// Records, weighted by the time for which a crash would have repeated them.
    pub mean: f64,
    /// The mean of the killed worker's own repeats, over the real kills.
    pub kills: Option<Estimate>,
    /// The same for the other workers.
    pub survivors: Option<Estimate>,
    /// Kills at chosen handler calls are no sample of the instants.
    random_kills: bool,
}

impl Design<'_> {
    pub fn exposure(self) -> Option<Exposure> {
        let mut pooled = Distribution::default();
        let groups = self.steady().into_iter().chain(self.crashes());
        let trials = groups.flat_map(|group| &group.ok);
        for part in trials.filter_map(|trial| trial.exposure.as_ref()) {
            pooled.merge(part);
        }
        let mean_per_kill = |repeats: fn(&FaultOutcome) -> Option<u64>| {
            let each = self.crashes()?.faults().filter_map(repeats);
            mean_estimate(&Vec::from_iter(each.map(|records| records as f64)))
        };
        Some(Exposure {
            mean: pooled.measured()?.0.mean(),
            kills: mean_per_kill(|kill| Some(kill.own_duplicates())),
            survivors: mean_per_kill(|kill| kill.survivors_duplicates),
            random_kills: self.summary.cell.workload.fault_at.is_empty(),
        })
    }
}

impl Exposure {
    /// The mean of the kills, if it contradicts the computed mean.
    pub fn contradicted_by(&self) -> Option<Estimate> {
        let kills = self
            .kills
            .filter(|kills| self.random_kills && kills.samples > 1)?;
        let (low, high) = kills.bounds();
        let gap = (self.mean - kills.value).abs();
        let disagrees =
            !(low..=high).contains(&self.mean) && gap > (TOLERANCE * kills.value).max(1.0);
        disagrees.then_some(kills)
    }
}
