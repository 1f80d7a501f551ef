//! The difference between two means, by Welch's t test.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::estimate::ALPHA;
use super::mean::{mean, variance_of_mean};

pub struct MeanDifference {
    /// The second mean less the first.
    pub value: f64,
    /// `None` when a sample has one value, or neither varies.
    pub interval: Option<(f64, f64)>,
    /// One-sided, in the direction of `value`.
    pub p: f64,
}

/// `None` if a sample is empty.
pub fn mean_difference(a: &[f64], b: &[f64]) -> Option<MeanDifference> {
    let value = mean(b) - mean(a);
    let without_interval = |p| MeanDifference {
        value,
        interval: None,
        p,
    };
    match a.len().min(b.len()) {
        0 => return None,
        1 => return Some(without_interval(1.0)),
        _ => {}
    }
    let error = (variance_of_mean(a) + variance_of_mean(b)).sqrt();
    if error <= 1e-12 * mean(a).abs().max(mean(b).abs()) {
        return Some(without_interval(if value == 0.0 { 1.0 } else { 0.0 }));
    }
    let part = |sample: &[f64]| variance_of_mean(sample).powi(2) / (sample.len() - 1) as f64;
    // The degrees of freedom are rounded down, which errs towards a wider interval.
    let freedom = (error.powi(4) / (part(a) + part(b)) + 1e-9).floor();
    let student = StudentsT::new(0.0, 1.0, freedom.max(1.0)).ok()?;
    let margin = student.inverse_cdf(1.0 - ALPHA / 2.0) * error;
    Some(MeanDifference {
        value,
        interval: Some((value - margin, value + margin)),
        p: student.sf(value.abs() / error),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_matches_a_worked_example() {
        // A standard error of 1, on 8 degrees of freedom.
        let (a, b) = ([1.0, 2.0, 3.0, 4.0, 5.0], [4.0, 5.0, 6.0, 7.0, 8.0]);
        let difference = mean_difference(&a, &b).unwrap();
        let (low, high) = difference.interval.unwrap();
        assert!((low - 0.694).abs() < 0.001 && (high - 5.306).abs() < 0.001);
        assert!((difference.p - 0.008536).abs() < 1e-5);
    }
}
