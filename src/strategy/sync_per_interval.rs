//! Bounds the replay in time rather than in records, and the broker's load whatever the rate.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "sync-per-interval",
    summary: "A blocking commit every --commit-interval",
    cadence: Cadence::Interval,
    build: |_| Ok(Box::new(SyncPerInterval)),
    ..Definition::BASE
};

struct SyncPerInterval;

impl Strategy for SyncPerInterval {
    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        consumer.commit_sync(handled.iter());
        Ok(())
    }
}
