//! A trial's database or output topic, and the effects found there afterwards.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::outcome;
use super::trial::Attempt;
use crate::broker::Topic;
use crate::check::records;
use crate::client::settings::properties;
use crate::ledger::Ledger;
use crate::model::event::Event;
use crate::model::job::{SinkAddress, StoreAddress};
use crate::model::trial::Effects;
use crate::os::scratch::Scratch;
use crate::store::Store;
use crate::strategy;
use crate::supervisor::Group;

/// How long a dead worker's open transaction can hold up its successors, beyond a batch's time.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Sink {
    Store(Box<Store>),
    Topic(Topic),
}

impl Sink {
    pub fn open(attempt: &Attempt, scratch: &Scratch) -> Result<Option<(Self, SinkAddress)>> {
        let (engine, workload) = (attempt.engine, attempt.workload);
        Ok(Some(match attempt.slot.strategy.sink {
            strategy::Sink::None => return Ok(None),
            strategy::Sink::Store => {
                let address = match &engine.plan.store {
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
            strategy::Sink::Topic => {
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
                let settings = engine.plan.cells[attempt.slot.cell]
                    .settings
                    .for_producer(defaults);
                let address = SinkAddress::Topic {
                    name: topic.name.clone(),
                    settings,
                };
                (Self::Topic(topic), address)
            }
        }))
    }

    /// Copies the effects into a ledger, so that the same checker counts them.
    pub fn count(&mut self, group: &Group, scratch: &Scratch, handled: u64) -> Result<Effects> {
        let ledger = Ledger::create(&scratch.path().join("effects"), handled)?;
        let found = |id| ledger.append_at(0, Event::Handled(id));
        let committed = match self {
            Self::Store(store) => store.each_effect(found).and_then(|()| store.offsets())?,
            Self::Topic(topic) => {
                topic.each_committed(group.stall_timeout(), found)?;
                group
                    .samples
                    .last()
                    .map(|sample| sample.committed.clone())
                    .unwrap_or_default()
            }
        };
        let tally = records::check(
            &outcome::partitions(group, &committed)?,
            [ledger.entries()],
            &[],
        );
        ensure!(
            !ledger.overflowed() && tally.unknown == 0,
            "the sink holds effects that no handler had"
        );
        Ok(Effects {
            written: tally.handled,
            duplicates: tally.total.duplicates,
            lost: tally.total.lost,
        })
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if let Self::Store(store) = self {
            let _ = store.drop_tables();
        }
    }
}
