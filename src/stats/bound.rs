//! An upper bound on the chance of an event that was never seen.

use super::estimate::ALPHA;

/// The highest chance per try that still leaves 1 in 20 of seeing nothing in `tries` independent
/// tries: the one-sided Clopper-Pearson bound.
pub fn unseen_bound(tries: u64) -> Option<f64> {
    (tries > 0).then(|| 1.0 - ALPHA.powf(1.0 / tries as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approaches_the_rule_of_three() {
        assert_eq!(unseen_bound(0), None);
        for (tries, bound) in [(1, 0.95), (12, 0.2209), (1000, 0.003)] {
            assert!((unseen_bound(tries).unwrap() - bound).abs() < 1e-4);
        }
    }
}
