//! A trial's database or output topic, and the effects found there afterwards.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::{Message, Offset};

use super::engine::Engine;
use crate::broker::{Tail, Topic};
use crate::client::settings::properties;
use crate::history::{Entries, History};
use crate::ledger::Ledger;
use crate::model::event::Event;
use crate::model::job::{SinkAddress, StoreAddress};
use crate::model::kinds::Sink;
use crate::model::record::RecordId;
use crate::model::spec::TrialSpec;
use crate::os::clock;
use crate::os::scratch::Scratch;
use crate::store::Store;

/// How long a dead worker's open transaction can hold up its successors, beyond a batch's time.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub enum EffectStore {
    Store(Box<Store>),
    Topic(Topic),
}

impl EffectStore {
    pub fn open(
        engine: &Engine,
        spec: &TrialSpec,
        scratch: &Scratch,
    ) -> Result<Option<(Self, SinkAddress)>> {
        let workload = &spec.workload;
        Ok(Some(match spec.sink {
            Sink::None => return Ok(None),
            Sink::Store => {
                let address = match &engine.plan.store {
                    Some(StoreAddress::Postgres { url, .. }) => StoreAddress::Postgres {
                        url: url.clone(),
                        prefix: engine.broker.names.next_table(),
                    },
                    _ => StoreAddress::Sqlite(scratch.path().join("store.db")),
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
                    // After the client re-bootstraps, sending offsets can wait for ever, whatever its timeout.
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
        // No handler run has more than one effect.
        let ledger = Ledger::create(
            &scratch.path().join("effects"),
            history.entries().count() as u64,
        )?;
        let now = clock::now();
        let found = |id| ledger.append_at(now, Event::Handled(id));
        match self {
            Self::Store(store) => {
                history.notes.stored_offsets =
                    store.each_effect(found).and_then(|()| store.offsets())?
            }
            Self::Topic(topic) => {
                let mut output = Tail::new(
                    &topic.broker,
                    &topic.name,
                    topic.partitions,
                    Offset::Beginning,
                )?;
                let mut is_ours = true;
                // The wait covers a transaction that a killed worker left to time out.
                let is_whole = output.read(history.spec.stall_timeout.0, |record| {
                    is_ours &= record
                        .key()
                        .and_then(RecordId::from_key)
                        .map(found)
                        .is_some();
                })?;
                ensure!(is_whole, "a transaction on the output topic never ended");
                ensure!(is_ours, "the output holds a foreign record");
            }
        }
        ensure!(
            !ledger.overflowed(),
            "the sink holds effects that no handler had"
        );
        history.notes.effects = Entries(Some(Arc::new(ledger)));
        Ok(())
    }
}

impl Drop for EffectStore {
    fn drop(&mut self) {
        if let Self::Store(store) = self {
            let _ = store.drop_tables();
        }
    }
}
