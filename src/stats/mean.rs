//! The mean of counts, with Student's t interval.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::estimate::{ALPHA, Estimate, sorted};

/// NaN without values.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The square of the mean's standard error. NaN with fewer than two values.
pub(super) fn variance_of_mean(values: &[f64]) -> f64 {
    let (mean, n) = (mean(values), values.len() as f64);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    squares / (n - 1.0) / n
}

/// The interval stops at 0, as counts do. Equal values get none: a width of zero would claim
/// a certainty that no sample gives.
pub fn mean_estimate(counts: &[f64]) -> Option<Estimate> {
    let counts = sorted(counts);
    let (&min, &max, n) = (counts.first()?, counts.last()?, counts.len() as f64);
    let mean = mean(&counts);
    let student = StudentsT::new(0.0, 1.0, n - 1.0).ok();
    let interval = student.filter(|_| min < max).map(|student| {
        let margin = student.inverse_cdf(1.0 - ALPHA / 2.0) * variance_of_mean(&counts).sqrt();
        ((mean - margin).max(0.0), mean + margin)
    });
    Some(Estimate {
        value: mean,
        interval,
        min,
        max,
        samples: counts.len(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_matches_a_worked_example() {
        let estimate = mean_estimate(&[2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0]).unwrap();
        let (low, high) = estimate.interval.unwrap();
        assert_eq!(estimate.value, 5.0);
        assert!((low - 3.2125).abs() < 0.001 && (high - 6.7875).abs() < 0.001);
    }

    #[test]
    fn claims_no_more_than_counts_allow() {
        assert_eq!(mean_estimate(&[]), None);
        assert_eq!(mean_estimate(&[3.0]).unwrap().interval, None);
        assert_eq!(mean_estimate(&[0.0; 12]).unwrap().interval, None);
        assert_eq!(
            mean_estimate(&[0.0, 0.0, 9.0]).unwrap().interval.unwrap().0,
            0.0
        );
    }
}
