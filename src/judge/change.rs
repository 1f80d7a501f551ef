//! How one figure of a design changed from run A to run B, and whether that is more than noise.

use super::cell::Design;
use super::group::{Group, PACED, STEADY};
use super::harm::Harm;
use crate::stats::{mean, mean_difference, one_sided_p, sectioned_logarithms};

/// A machine's speed drifts by this share, so a smaller gap between two figures is never clear.
pub(super) const DRIFT: f64 = 0.05;
/// Fewer values than this say too little about their own spread.
const LEAST_SAMPLES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure<'a> {
    Throughput,
    P99,
    /// Per fault, under this scenario.
    Duplicates(&'a str),
}

pub struct Change {
    pub before: f64,
    pub after: f64,
    /// In records for duplicates, and otherwise in per cent. So is `interval`.
    pub amount: f64,
    pub interval: Option<(f64, f64)>,
    pub outcome: Outcome,
    /// B looks worse by more than the threshold, and the runs are too few or too noisy to tell.
    pub is_doubtful: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Regressed,
    /// Within the threshold.
    Worse,
    Better,
    Unclear,
    TooFew,
}

impl<'a> Measure<'a> {
    /// The scenario whose trials give the figure.
    pub fn scenario(self) -> &'a str {
        match self {
            Self::Throughput => STEADY,
            Self::P99 => PACED,
            Self::Duplicates(scenario) => scenario,
        }
    }

    /// Rates and times come as logarithms, so that a difference is a ratio.
    pub(super) fn samples(self, design: Design) -> Vec<f64> {
        let logarithms = |values: Vec<f64>| {
            let positive = values.into_iter().filter(|&value| value > 0.0);
            positive.map(f64::ln).collect()
        };
        let of = |group: &Group| match self {
            Self::Throughput => logarithms(group.rates()),
            Self::P99 => match design.p99() {
                // One sample is too few for any verdict.
                Some(p99) if p99.is_lower_bound() => logarithms(vec![p99.value]),
                Some(p99) => sectioned_logarithms(p99.value, &design.p99_by_batch()),
                None => Vec::new(),
            },
            Self::Duplicates(_) => group.judged_each(Harm::Duplicates),
        };
        design.under(self.scenario()).map(of).unwrap_or_default()
    }

    /// `level` is the test's level of significance. `None` if a run has no samples.
    pub(super) fn change(self, a: &[f64], b: &[f64], threshold: f64, level: f64) -> Option<Change> {
        let difference = mean_difference(a, b)?;
        let (before, after, p, in_units): (_, _, _, fn(f64) -> f64) = match self {
            // Counts are skewed and often all equal, which a t test takes for certainty.
            Self::Duplicates(_) => (mean(a), mean(b), one_sided_p(a, b, level), |gap| gap),
            _ => (mean(a).exp(), mean(b).exp(), Some(difference.p), per_cent),
        };
        let worsening = match self {
            Self::Throughput => before - after,
            _ => after - before,
        };
        let outcome = match p.filter(|_| a.len().min(b.len()) >= LEAST_SAMPLES) {
            None => Outcome::TooFew,
            Some(p) if p > level || worsening.abs() <= DRIFT * before => Outcome::Unclear,
            Some(_) if worsening > threshold * before => Outcome::Regressed,
            Some(_) if worsening > 0.0 => Outcome::Worse,
            Some(_) => Outcome::Better,
        };
        let is_untested =
            outcome == Outcome::TooFew || outcome == Outcome::Unclear && self == Self::Throughput;
        let interval = difference.interval;
        Some(Change {
            before,
            after,
            amount: in_units(difference.value),
            interval: interval.map(|(low, high)| (in_units(low), in_units(high))),
            outcome,
            is_doubtful: is_untested && worsening > (threshold + DRIFT) * before,
        })
    }
}

fn per_cent(log_ratio: f64) -> f64 {
    100.0 * log_ratio.exp_m1()
}
