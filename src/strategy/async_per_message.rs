//! The client neither merges nor bounds these commits. On a backlog they queue up in memory,
//! and a crash replays all that were still queued.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "async-per-message",
    summary: "A non-blocking commit after each record",
    cadence: Cadence::EachRecord,
    threads: Threads::One,
    commits_async: true,
    build: |_| Ok(Box::new(AsyncPerMessage)),
    ..Definition::BASE
};

struct AsyncPerMessage;

impl Strategy for AsyncPerMessage {
    fn after_handle(&mut self, consumer: &Consumer, record: Record) -> Result<()> {
        consumer.commit_async([record.next()]);
        Ok(())
    }
}
