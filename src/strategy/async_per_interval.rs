//! A timer like the client's, but on the loop's thread, so it commits only what was handled.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "async-per-interval",
    summary: "A non-blocking commit every --commit-interval",
    cadence: Cadence::Interval,
    commits_async: true,
    build: |_| Ok(Box::new(AsyncPerInterval)),
    ..Definition::BASE
};

struct AsyncPerInterval;

impl Strategy for AsyncPerInterval {
    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        consumer.commit_async(handled.iter());
        Ok(())
    }
}
