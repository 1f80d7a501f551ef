//! The client's callbacks in a worker. They run on the loop's thread, inside `poll`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use super::{codes, positions_in};
use crate::ledger::Ledger;
use crate::model::event::{Event, TIMER_COMMIT};
use crate::model::record::Position;

pub enum Rebalance {
    Assign(Vec<u32>),
    Revoke { partitions: Vec<u32>, lost: bool },
}

pub struct Context {
    pub ledger: Arc<Ledger>,
    /// Handed to the loop as soon as `poll` returns, so that strategies need no locks. The
    /// client waits for the loop's answer just as it would for a callback's.
    pub rebalance: Mutex<Option<Rebalance>>,
    /// Spares the loop a lock on every record.
    pub is_rebalancing: AtomicBool,
    /// Once the loop has ended, the callback has to answer by itself.
    pub closing: AtomicBool,
}

pub fn is_incremental(consumer: &BaseConsumer<Context>) -> bool {
    matches!(
        consumer.rebalance_protocol(),
        RebalanceProtocol::Cooperative
    )
}

pub fn record_answer(
    ledger: &Ledger,
    commit: u64,
    error: i16,
    positions: impl Iterator<Item = Position>,
) {
    let at = ledger.append(Event::CommitAnswered { commit, error });
    if error == 0 {
        positions.for_each(|position| ledger.append_at(at, Event::Committed(position)));
    }
}

impl ClientContext for Context {
    fn error(&self, _: KafkaError, reason: &str) {
        eprintln!("{reason}");
    }
}

impl ConsumerContext for Context {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let assigning = kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        if self.closing.load(Relaxed) {
            let _ = match (is_incremental(consumer), assigning) {
                (true, true) => consumer.incremental_assign(&TopicPartitionList::new()),
                (true, false) => consumer.incremental_unassign(list),
                (false, _) => consumer.unassign(),
            };
        } else if let Ok(mut pending) = self.rebalance.lock() {
            let partitions = list
                .elements()
                .iter()
                .map(|e| e.partition() as u32)
                .collect();
            self.is_rebalancing.store(true, Relaxed);
            *pending = Some(match assigning {
                true => Rebalance::Assign(partitions),
                false => Rebalance::Revoke {
                    partitions,
                    lost: consumer.assignment_lost(),
                },
            });
        }
    }

    /// Fires for the client's own commits only.
    fn commit_callback(&self, result: KafkaResult<()>, offsets: &TopicPartitionList) {
        let error = result.err().map_or(0, |error| codes::of(&error) as i16);
        // With nothing new to commit, no request was sent.
        if error != RDKafkaErrorCode::NoOffset as i16 {
            record_answer(&self.ledger, TIMER_COMMIT, error, positions_in(offsets));
        }
    }
}
