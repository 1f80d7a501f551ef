//! A quick record's commit also covers the slow ones before it, which a crash then loses.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "pool-commit-on-completion",
    summary: "A thread pool that commits each record as it finishes",
    claims: Guarantee::None,
    cadence: Cadence::EachRecord,
    threads: Threads::Pool,
    commits_async: true,
    build: |_| Ok(Box::new(PoolCommitOnCompletion)),
    steps: &[
        "Hand each record to one of {threads} threads.",
        "As each finishes, commit its offset + 1 without blocking.",
    ],
    ..Definition::BASE
};

struct PoolCommitOnCompletion;

impl Strategy for PoolCommitOnCompletion {
    fn after_handle(&mut self, consumer: &Consumer, record: Record) -> Result<()> {
        consumer.commit_async([record.next()]);
        Ok(())
    }
}
