//! The producer half of a consume-and-produce transaction.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rdkafka::ClientConfig;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::model::job::{Job, SinkAddress};
use commitbench_core::record::{Positions, RecordId};
use commitbench_kafka::client::login::{LoggedIn, Open};
use commitbench_kafka::client::{offset_list, settings};

/// For a step of a transaction, which is then aborted.
const TIMEOUT: Duration = Duration::from_secs(10);
const START_TIMEOUT: Duration = Duration::from_secs(60);

pub struct TransactionalProducer {
    config: ClientConfig,
    client: LoggedIn<BaseProducer>,
    topic: String,
    partitions: u32,
    value: Vec<u8>,
    /// The open transaction, and whether all that was sent in it was taken.
    open: Option<KafkaResult<()>>,
}

/// Also ends any transaction that a worker before left open under the same id.
fn start(config: &ClientConfig) -> Result<LoggedIn<BaseProducer>> {
    let client: LoggedIn<BaseProducer> = config.open()?;
    client.init_transactions(START_TIMEOUT)?;
    Ok(client)
}

impl TransactionalProducer {
    pub fn for_job(job: &Job) -> Result<Self> {
        let Some(SinkAddress::Topic { name, settings }) = &job.sink else {
            bail!("the job has no output topic")
        };
        let config = settings::config(settings);
        let client = start(&config)?;
        client.client().fetch_metadata(Some(name), TIMEOUT)?;
        let value = vec![0; job.spec.workload.record_size as usize];
        Ok(Self {
            config,
            client,
            topic: name.clone(),
            partitions: job.spec.workload.partitions,
            value,
            open: None,
        })
    }

    /// Begins a transaction if none is open. A failure shows when the offsets are sent.
    pub fn send(&mut self, id: RecordId) {
        let state = self
            .open
            .take()
            .unwrap_or_else(|| self.client.begin_transaction());
        let key = id.to_string();
        let mut record = BaseRecord::to(&self.topic)
            .partition((id.partition % self.partitions) as i32)
            .key(&key)
            .payload(&self.value);
        self.open = Some(state.and_then(|()| {
            loop {
                match self.client.send(record) {
                    Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), again)) => {
                        record = again;
                        self.client.poll(Duration::from_millis(1));
                    }
                    sent => break sent.map_err(|(error, _)| error),
                }
            }
        }));
    }

    pub fn send_offsets(
        &mut self,
        topic: &str,
        next: &Positions,
        group: &ConsumerGroupMetadata,
    ) -> KafkaResult<()> {
        self.open.clone().unwrap_or(Ok(()))?;
        self.client.send_offsets_to_transaction(
            &offset_list(topic, next.iter()),
            group,
            TIMEOUT,
        )?;
        self.flush();
        Ok(())
    }

    /// rdkafka's own flush polls in steps of 100 ms, which would be most of a commit's time. Nor
    /// does it stay in librdkafka's flush, and only there is `linger.ms` ignored.
    fn flush(&self) {
        let started = Instant::now();
        while self.client.in_flight_count() > 0 && started.elapsed() < TIMEOUT {
            let before = self.client.in_flight_count();
            self.client.poll(Duration::ZERO);
            if self.client.in_flight_count() == before {
                // SAFETY: the client is alive. A timeout is expected, as only this thread takes receipts.
                unsafe { rdkafka::bindings::rd_kafka_flush(self.client.client().native_ptr(), 1) };
            }
        }
    }

    pub fn commit(&mut self) -> KafkaResult<()> {
        self.client.commit_transaction(TIMEOUT)?;
        self.open = None;
        Ok(())
    }

    /// A producer that has been fenced cannot abort, and is replaced.
    pub fn abort(&mut self) -> Result<()> {
        if self.open.take().is_some() {
            // An abort waits for receipts, which only this thread takes.
            self.flush();
            if self.client.abort_transaction(TIMEOUT).is_err() {
                self.client = start(&self.config)?;
            }
        }
        Ok(())
    }
}
