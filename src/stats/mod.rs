//! Estimates and comparisons for small samples. No I/O. Every interval is at 95%.

mod bound;
mod compare;
mod mean;
mod median;
mod welch;

pub use bound::unseen_bound;
pub use compare::{Difference, compare, one_sided_p};
pub use mean::mean_estimate;
pub use median::{median, median_estimate};
pub use welch::shift;

/// The chance that an interval misses, or that a test tells two equal things apart.
pub const ALPHA: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// `None` when the sample cannot support one.
    pub interval: Option<(f64, f64)>,
    pub min: f64,
    pub max: f64,
    pub samples: usize,
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}
