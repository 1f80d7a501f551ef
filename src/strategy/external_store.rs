//! Rows and offsets go in one database transaction, and Kafka holds no offsets at all. Taking a
//! partition raises its epoch in the database, which fences the owner before.

use super::definition::*;
use crate::model::job::Job;
use crate::store::Store;
use commitbench_kafka::client::codes;

pub static DEFINITION: Definition = Definition {
    name: "external-store",
    summary: "Writes rows and offsets in one database transaction",
    claims: Guarantee::ExactlyOnce,
    threads: Threads::One,
    sink: Sink::Store,
    build: |job| {
        ExternalStore::build(job, |store, consumer, rows, next| {
            store.transaction(|db| {
                db.keep_owned(next)?;
                db.insert(rows, next)?;
                consumer.mid_commit();
                db.save(next)
            })
        })
    },
    steps: &[
        "On assignment, raise the partition's epoch in the database, and start at the offset stored there.",
        "Handle {batch_size} records, and keep their rows.",
        "In one database transaction, check the epoch, insert the rows and store the next offsets. Commit nothing to Kafka.",
    ],
    ..Definition::BASE
};

/// Writes a batch, leaving in the positions only the partitions that were not fenced.
type Write = fn(&mut Store, &Consumer, &[Record], &mut Positions) -> Result<()>;

pub struct ExternalStore {
    store: Store,
    write: Write,
    rows: Vec<Record>,
    fenced: Vec<u32>,
}

impl ExternalStore {
    pub fn build(job: &Job, write: Write) -> Result<Box<dyn Strategy>> {
        Ok(Box::new(Self {
            store: Store::for_job(job)?,
            write,
            rows: Vec::new(),
            fenced: Vec::new(),
        }))
    }

    fn flush(&mut self, consumer: &Consumer) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        if rows.is_empty() {
            return Ok(());
        }
        let batch: Positions = rows.iter().map(|record| record.next()).collect();
        consumer
            .commit_elsewhere(&mut batch.clone(), |next| {
                (self.write)(&mut self.store, consumer, &rows, next)?;
                self.fenced = batch
                    .iter()
                    .map(|at| at.partition)
                    .filter(|&partition| next.get(partition).is_none())
                    .collect();
                Ok(if next.iter().next().is_none() {
                    codes::FENCED
                } else {
                    0
                })
            })
            .map(drop)
    }
}

impl Strategy for ExternalStore {
    fn on_assign(&mut self, partitions: &[u32]) -> Result<Positions> {
        self.store.claim(partitions)
    }

    fn after_handle(&mut self, _: &Consumer, record: Record) -> Result<()> {
        self.rows.push(record);
        Ok(())
    }

    fn end_of_batch(&mut self, consumer: &Consumer, _: &Positions) -> Result<()> {
        let still_fenced = std::mem::take(&mut self.fenced);
        self.flush(consumer)?;
        // A stale owner would have lost these by now. So it was the other that was stale, and late.
        self.fenced
            .retain(|partition| !still_fenced.contains(partition));
        self.store
            .claim(&still_fenced)?
            .iter()
            .try_for_each(|stored| consumer.seek(stored))
    }

    fn on_revoke(
        &mut self,
        consumer: &Consumer,
        _: &Positions,
        partitions: &[u32],
        _: bool,
    ) -> Result<()> {
        self.flush(consumer)?;
        self.fenced
            .retain(|partition| !partitions.contains(partition));
        Ok(())
    }
}
