//! The difference between two means, by Welch's t test.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::mean::t_critical;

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
    let freedom =
        ((error.powi(4) / (part(spread_a, a) + part(spread_b, b)) + 1e-9) as usize).max(1);
    let margin = t_critical(freedom) * error;
    Some(Shift {
        value,
        interval: Some((value - margin, value + margin)),
        p: tail(value.abs() / error, freedom),
    })
}

/// The mean, and the variance of the mean.
fn moments(values: &[f64]) -> Option<(f64, f64)> {
    let n = values.len() as f64;
    let mean = values.iter().copied().reduce(|a, b| a + b)? / n;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Some((mean, squares / (n - 1.0).max(1.0) / n))
}

/// The chance that Student's t exceeds `t`: Abramowitz and Stegun's 26.7.3 and 26.7.4.
fn tail(t: f64, freedom: usize) -> f64 {
    let angle = (t / (freedom as f64).sqrt()).atan().min(FRAC_PI_2);
    let odd = freedom % 2;
    let (mut term, mut sum) = (angle.cos().powi(odd as i32), 0.0);
    for power in (odd..freedom.saturating_sub(1)).step_by(2) {
        sum += term;
        term *= angle.cos().powi(2) * (power + 1) as f64 / (power + 2) as f64;
    }
    let within = if odd == 1 {
        FRAC_2_PI * (angle + angle.sin() * sum)
    } else {
        angle.sin() * sum
    };
    ((1.0 - within) / 2.0).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_match_the_tables() {
        for (t, freedom, p) in [
            (12.706, 1, 0.025),
            (4.303, 2, 0.025),
            (5.893, 5, 0.001),
            (4.587, 10, 0.0005),
        ] {
            assert!((tail(t, freedom) / p - 1.0).abs() < 0.002, "{freedom}");
        }
    }

    #[test]
    fn interval_matches_a_worked_example() {
        // A standard error of 1, on 8 degrees of freedom.
        let shift = shift(&[1.0, 2.0, 3.0, 4.0, 5.0], &[4.0, 5.0, 6.0, 7.0, 8.0]).unwrap();
        let (low, high) = shift.interval.unwrap();
        assert!((low - 0.694).abs() < 0.001 && (high - 5.306).abs() < 0.001);
        assert!((shift.p - 0.008536).abs() < 1e-5);
    }
}
