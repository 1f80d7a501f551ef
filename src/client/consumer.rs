//! A group consumer that writes down every commit and rebalance.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::answers::AsyncCommits;
pub use super::context::Rebalance;
use super::context::{Context, is_incremental, record_answer};
use super::{codes, offset_list, partition_list, positions_in, settings};
use crate::ledger::Ledger;
use crate::model::event::Event;
use crate::model::record::{Position, Record, RecordId};
use crate::os::clock;

const SYNC_ATTEMPTS: u32 = 5;
const SYNC_BACKOFF: Duration = Duration::from_millis(10);

pub enum Polled {
    Record(Record),
    Rebalance(Rebalance),
    /// No record this time. `poll` also returns early after an event, so this is not "idle".
    Nothing,
}

pub struct Consumer {
    async_commits: OnceCell<AsyncCommits>,
    inner: Arc<BaseConsumer<Context>>,
    ledger: Arc<Ledger>,
    topic: String,
    commits: Cell<u64>,
}

impl Consumer {
    pub fn subscribe(
        settings: &BTreeMap<String, String>,
        topic: &str,
        ledger: Arc<Ledger>,
    ) -> Result<Self> {
        let context = Context {
            ledger: Arc::clone(&ledger),
            rebalance: None.into(),
            closing: false.into(),
        };
        let inner: BaseConsumer<Context> =
            settings::config(settings).create_with_context(context)?;
        inner.subscribe(&[topic])?;
        Ok(Self {
            async_commits: OnceCell::new(),
            inner: Arc::new(inner),
            ledger,
            topic: topic.into(),
            commits: Cell::new(0),
        })
    }

    #[inline]
    pub fn poll(&self, timeout: Duration) -> Result<Polled> {
        match self.inner.poll(timeout) {
            Some(Ok(message)) => {
                let id = message.key().and_then(RecordId::from_key);
                let id = id.context("the topic holds a record that this run did not produce")?;
                return Ok(Polled::Record(Record {
                    id,
                    offset: message.offset(),
                }));
            }
            Some(Err(error)) => self.survive(error)?,
            None => {}
        }
        let pending = self
            .inner
            .context()
            .rebalance
            .lock()
            .ok()
            .and_then(|mut slot| slot.take());
        Ok(pending.map_or(Polled::Nothing, Polled::Rebalance))
    }

    /// The client recovers from most errors by itself, as a service's loop would let it.
    fn survive(&self, error: KafkaError) -> Result<()> {
        use RDKafkaErrorCode::{
            GroupAuthorizationFailed, InvalidSessionTimeout, TopicAuthorizationFailed,
        };
        match error {
            KafkaError::PartitionEOF(partition) => {
                self.ledger.append(Event::AtEnd {
                    partition: partition as u32,
                });
            }
            KafkaError::MessageConsumptionFatal(_)
            | KafkaError::MessageConsumption(
                GroupAuthorizationFailed | TopicAuthorizationFailed | InvalidSessionTimeout,
            ) => bail!(error),
            _ => {}
        }
        Ok(())
    }

    /// Blocks until the broker answers. A failure is retried a few times and then left for the
    /// next commit to cover: a rebalance cannot finish while the loop is kept from polling.
    pub fn commit_sync(&self, positions: impl IntoIterator<Item = Position>) {
        let offsets = offset_list(&self.topic, positions);
        if offsets.count() == 0 {
            return;
        }
        self.blocking(|| {
            for attempt in 1..=SYNC_ATTEMPTS {
                let commit = self.begin_commit();
                let result = self.inner.commit(&offsets, CommitMode::Sync);
                let error = result.err().map_or(0, |error| codes::of(&error));
                record_answer(&self.ledger, commit, error, positions_in(&offsets));
                if error == 0 || attempt == SYNC_ATTEMPTS {
                    break;
                }
                std::thread::sleep(SYNC_BACKOFF * attempt);
            }
        });
    }

    /// Returns at once. A failure is counted and not retried.
    pub fn commit_async(&self, positions: impl IntoIterator<Item = Position>) {
        let offsets = offset_list(&self.topic, positions);
        if offsets.count() > 0 {
            let commits = self
                .async_commits
                .get_or_init(|| AsyncCommits::new(Arc::clone(&self.inner)));
            self.blocking(|| commits.request(self.begin_commit(), &offsets));
        }
    }

    pub fn await_async_commits(&self) {
        if let Some(commits) = self.async_commits.get() {
            commits.drain();
        }
    }

    fn begin_commit(&self) -> u64 {
        let commit = self.commits.get() + 1;
        self.commits.set(commit);
        self.ledger.append(Event::CommitRequested { commit });
        commit
    }

    fn blocking<T>(&self, call: impl FnOnce() -> T) -> T {
        let started = clock::now();
        let value = call();
        let ended = clock::now();
        self.ledger
            .append_at(ended, Event::Blocked(ended - started));
        value
    }

    pub fn assign(&self, partitions: &[u32]) -> Result<()> {
        let list = partition_list(&self.topic, partitions.iter().copied());
        match is_incremental(&self.inner) {
            true => self.inner.incremental_assign(&list)?,
            false => self.inner.assign(&list)?,
        }
        for &partition in partitions {
            self.ledger.append(Event::Assigned { partition });
        }
        Ok(())
    }

    pub fn unassign(&self, partitions: &[u32], lost: bool) -> Result<()> {
        for &partition in partitions {
            self.ledger.append(Event::Revoked { partition, lost });
        }
        let list = partition_list(&self.topic, partitions.iter().copied());
        match is_incremental(&self.inner) {
            true => self.inner.incremental_unassign(&list)?,
            false => self.inner.unassign()?,
        }
        Ok(())
    }

    pub fn pause(&self) -> Result<()> {
        Ok(self.inner.pause(&self.inner.assignment()?)?)
    }

    pub fn resume(&self) -> Result<()> {
        Ok(self.inner.resume(&self.inner.assignment()?)?)
    }

    /// Leaves the group, after outstanding commits and, under auto commit, a last one.
    pub fn close(&self) {
        self.inner.context().closing.store(true, Relaxed);
        super::close(&self.inner);
        self.await_async_commits();
    }
}
