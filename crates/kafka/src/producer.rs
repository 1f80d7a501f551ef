//! Fills a topic with identifiable, seeded records, and confirms each delivery.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientContext, Message};

use crate::broker::{Topic, acl, lent};
use crate::client::codes;
use crate::client::login::{LoggedIn, Open};
use crate::client::settings::{ClientSettings, Properties, config, properties};
use crate::payload::{Content, Records};
use commitbench_core::ids::ABORTED;
use commitbench_core::os::{clock, interrupt, locked};
use commitbench_core::produced::ProducedRecords;
use commitbench_core::record::{Position, RecordId};
use commitbench_core::time::Nanos;

const TRANSACTIONS: u64 = 12;
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(30);

/// An upper bound on what a record takes in the log: its value, its key and its framing.
pub fn stored_bytes(record_size: u32) -> u64 {
    u64::from(record_size) + 28
}

/// The header of a batch, which a record sent alone has to itself.
pub const BATCH_HEADER_BYTES: u64 = 61;

/// The settings of every producer that fills a topic, unless the user's say otherwise.
pub fn defaults(record_size: u32) -> Properties {
    properties([
        // Keeps order through retries. Idempotence would too, but waits 500 ms for its id.
        ("max.in.flight.requests.per.connection", "1"),
        ("enable.sparse.connections", "false"),
        ("queue.buffering.max.kbytes", "32768"),
        (
            "delivery.timeout.ms",
            &DELIVERY_TIMEOUT.as_millis().to_string(),
        ),
        (
            "message.max.bytes",
            &(stored_bytes(record_size) + 1024)
                .max(1_000_000)
                .to_string(),
        ),
    ])
}

struct DeliveryReports(Mutex<Result<ProducedRecords, RDKafkaErrorCode>>);

impl ClientContext for DeliveryReports {}

impl ProducerContext for DeliveryReports {
    /// The record's sequence number, or `ABORTED` if it has none.
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, sequence: usize) {
        let mut receipts = locked(&self.0);
        let Ok(produced) = receipts.as_mut() else {
            return;
        };
        match result {
            Ok(_) if sequence as u64 == ABORTED => {}
            Ok(message) => match produced.partitions.get_mut(message.partition() as usize) {
                Some(offsets) if offsets.records() == sequence as u64 => {
                    offsets.push(message.offset())
                }
                _ => *receipts = Err(RDKafkaErrorCode::OutOfOrderSequenceNumber),
            },
            Err((error, _)) => *receipts = Err(codes::of(error)),
        }
    }
}

pub struct Producer<'a> {
    client: LoggedIn<BaseProducer<DeliveryReports>>,
    topic: &'a Topic,
    records: Records<'a>,
}

impl<'a> Producer<'a> {
    /// For a backlog, in batches of `batch_records`.
    pub fn for_backlog(
        settings: &ClientSettings,
        topic: &'a Topic,
        records: Records<'a>,
        batch_records: u64,
    ) -> Result<Self> {
        let tuning = [
            ("linger.ms", "50"),
            ("batch.num.messages", &batch_records.to_string()),
        ];
        Self::new(settings, topic, records, properties(tuning))
    }

    /// For topping a backlog up. Records that came in bursts would make a log look buffered.
    pub fn for_feed(
        settings: &ClientSettings,
        topic: &'a Topic,
        records: Records<'a>,
    ) -> Result<Self> {
        Self::new(settings, topic, records, properties([("linger.ms", "5")]))
    }

    pub fn for_transactions(
        settings: &ClientSettings,
        topic: &'a Topic,
        records: Records<'a>,
        batch_records: u64,
    ) -> Result<Self> {
        let tuning = [
            ("transactional.id", &*topic.broker.names.next()),
            ("batch.num.messages", &batch_records.to_string()),
        ];
        let producer = Self::new(settings, topic, records, properties(tuning))?;
        producer
            .client
            .init_transactions(DELIVERY_TIMEOUT)
            .map_err(|error| producer.refused(codes::of(&error)))?;
        Ok(producer)
    }

