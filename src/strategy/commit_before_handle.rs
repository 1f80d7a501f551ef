//! A control: a crash between the commit and the handler loses the record.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "commit-before-handle",
    summary: "Commits each record before processing it",
    claims: Guarantee::AtMostOnce,
    role: Role::Control,
    cadence: Cadence::EachRecord,
    threads: Threads::One,
    build: |_| Ok(Box::new(CommitBeforeHandle)),
    ..Definition::BASE
};

struct CommitBeforeHandle;

impl Strategy for CommitBeforeHandle {
    fn before_handle(&mut self, consumer: &Consumer, record: Record) -> Result<()> {
        consumer.commit_sync([record.next()]);
        Ok(())
    }
}
