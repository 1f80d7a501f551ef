//! The fewest duplicates that Kafka offsets alone can give, for a round trip on every record.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "sync-per-message",
    summary: "A blocking commit after each record",
    role: Role::Core,
    cadence: Cadence::EachRecord,
    threads: Threads::One,
    build: |_| Ok(Box::new(SyncPerMessage)),
    is_in_java_worker: true,
    ..Definition::BASE
};

struct SyncPerMessage;

impl Strategy for SyncPerMessage {
    fn after_handle(&mut self, consumer: &Consumer, record: Record) -> Result<()> {
        consumer.commit_sync([record.next()]);
        Ok(())
    }
}
