//! Whether two samples differ, by the two-sided Mann-Whitney test.

use statrs::function::erf::erfc;
use statrs::function::factorial::binomial;

use super::estimate::{ALPHA, sorted};
use super::median::median;

/// A steady handler makes runs so alike that the test finds gaps too small to matter.
const SMALLEST_GAP: f64 = 0.01;
/// The most values, in both samples together, for which every ranking is counted.
const EXACT_LIMIT: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    Clear,
    Unclear,
    /// No values, however far apart, could pass the test in samples of these sizes.
    TooFewSamples,
}

pub fn compare(a: &[f64], b: &[f64]) -> Difference {
    let (Some(median_a), Some(median_b)) = (median(a), median(b)) else {
        return Difference::TooFewSamples;
    };
    let matters = (median_a - median_b).abs() > SMALLEST_GAP * median_a.abs().max(median_b.abs());
    if 2.0 / rankings(a, b) > ALPHA {
        Difference::TooFewSamples
    } else if matters && p_value(a, b) <= ALPHA {
        Difference::Clear
    } else {
        Difference::Unclear
    }
}

/// In the direction that the ranks lean. `None` when no samples of these sizes could reach `level`.
pub fn one_sided_p(a: &[f64], b: &[f64], level: f64) -> Option<f64> {
    (1.0 / rankings(a, b) <= level).then(|| p_value(a, b) / 2.0)
}

/// In how many orders the two samples can interleave.
fn rankings(a: &[f64], b: &[f64]) -> f64 {
    binomial((a.len() + b.len()) as u64, a.len() as u64)
}

fn p_value(a: &[f64], b: &[f64]) -> f64 {
    let all = sorted(&[a, b].concat());
    // Doubled, so that the average rank that ties share stays whole.
    let rank = |x: &f64| all.partition_point(|v| v < x) + all.partition_point(|v| v <= x) + 1;
    let ranks: Vec<usize> = all.iter().map(rank).collect();
    let expected = a.len() * (all.len() + 1);
    let distance = a.iter().map(rank).sum::<usize>().abs_diff(expected);
    if distance == 0 {
        1.0
    } else if all.len() <= EXACT_LIMIT {
        exact(&ranks, a.len(), distance)
    } else {
        approximate(&ranks, a.len(), distance)
    }
}

/// The share of all choices of `size` ranks whose sum lies `distance` or more from its mean.
fn exact(ranks: &[usize], size: usize, distance: usize) -> f64 {
    let total: usize = ranks.iter().sum();
    let mut ways = vec![vec![0.0; total + 1]; size + 1];
    ways[0][0] = 1.0;
    for &rank in ranks {
        for chosen in (1..=size).rev() {
            for sum in rank..=total {
                ways[chosen][sum] += ways[chosen - 1][sum - rank];
            }
        }
    }
    let expected = size * (ranks.len() + 1);
    let extreme = (0..=total).filter(|sum| sum.abs_diff(expected) >= distance);
    extreme.map(|sum| ways[size][sum]).sum::<f64>() / ways[size].iter().sum::<f64>()
}

/// The normal approximation, corrected for ties and continuity.
fn approximate(ranks: &[usize], size: usize, distance: usize) -> f64 {
    let (n, size) = (ranks.len() as f64, size as f64);
    let squares: f64 = ranks.iter().map(|&r| (r as f64 - n - 1.0).powi(2)).sum();
    let variance = size * (n - size) * squares / (n * (n - 1.0));
    erfc((distance as f64 - 1.0) / (2.0 * variance).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(first: u32, count: u32) -> Vec<f64> {
        (first..first + count).map(f64::from).collect()
    }

    #[test]
    fn p_values_match_known_ones() {
        let check = |a: &[f64], b: &[f64], expected: f64| {
            for p in [p_value(a, b), p_value(b, a)] {
                assert!((p - expected).abs() < 1e-5, "{p} is not {expected}");
            }
        };
        check(&run(1, 6), &run(7, 6), 2.0 / 924.0);
        check(
            &[19.0, 22.0, 16.0, 29.0, 24.0],
            &[20.0, 11.0, 17.0, 12.0],
            1.0 / 9.0,
        );
        check(&[1.0, 1.0, 2.0], &[2.0, 3.0, 3.0], 4.0 / 20.0);
        check(&[5.0; 40], &[5.0; 40], 1.0);
        // U = 312.5 against a mean of 450, with 25 tied pairs: z = 2.0262.
        check(&run(1, 30), &run(6, 30), 0.04275);
    }

    #[test]
    fn a_difference_must_pass_the_test_and_matter() {
        assert_eq!(compare(&run(100, 6), &run(130, 6)), Difference::Clear);
        assert_eq!(compare(&run(100, 6), &run(102, 6)), Difference::Unclear);
        assert_eq!(compare(&run(1000, 6), &run(1007, 6)), Difference::Unclear);
    }

    #[test]
    fn needs_four_runs_a_side() {
        assert_eq!(compare(&run(1, 3), &run(900, 3)), Difference::TooFewSamples);
        assert_eq!(compare(&run(1, 4), &run(900, 4)), Difference::Clear);
        assert_eq!(compare(&[], &run(1, 9)), Difference::TooFewSamples);
    }
}
