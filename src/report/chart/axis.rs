//! Linear and logarithmic scales. Only values from zero up get a label.

use crate::report::format;

/// Up to this ratio, a log axis also has lines at 2 and 5.
const NARROW: f64 = 100.0;
/// The share of a log axis set aside for zero, which has no logarithm.
const ZERO_GAP: f64 = 0.12;

#[derive(Clone, Copy)]
pub enum Unit {
    Count,
    Nanoseconds,
}

pub struct Axis {
    scale: Scale,
    unit: Unit,
}

enum Scale {
    Linear {
        step: f64,
        low: f64,
        high: f64,
    },
    Log {
        ticks: Vec<f64>,
        low: f64,
        high: f64,
        zero: bool,
    },
}

impl Axis {
    /// Logarithmic if the largest value is over `ratio` times the smallest.
    pub fn fit(values: &[f64], unit: Unit, ratio: f64) -> Self {
        match Self::spans(values, ratio) {
            true => Self::log(values, unit),
            false => Self::linear(values, unit),
        }
    }

    pub fn spans(values: &[f64], ratio: f64) -> bool {
        positive_range(values).is_some_and(|(least, most)| most / least > ratio)
    }

    /// From zero.
    pub fn linear(values: &[f64], unit: Unit) -> Self {
        let (_, most) = positive_range(values).unwrap_or((1.0, 1.0));
        Self::between(0.0, most, unit)
    }

    /// In about six steps of a round, whole size.
    pub fn between(least: f64, most: f64, unit: Unit) -> Self {
        let rough = ((most - least) / 6.0).max(1.0);
        let decade = 10_f64.powf(rough.log10().floor());
        let round = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|times| times * decade >= rough);
        let step = decade * round.unwrap_or(10.0);
        let low = (step * (least / step).floor()).max(least.min(0.0));
        let high = (step * (most / step).ceil()).max(low + step);
        Self {
            scale: Scale::Linear { step, low, high },
            unit,
        }
    }

    pub fn log(values: &[f64], unit: Unit) -> Self {
        let (least, most) = positive_range(values).unwrap_or((1.0, 1.0));
        // A narrow range would get too few grid lines, and too little room, from whole decades.
        let multiples: &[f64] = if most / least <= NARROW {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        let powers = least.log10().floor() as i32..=most.log10().floor() as i32 + 1;
        let mut ticks: Vec<_> = powers
            .flat_map(|power| multiples.iter().map(move |m| m * 10_f64.powi(power)))
            .collect();
        let low = ticks
            .iter()
            .copied()
            .rfind(|&tick| tick <= least)
            .unwrap_or(least);
        let high = ticks
            .iter()
            .copied()
            .find(|&tick| tick >= most && tick > low)
            .unwrap_or(most * 10.0);
        let zero = values.contains(&0.0);
        ticks.retain(|tick| (low..=high).contains(tick));
        ticks.splice(..0, zero.then_some(0.0));
        Self {
            scale: Scale::Log {
                ticks,
                low,
                high,
                zero,
            },
            unit,
        }
    }

    pub fn title(&self, quantity: &str) -> String {
        match self.scale {
            Scale::Linear { .. } => quantity.into(),
            Scale::Log { .. } => format!("{quantity} (log scale)"),
        }
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        match self.scale {
            Scale::Linear { low, high, .. } => (value - low) / (high - low),
            Scale::Log { .. } if value <= 0.0 => 0.0,
            Scale::Log {
                low, high, zero, ..
            } => {
                let gap = if zero { ZERO_GAP } else { 0.0 };
                gap + (1.0 - gap) * ((value / low).log10() / (high / low).log10())
            }
        }
    }

    /// The share and label of every grid line.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let values: Vec<f64> = match self.scale {
            Scale::Linear { step, low, high } => {
                let steps = (low.max(0.0) / step).round() as u64..=(high / step + 1e-6) as u64;
                steps.map(|steps| step * steps as f64).collect()
            }
            Scale::Log { ref ticks, .. } => ticks.clone(),
        };
        let label = match self.unit {
            Unit::Count => format::number,
            Unit::Nanoseconds => format::duration,
        };
        values
            .into_iter()
            .map(|value| (self.share(value), label(value)))
            .collect()
    }
}

fn positive_range(values: &[f64]) -> Option<(f64, f64)> {
    let positive = || {
        values
            .iter()
            .copied()
            .filter(|value| *value > 0.0 && value.is_finite())
    };
    positive().reduce(f64::min).zip(positive().reduce(f64::max))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64]) -> Vec<String> {
        let ticks = Axis::fit(values, Unit::Count, 100.0).ticks();
        ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn is_linear_from_zero_until_values_span_decades() {
        assert_eq!(labels(&[0.0, 0.0]), ["0", "1"]);
        assert_eq!(
            labels(&[310.0, 930.0]),
            ["0", "200", "400", "600", "800", "1,000"]
        );
        assert_eq!(labels(&[0.0, 1.0, 900.0]), ["0", "1", "10", "100", "1,000"]);
    }

    #[test]
    fn keeps_zero_apart_on_a_log_scale() {
        let axis = Axis::fit(&[0.0, 1.0, 1e6], Unit::Count, 100.0);
        assert_eq!(
            [0.0, 1.0, 1e6].map(|value| axis.share(value)),
            [0.0, ZERO_GAP, 1.0]
        );
    }
}
