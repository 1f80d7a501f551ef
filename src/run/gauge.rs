//! How busy the harness and the machine were during a trial.

use crate::history::Load;
use crate::model::time::Nanos;
use crate::os::{clock, machine};

/// The kernel counts busy time in steps of 10 ms.
const SHORTEST: Nanos = 200_000_000;

/// Readings at the start of a trial.
pub struct Gauge {
    at: Nanos,
    own_cpu: Nanos,
    machine: Option<(u64, u64)>,
}

impl Gauge {
    pub fn start() -> Self {
        Self {
            at: clock::now(),
            own_cpu: clock::process_cpu(),
            machine: machine::busy_and_total_ticks(),
        }
    }

    pub fn stop(self) -> Option<Load> {
        let end = Self::start();
        let machine = self
            .machine
            .zip(end.machine)
            .map(|(a, b)| b.0.saturating_sub(a.0) as f64 / b.1.saturating_sub(a.1).max(1) as f64);
        (end.at - self.at >= SHORTEST).then(|| Load {
            harness: (end.own_cpu - self.own_cpu) as f64 / (end.at - self.at) as f64,
            machine,
        })
    }
}