    pub fn for_pace(
        settings: &ClientSettings,
        topic: &'a Topic,
        records: Records<'a>,
    ) -> Result<Self> {
        Self::new(settings, topic, records, properties([("linger.ms", "0")]))
    }

    fn new(
        settings: &ClientSettings,
        topic: &'a Topic,
        records: Records<'a>,
        mut defaults: Properties,
    ) -> Result<Self> {
        defaults.extend(self::defaults(records.size));
        let receipts = DeliveryReports(Mutex::new(Ok(ProducedRecords::after(&topic.start))));
        let client: LoggedIn<BaseProducer<DeliveryReports>> =
            config(&settings.for_producer(defaults)).open_with(receipts)?;
        // Connects now, so that the first record does not pay for it.
        client
            .client()
            .fetch_metadata(Some(&topic.name), Duration::from_secs(10))?;
        Ok(Self {
            client,
            topic,
            records,
        })
    }

    /// Goes on where an earlier producer left the topic.
    pub fn after(self, produced: ProducedRecords) -> Self {
        *locked(&self.client.context().0) = Ok(produced);
        self
    }

    pub fn fill(mut self, records: u64) -> Result<ProducedRecords> {
        for index in 0..records {
            self.send(RecordId::nth(index, self.topic.partitions))?;
            if index % 1024 == 0 {
                self.take_delivery_reports(Duration::ZERO)?;
            }
        }
        self.finish()
    }

    /// Follows each committed transaction but the last with an aborted one.
    pub fn fill_in_transactions(mut self, records: u64) -> Result<ProducedRecords> {
        let (partitions, each) = (self.topic.partitions, records.div_ceil(TRANSACTIONS));
        for first in (0..records).step_by(each as usize) {
            if first > 0 {
                self.client.begin_transaction()?;
                (0..partitions).try_for_each(|partition| {
                    self.send_slot(
                        RecordId {
                            partition,
                            sequence: ABORTED,
                        },
                        None,
                    )
                })?;
                self.flush()?;
                self.client.abort_transaction(DELIVERY_TIMEOUT)?;
            }
            self.client.begin_transaction()?;
            (first..records.min(first + each))
                .try_for_each(|index| self.send(RecordId::nth(index, partitions)).map(drop))?;
            self.flush()?;
            self.client.commit_transaction(DELIVERY_TIMEOUT)?;
        }
        self.flush()
    }

    /// Writes `each` records to every partition that the topic has gained since it was made.
    /// The result is empty for the others.
    pub fn fill_added(mut self, partitions: u32, each: u64) -> Result<ProducedRecords> {
        *locked(&self.client.context().0) = Ok(ProducedRecords::empty(partitions));
        for partition in self.topic.partitions..partitions {
            (0..each).try_for_each(|sequence| {
                self.send(RecordId {
                    partition,
                    sequence,
                })
                .map(drop)
            })?;
        }
        self.flush()
    }

    /// Sends each record when it is due, however the consumers are doing, and tells `on_sent`. Also
    /// returns how late the latest send was.
    pub fn pace(
        mut self,
        schedule: impl Iterator<Item = (Nanos, RecordId)>,
        cancel: &AtomicBool,
        on_sent: impl Fn(Position),
    ) -> Result<(ProducedRecords, Duration)> {
        let mut worst = 0;
        for (due, id) in schedule {
            clock::sleep_until(due);
            if cancel.load(Ordering::Relaxed) {
                break;
            }
            let (partition, offset) = (id.partition, self.send(id)?);
            on_sent(Position { partition, offset });
            worst = worst.max(clock::now().saturating_sub(due));
            self.take_delivery_reports(Duration::ZERO)?;
        }
        Ok((self.finish()?, Duration::from_nanos(worst)))
    }

