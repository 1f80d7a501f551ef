//! Records finish out of order, so a commit stops at the first that is still being handled.

use std::collections::BTreeSet;

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "pool-watermark",
    summary: "A thread pool that commits up to the oldest unfinished record",
    threads: Threads::Pool,
    commits_async: true,
    build: |_| Ok(Box::new(PoolWatermark::default())),
    steps: &[
        "Note each polled offset as unfinished, and hand its record to one of {threads} threads.",
        "Stop polling while two records for each thread are unfinished.",
        "After {batch_size} records have finished, commit without blocking, up to the oldest unfinished offset of each partition.",
        "Finish every record in hand before giving up a partition or closing.",
    ],
    ..Definition::BASE
};

#[derive(Default)]
struct PoolWatermark {
    /// Partition and offset.
    unfinished: BTreeSet<(u32, i64)>,
}

impl Strategy for PoolWatermark {
    fn before_handle(&mut self, _: &Consumer, record: Record) -> Result<()> {
        self.unfinished.insert((record.id.partition, record.offset));
        Ok(())
    }

    fn after_handle(&mut self, _: &Consumer, record: Record) -> Result<()> {
        self.unfinished
            .remove(&(record.id.partition, record.offset));
        Ok(())
    }

    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        consumer.commit_async(handled.iter().map(|next| {
            let oldest = self
                .unfinished
                .range((next.partition, 0)..(next.partition, next.offset))
                .next();
            oldest.map_or(next, |&(partition, offset)| Position { partition, offset })
        }));
        Ok(())
    }
}
