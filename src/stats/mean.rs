//! The mean of counts, with Student's t interval.

use super::{Estimate, sorted};

/// The interval stops at 0, as counts do. Equal values get none: a width of zero would claim
/// a certainty that no sample gives.
pub fn mean_estimate(counts: &[f64]) -> Option<Estimate> {
    let counts = sorted(counts);
    let (&min, &max, n) = (counts.first()?, counts.last()?, counts.len() as f64);
    let mean = counts.iter().sum::<f64>() / n;
    let interval = (min < max).then(|| {
        let variance = counts.iter().map(|c| (c - mean).powi(2)).sum::<f64>() / (n - 1.0);
        let margin = t_critical(counts.len() - 1) * (variance / n).sqrt();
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

/// The 97.5th percentile of Student's t: from the table, then by its series in 1/freedom.
pub(super) fn t_critical(freedom: usize) -> f64 {
    const TABLE: [f64; 9] = [
        12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262,
    ];
    let v = freedom as f64;
    let series = 1.959_964 + 2.372_27 / v + 2.822_5 / v.powi(2) + 2.555_85 / v.powi(3);
    TABLE.get(freedom - 1).copied().unwrap_or(series)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn t_matches_the_tables() {
        for (freedom, t) in [
            (1, 12.706),
            (10, 2.228),
            (11, 2.201),
            (30, 2.042),
            (120, 1.980),
        ] {
            assert!((t_critical(freedom) - t).abs() < 0.001, "{freedom}");
        }
    }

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
