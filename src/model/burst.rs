//! A short rise in the load.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use commitbench_core::time::HumanDuration;

/// The load is multiplied by `factor` for `length`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Burst {
    pub factor: f64,
    pub length: HumanDuration,
}

impl Burst {
    /// For the scenario `burst` without `--burst`.
    pub const USUAL: Self = Self {
        factor: 4.0,
        length: HumanDuration::millis(5000),
    };

    pub fn seconds(self) -> f64 {
        self.length.0.as_secs_f64()
    }

    /// The time that the burst's records would take to arrive at the usual load.
    pub fn seconds_of_usual_load(self) -> f64 {
        self.factor * self.seconds()
    }
}

impl fmt::Display for Burst {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}x for {}", self.factor, self.length)
    }
}