    /// Records must come in the order of their partition. Any that the service filters out go
    /// before them. Gives the offset that it will have, outside transactions.
    pub fn send(&mut self, id: RecordId) -> Result<i64> {
        let slots = self.records.yields.slots_up_to(id);
        let own = *slots.end();
        for sequence in slots {
            let receipt = (sequence == own).then_some(id.sequence);
            self.send_slot(RecordId { sequence, ..id }, receipt)?;
        }
        Ok(self.offset_of(id.partition, own))
    }

    /// For a caller that keeps count of offsets itself. The slot may have been sent before.
    pub fn send_uncounted(&mut self, slot: RecordId) -> Result<()> {
        self.send_slot(slot, None)
    }

    /// Of a slot that comes after all that has been sent.
    fn offset_of(&self, partition: u32, slot: u64) -> i64 {
        self.topic.start.get(partition).unwrap_or(0) + slot as i64
    }

    /// `receipt` is its sequence number, if it has one.
    fn send_slot(&mut self, id: RecordId, receipt: Option<u64>) -> Result<()> {
        loop {
            let Content {
                key,
                value,
                headers,
            } = self.records.make(id)?;
            let mut record =
                BaseRecord::with_opaque_to(&self.topic.name, receipt.unwrap_or(ABORTED) as usize)
                    .partition(id.partition as i32)
                    .key(key)
                    .payload(value);
            let mark = self.topic.is_lent.then_some((lent::MARK, Vec::new()));
            for (key, value) in headers.iter().chain(&mark) {
                let header = Header {
                    key,
                    value: Some(value),
                };
                record.headers = Some(
                    record
                        .headers
                        .take()
                        .unwrap_or_else(OwnedHeaders::new)
                        .insert(header),
                );
            }
            match self.client.send(record).map_err(|(error, _)| error) {
                Ok(()) => return Ok(()),
                Err(KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull)) => {
                    self.take_delivery_reports(Duration::from_millis(1))?
                }
                Err(error) => return Err(self.refused(codes::of(&error))),
            }
        }
    }

    fn refused(&self, code: RDKafkaErrorCode) -> anyhow::Error {
        match code {
            RDKafkaErrorCode::MessageSizeTooLarge => anyhow!(
                "the records are too large: lower --record-size, or raise the broker's message.max.bytes"
            ),
            RDKafkaErrorCode::TopicAuthorizationFailed if self.topic.is_lent => {
                lent::needs("Write", &self.topic.name)
            }
            code => acl::explain(
                code,
                &format!("write to topic {}", self.topic.name),
                "Write",
                &self.topic.broker.names.prefix,
            ),
        }
    }

    pub fn take_delivery_reports(&self, wait: Duration) -> Result<()> {
        interrupt::check()?;
        self.client.poll(wait);
        match &*locked(&self.client.context().0) {
            Ok(_) => Ok(()),
            Err(code) => Err(self.refused(*code)),
        }
    }

    /// Waits for every receipt.
    pub fn flush(&self) -> Result<ProducedRecords> {
        let deadline = Instant::now() + 2 * DELIVERY_TIMEOUT;
        while self.client.in_flight_count() > 0 {
            ensure!(
                Instant::now() < deadline,
                "the broker stopped confirming records"
            );
            self.take_delivery_reports(Duration::from_millis(1))?;
        }
        self.take_delivery_reports(Duration::ZERO)?;
        locked(&self.client.context().0)
            .clone()
            .map_err(|code| self.refused(code))
    }

    /// Also checks that the log holds the confirmed records and no others.
    pub fn finish(&self) -> Result<ProducedRecords> {
        let produced = self.flush()?;
        let ends = self.topic.log_end(self.topic.partitions)?;
        for (end, offsets) in ends.iter().zip(&produced.partitions) {
            // A retried send may be stored twice, which would pass for a consumer's duplicate.
            let slots = self
                .records
                .yields
                .slots_taken(end.partition, offsets.records());
            let due = self.offset_of(end.partition, slots);
            ensure!(
                end.offset <= due,
                "partition {} holds {} records where {} were sent: run again with -X enable.idempotence=true",
                end.partition,
                end.offset - offsets.start,
                due - offsets.start
            );
        }
        Ok(produced)
    }
}
