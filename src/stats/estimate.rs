//! A figure with its interval.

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

impl Estimate {
    /// A figure that was counted, not sampled.
    pub fn exact(value: f64) -> Self {
        Self {
            value,
            interval: None,
            min: value,
            max: value,
            samples: 1,
        }
    }

    /// Whether only the interval's lower end is known.
    pub fn is_lower_bound(self) -> bool {
        self.bounds().1.is_infinite()
    }

    /// The interval, or else the range of the sample.
    pub fn bounds(self) -> (f64, f64) {
        self.interval.unwrap_or((self.min, self.max))
    }
}

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}
