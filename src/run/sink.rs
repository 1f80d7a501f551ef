//! The database or the output topic of a built-in strategy.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::{Message, Offset};

use super::engine::Engine;
use crate::history::{Entries, History};
use crate::model::job::{SinkAddress, StoreAddress};
use crate::model::kinds::Sink;
use crate::model::spec::TrialSpec;
use crate::store::Store;
use commitbench_core::event::Event;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::clock;
use commitbench_core::os::scratch::Scratch;
use commitbench_core::record::RecordId;
use commitbench_kafka::broker::{Tail, Topic};
use commitbench_kafka::client::settings::properties;

/// How long a dead worker's open transaction can hold up its successors, beyond a batch's time.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub enum TrialSink {
    Store(Box<Store>),
    Topic(Topic),
}

impl TrialSink {
    pub fn open(
        engine: &Engine,
        spec: &TrialSpec,
        scratch: &Scratch,
    ) -> Result<Option<(Self, SinkAddress)>> {
        let workload = &spec.workload;
        Ok(Some(match spec.sink {
            Sink::None => return Ok(None),
            Sink::Store => {
                let address = match &engine.plan.postgres {
                    Some(url) => StoreAddress::Postgres {
                        url: url.clone(),
                        prefix: engine.broker.names.next_table(),
                    },
                    None => StoreAddress::Sqlite(scratch.path().join("store.db")),
                };
                let mut store = Store::open(&address)?;
                store.create_tables()?;
                (Self::Store(Box::new(store)), SinkAddress::Store(address))
            }
            Sink::Topic => {
                let topic = engine.broker.create_topic(workload.partitions)?;
                let batch = workload
                    .mean_handler_time()
                    .mul_f64(2.0 * workload.batch_size as f64);
                let timeout = (TRANSACTION_TIMEOUT + batch)
                    .min(Duration::from_secs(900))
                    .as_millis()
                    .to_string();
                let defaults = properties([
                    ("transactional.id", ""),
                    ("transaction.timeout.ms", &timeout),
                    // After librdkafka re-bootstraps, sending offsets can wait for ever, whatever its timeout.
                    ("metadata.recovery.strategy", "none"),
                ]);
                let settings = engine.plan.cells[spec.cell].settings.for_producer(defaults);
                let address = SinkAddress::Topic {
                    name: topic.name.clone(),
                    settings,
                };
                (Self::Topic(topic), address)
            }
        }))
    }

    /// Copies the effects into the history.
    pub fn read(&mut self, history: &mut History, scratch: &Scratch) -> Result<()> {
        // There are no more effects than entries, as no handler run has more than one.
        let ledger = Ledger::create(
            &scratch.path().join("effects"),
            history.entries().count() as u64,
        )?;
        let now = clock::now();
        let note = |id| {
            ledger.append_at(now, Event::Handled(id));
        };
        match self {
            Self::Store(store) => {
                history.notes.stored_offsets = store.offsets()?;
                store.each_effect(note)?;
            }
            // The wait covers a transaction that a killed worker left to time out.
            Self::Topic(topic) => each_output(topic, history.spec.stall_timeout.0, note)?,
        }
        ensure!(
            !ledger.overflowed(),
            "the sink holds effects that no handler had"
        );
        history.notes.effects = Entries(Some(Arc::new(ledger)));
        Ok(())
    }
}

/// As a `read_committed` consumer downstream sees them. Each record has its input's key.
fn each_output(topic: &Topic, patience: Duration, found: impl Fn(RecordId)) -> Result<()> {
    let mut tail = Tail::new(
        &topic.broker,
        &topic.name,
        topic.partitions,
        Offset::Beginning,
    )?;
    let mut is_foreign = false;
    let is_whole = tail.read(patience, |record| {
        match record.key().and_then(RecordId::from_key) {
            Some(id) => found(id),
            None => is_foreign = true,
        }
    })?;
    ensure!(!is_foreign, "the output holds a foreign record");
    ensure!(is_whole, "a transaction on the output topic never ended");
    Ok(())
}

impl Drop for TrialSink {
    fn drop(&mut self) {
        if let Self::Store(store) = self {
            let _ = store.drop_tables();
        }
    }
}
