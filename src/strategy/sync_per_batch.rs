//! One round trip a batch. A crash repeats at most one batch.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "sync-per-batch",
    summary: "A blocking commit after each batch",
    role: Role::Core,
    build: |_| Ok(Box::new(SyncPerBatch)),
    is_in_java_worker: true,
    ..Definition::BASE
};

struct SyncPerBatch;

impl Strategy for SyncPerBatch {
    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        consumer.commit_sync(handled.iter());
        Ok(())
    }
}
