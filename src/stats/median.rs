//! The median, with an interval that assumes nothing about the distribution.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::estimate::{ALPHA, Estimate, sorted};

pub fn median(values: &[f64]) -> Option<f64> {
    median_estimate(values).map(|estimate| estimate.value)
}

/// The interval runs between two order statistics, and needs at least 6 values.
pub fn median_estimate(values: &[f64]) -> Option<Estimate> {
    let values = sorted(values);
    let (&min, &max, n) = (values.first()?, values.last()?, values.len());
    Some(Estimate {
        value: values[(n - 1) / 2].midpoint(values[n / 2]),
        interval: interval_rank(n).map(|rank| (values[rank - 1], values[n - rank])),
        min,
        max,
        samples: n,
    })
}

/// The largest k for which the k-th smallest and k-th largest values enclose the true median.
fn interval_rank(n: usize) -> Option<usize> {
    let below = Binomial::new(0.5, n as u64).ok()?;
    (1..=n)
        .take_while(|&rank| 2.0 * below.cdf(rank as u64 - 1) <= ALPHA)
        .last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_middle() {
        assert_eq!(median(&[]), None);
        assert_eq!(median(&[9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(&[9.0, 1.0, 2.0, 4.0]), Some(3.0));
    }

    #[test]
    fn intervals_match_the_sign_test_tables() {
        let interval = |n: u32| {
            let ranks: Vec<f64> = (1..=n).rev().map(f64::from).collect();
            median_estimate(&ranks).unwrap().interval
        };
        assert_eq!(interval(5), None);
        assert_eq!(interval(6), Some((1.0, 6.0)));
        assert_eq!(interval(9), Some((2.0, 8.0)));
        assert_eq!(interval(20), Some((6.0, 15.0)));
        assert_eq!(interval(100), Some((40.0, 61.0)));
        assert_eq!(interval(2000), Some((956.0, 1045.0)));
    }
}
