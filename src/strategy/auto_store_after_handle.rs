//! What librdkafka's maintainers advise: the timer commits only what the handler has finished.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "auto-store-after-handle",
    summary: "Auto commit, but each offset is stored only after its record is processed",
    cadence: Cadence::ClientTimer,
    role: Role::CoreInAGroup,
    commits_on_revoke: true,
    settings: &[("enable.auto.offset.store", "false")],
    threads: Threads::One,
    build: |_| Ok(Box::new(AutoStoreAfterHandle)),
    ..Definition::BASE
};

struct AutoStoreAfterHandle;

impl Strategy for AutoStoreAfterHandle {
    fn after_handle(&mut self, consumer: &Consumer, record: Record) -> Result<()> {
        consumer.store_offset(record.next());
        Ok(())
    }
}
