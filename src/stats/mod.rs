//! Estimates and comparisons for small samples. No I/O. Every interval is at 95%.

mod bound;
mod compare;
mod estimate;
mod mean;
mod median;
mod tail;
mod welch;

pub use bound::unseen_bound;
pub use compare::{Difference, compare, one_sided_p};
pub use estimate::{ALPHA, Estimate};
pub use mean::{mean, mean_estimate};
pub use median::{median, median_estimate};
pub use tail::{Samples, p99_estimate, sectioned_logarithms};
pub use welch::mean_difference;
