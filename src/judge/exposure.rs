//! The duplicates of a crash at every instant, beside the random kills that check them.

use super::cell::Design;
use super::group::{CRASH, STEADY};
use crate::saved::distribution::Distribution;
use crate::stats::{Estimate, mean_estimate};

/// A gap no larger than this share, or than one record, is not worth a warning.
const TOLERANCE: f64 = 0.1;

pub struct Exposure {
    /// Records, weighted by the time for which a crash would have repeated them.
    pub mean: f64,
    pub kills: Option<Estimate>,
    /// Kills at chosen handler calls are no sample of the instants.
    random_kills: bool,
}

impl Design<'_> {
    pub fn exposure(self) -> Option<Exposure> {
        let mut pooled = Distribution::default();
        let groups = [STEADY, CRASH]
            .into_iter()
            .filter_map(|name| self.under(name));
        let trials = groups.flat_map(|group| &group.ok);
        trials
            .filter_map(|trial| trial.exposure.as_ref())
            .for_each(|part| pooled.merge(part));
        let kills = self.crashes().into_iter().flat_map(|group| group.faults());
        Some(Exposure {
            mean: pooled.measured()?.0.mean(),
            kills: mean_estimate(&Vec::from_iter(
                kills.map(|kill| kill.own_duplicates() as f64),
            )),
            random_kills: self.summary.cell.workload.fault_at.is_empty(),
        })
    }
}

impl Exposure {
    /// The kills, if they contradict the estimate.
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
