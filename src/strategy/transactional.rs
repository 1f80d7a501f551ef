//! Each record gives one output record, and a batch's output and offsets commit together. After
//! an abort the consumer has to go back by itself, or it would skip the batch.

use std::mem::take;

use super::definition::*;
use crate::consumer::transaction::TransactionalProducer;
use commitbench_kafka::client::codes;

pub static DEFINITION: Definition = Definition {
    name: "transactional",
    summary: "Produces output and commits offsets in one Kafka transaction",
    claims: Guarantee::ExactlyOnce,
    settings: &[("isolation.level", "read_committed")],
    threads: Threads::One,
    sink: Sink::Topic,
    commits_on_revoke: true,
    build: |job| {
        Ok(Box::new(Transactional {
            producer: TransactionalProducer::for_job(job)?,
            first: Positions::default(),
            next: Positions::default(),
        }))
    },
    steps: &[
        "Give each worker a transactional.id that its replacement takes over, and call init_transactions.",
        "Begin a transaction, then handle {batch_size} records and produce their output.",
        "Send their offsets to the transaction with the group's metadata, flush the producer, and commit. Do so on revoke too.",
        "On any error, abort, and seek back to the committed offsets.",
    ],
    ..Definition::BASE
};

struct Transactional {
    producer: TransactionalProducer,
    /// Where the open transaction's records start and end.
    first: Positions,
    next: Positions,
}

impl Strategy for Transactional {
    fn after_handle(&mut self, _: &Consumer, record: Record) -> Result<()> {
        self.producer.send(record.id);
        if self.first.get(record.id.partition).is_none() {
            self.first.set(Position {
                partition: record.id.partition,
                offset: record.offset,
            });
        }
        self.next.set(record.next());
        Ok(())
    }

    fn end_of_batch(&mut self, consumer: &Consumer, _: &Positions) -> Result<()> {
        let (first, mut next) = (take(&mut self.first), take(&mut self.next));
        if next.iter().next().is_none() {
            return Ok(());
        }
        let error = consumer.commit_elsewhere(&mut next, |next| {
            let sent =
                self.producer
                    .send_offsets(consumer.topic(), next, &consumer.group_metadata()?);
            consumer.mid_commit();
            Ok(sent
                .and_then(|()| self.producer.commit())
                .err()
                .map_or(0, |error| codes::of(&error) as i16))
        })?;
        if error != 0 {
            self.producer.abort()?;
            // A commit that timed out may have gone through, so ask the broker.
            let committed = consumer.committed(first.iter().map(|at| at.partition))?;
            for at in first.iter() {
                consumer.seek(Position {
                    offset: committed.get(at.partition).unwrap_or(0).max(at.offset),
                    ..at
                })?;
            }
        }
        Ok(())
    }

    fn on_revoke(
        &mut self,
        consumer: &Consumer,
        handled: &Positions,
        _: &[u32],
        lost: bool,
    ) -> Result<()> {
        if !lost {
            return self.end_of_batch(consumer, handled);
        }
        (self.first, self.next) = Default::default();
        self.producer.abort()
    }
}
