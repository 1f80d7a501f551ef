//! Stands in for a service's work on one record.

use crate::model::time::{Nanos, nanos};
use crate::model::workload::Workload;
use crate::os::clock;

/// The kernel cannot sleep for less than about this, so shorter work spins.
const SHORTEST_SLEEP: Nanos = 50_000;

pub struct Handler {
    time: Nanos,
    /// How far the last sleep ran over. Taking it off the next keeps the mean at the stated
    /// handler time, on a busy machine too.
    overslept: Nanos,
}

impl Handler {
    pub fn new(workload: &Workload) -> Self {
        Self {
            time: nanos(workload.handler_time.0),
            overslept: 0,
        }
    }

    #[inline]
    pub fn work(&mut self) {
        if self.time == 0 {
            return;
        }
        let credit = self.overslept.min(self.time / 2);
        let until = clock::now() + self.time - credit;
        if self.time >= SHORTEST_SLEEP {
            clock::sleep_until(until);
        }
        let mut now = clock::now();
        while now < until {
            now = clock::now();
        }
        // Bounded, so that a long stall is not made up for by a burst.
        self.overslept = (self.overslept - credit + now - until).min(4 * self.time);
    }
}
