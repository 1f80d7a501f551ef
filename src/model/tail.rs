//! The records that take longer than `--handler-time`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use commitbench_core::time::HumanDuration;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tail {
    /// From 0 to 1.
    pub share: f64,
    pub time: HumanDuration,
}

/// A record is in at most one of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "SavedTails", into = "SavedTails")]
pub struct Tails(pub Vec<Tail>);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum SavedTails {
    Several(Vec<Tail>),
    AtMostOne(Option<Tail>),
}

impl From<SavedTails> for Tails {
    fn from(saved: SavedTails) -> Self {
        match saved {
            SavedTails::Several(tails) => Self(tails),
            SavedTails::AtMostOne(tail) => Self(Vec::from_iter(tail)),
        }
    }
}

impl From<Tails> for SavedTails {
    fn from(Tails(tails): Tails) -> Self {
        match tails.len() {
            0 | 1 => Self::AtMostOne(tails.first().copied()),
            _ => Self::Several(tails),
        }
    }
}

impl Tails {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn share(&self) -> f64 {
        self.0.iter().map(|tail| tail.share).sum()
    }

    pub fn mean(&self, usual: Duration) -> Duration {
        let slow: Duration = self
            .0
            .iter()
            .map(|tail| tail.time.0.mul_f64(tail.share))
            .sum();
        slow + usual.mul_f64((1.0 - self.share()).max(0.0))
    }

    /// The standard deviation of a record's time, in seconds.
    pub fn deviation(&self, usual: Duration) -> f64 {
        let square = |time: Duration| (time.as_secs_f64() - self.mean(usual).as_secs_f64()).powi(2);
        let slow: f64 = self
            .0
            .iter()
            .map(|tail| tail.share * square(tail.time.0))
            .sum();
        (slow + (1.0 - self.share()).max(0.0) * square(usual)).sqrt()
    }

    /// The time of a slow record. `draw` is its random number, from 0 up to 1.
    #[inline]
    pub fn time_for(&self, mut draw: f64) -> Option<Duration> {
        let holds = |tail: &&Tail| {
            draw -= tail.share;
            draw < 0.0
        };
        self.0.iter().find(holds).map(|tail| tail.time.0)
    }

    /// The time that more than `share` of the records take, or exceed.
    pub fn slowest(&self, share: f64) -> Option<HumanDuration> {
        let is_common = |time: &HumanDuration| {
            let slower = self.0.iter().filter(|tail| tail.time >= *time);
            slower.map(|tail| tail.share).sum::<f64>() > share
        };
        self.0.iter().map(|tail| tail.time).filter(is_common).max()
    }
}
