//! The difference between two means, by Welch's t test.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::estimate::ALPHA;

pub struct Shift {
    /// The second mean less the first.
    pub value: f64,
    /// `None` when a sample has one value, or neither varies.
    pub interval: Option<(f64, f64)>,
    /// One-sided, in the direction of `value`.
    pub p: f64,
}

pub fn shift(a: &[f64], b: &[f64]) -> Option<Shift> {
    let ((mean_a, spread_a), (mean_b, spread_b)) = (moments(a)?, moments(b)?);
    let (value, error) = (mean_b - mean_a, (spread_a + spread_b).sqrt());
    if a.len().min(b.len()) < 2 {
        return Some(Shift {
            value,
            interval: None,
            p: 1.0,
        });
    }
    if error <= 1e-12 * mean_a.abs().max(mean_b.abs()) {
        return Some(Shift {
            value,
            interval: None,
            p: if value == 0.0 { 1.0 } else { 0.0 },
        });
    }
    let part = |spread: f64, sample: &[f64]| spread.powi(2) / (sample.len() - 1) as f64;
    // Rounded down, which errs towards a wider interval.
    let freedom = (error.powi(4) / (part(spread_a, a) + part(spread_b, b)) + 1e-9).floor();
    let student = StudentsT::new(0.0, 1.0, freedom.max(1.0)).ok()?;
    let margin = student.inverse_cdf(1.0 - ALPHA / 2.0) * error;
    Some(Shift {
        value,
        interval: Some((value - margin, value + margin)),
        p: student.sf(value.abs() / error),
    })
}

/// The mean, and the variance of the mean.
fn moments(values: &[f64]) -> Option<(f64, f64)> {
    let n = values.len() as f64;
    let mean = values.iter().copied().reduce(|a, b| a + b)? / n;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Some((mean, squares / (n - 1.0).max(1.0) / n))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_matches_a_worked_example() {
        // A standard error of 1, on 8 degrees of freedom.
        let shift = shift(&[1.0, 2.0, 3.0, 4.0, 5.0], &[4.0, 5.0, 6.0, 7.0, 8.0]).unwrap();
        let (low, high) = shift.interval.unwrap();
        assert!((low - 0.694).abs() < 0.001 && (high - 5.306).abs() < 0.001);
        assert!((shift.p - 0.008536).abs() < 1e-5);
    }
}
