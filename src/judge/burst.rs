//! What a burst does to a design.

use super::cell::Design;
use super::group::{BURST, Group};
use crate::saved::trial::BurstLag;
use crate::stats::{Estimate, median_estimate};

impl<'a> Group<'a> {
    pub fn lags(&self) -> impl Iterator<Item = &'a BurstLag> {
        self.ok.iter().filter_map(|&trial| trial.burst.as_ref())
    }

    pub fn peak_lag(&self) -> Option<f64> {
        self.median(|trial| Some(trial.burst.as_ref()?.peak as f64))
    }

    /// The median, in nanoseconds. It is a lower bound unless most trials saw the lag drain.
    pub fn drain_time(&self) -> Option<Estimate> {
        let median = |undrained: fn(&BurstLag) -> f64| {
            let each = self
                .lags()
                .map(|lag| 1e9 * lag.drain_seconds.unwrap_or(undrained(lag)));
            Some(median_estimate(&Vec::from_iter(each))?.value)
        };
        let (least, most) = (
            median(|lag| lag.watched_seconds)?,
            median(|_| f64::INFINITY)?,
        );
        Some(match most.is_finite() {
            true => Estimate::exact(most),
            false => Estimate {
                max: most,
                ..Estimate::exact(least)
            },
        })
    }
}

impl<'a> Design<'a> {
    pub fn bursts(self) -> Option<&'a Group<'a>> {
        self.under(BURST)
    }
}
