//! `external-store` with the rows and the offsets in two transactions. A crash between them
//! writes the rows again.

use super::definition::*;
use super::external_store::ExternalStore;

pub static DEFINITION: Definition = Definition {
    name: "external-store-non-atomic",
    summary: "Writes rows, then offsets, in separate database transactions",
    threads: Threads::One,
    sink: Sink::Store,
    build: |job| {
        ExternalStore::build(job, |store, consumer, rows, next| {
            store.transaction(|db| db.keep_owned(next).and_then(|()| db.insert(rows, next)))?;
            consumer.mid_commit();
            store.transaction(|db| db.keep_owned(next).and_then(|()| db.save(next)))
        })
    },
    steps: &[
        "On assignment, raise the partition's epoch in the database, and start at the offset stored there.",
        "Handle {batch_size} records, and insert their rows in one transaction.",
        "Store the next offsets in a second transaction. Commit nothing to Kafka.",
    ],
    ..Definition::BASE
};
