//! A group consumer that writes down every commit and rebalance.

mod answers;
pub mod transaction;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer as _, ConsumerGroupMetadata, RebalanceProtocol};
use rdkafka::error::RDKafkaErrorCode;

use self::answers::{AsyncCommits, record_answer};
use commitbench_core::event::{Event, TIMER_COMMIT};
use commitbench_core::ledger::Ledger;
use commitbench_core::os::clock;
use commitbench_core::record::{Position, Positions, Record, RecordId};
use commitbench_kafka::client::login::Open;
use commitbench_kafka::client::queue::{Arrival, Client, Queue};
use commitbench_kafka::client::{codes, offset_list, partition_list, positions_in, settings};

const SYNC_ATTEMPTS: u32 = 5;
const SYNC_BACKOFF: Duration = Duration::from_millis(10);

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// The client waits until the loop has answered this, as it would for a callback.
pub enum Rebalance {
    Assign(Vec<u32>),
    Revoke { partitions: Vec<u32>, lost: bool },
}

pub enum Polled {
    Record(Record),
    Rebalance(Rebalance),
    /// No record this time. `poll` also returns early after an event, so this is not "idle".
    Nothing,
}

pub struct Consumer {
    async_commits: AsyncCommits,
    events: Queue,
    inner: Client,
    ledger: Arc<Ledger>,
    topic: String,
    commits: Cell<u64>,
    /// One that came while records were being read ahead.
    rebalance: RefCell<Option<Rebalance>>,
    /// Records polled and not yet handed to the loop.
    ahead: RefCell<VecDeque<Record>>,
    mid_commit: Cell<Option<Box<dyn FnOnce()>>>,
}

impl Consumer {
    pub fn subscribe(
        settings: &BTreeMap<String, String>,
        topic: &str,
        ledger: Arc<Ledger>,
    ) -> Result<Self> {
        let inner: Client = Arc::new(settings::config(settings).open()?);
        inner.subscribe(&[topic])?;
        let queues = Queue::of_consumer(&inner).zip(Queue::private(&inner));
        let (events, answers) = queues.context("the consumer is in no group")?;
        Ok(Self {
            async_commits: AsyncCommits::new(answers, Arc::clone(&ledger)),
            events,
            inner,
            ledger,
            topic: topic.into(),
            commits: Cell::new(0),
            rebalance: RefCell::default(),
            ahead: RefCell::default(),
            mid_commit: Cell::default(),
        })
    }

    /// With `read_ahead` above 1, takes up to that many records from the client before giving
    /// out the first. They are all given out before a rebalance is.
    #[inline(always)]
    pub fn poll(&self, timeout: Duration, read_ahead: u32) -> Result<Polled> {
        if let Some(record) = self.next_ahead() {
            return Ok(Polled::Record(record));
        }
        if self.rebalance.borrow().is_some() {
            return Ok(self.no_record());
        }
        let Some(record) = self.poll_client(timeout)? else {
            return Ok(self.no_record());
        };
        for _ in 1..read_ahead {
            let Some(record) = self.poll_client(Duration::ZERO)? else {
                break;
            };
            self.ahead.borrow_mut().push_back(record);
        }
        Ok(Polled::Record(record))
    }

    #[inline]
    pub fn next_ahead(&self) -> Option<Record> {
        self.ahead.borrow_mut().pop_front()
    }

    pub fn records_ahead(&self) -> Vec<Record> {
        self.ahead.borrow().iter().copied().collect()
    }

    /// Has the client deliver these records again. A partition that is being lost needs no seek.
    pub fn restore_placeholders(&self, records: &[Record]) {
        let starts = records.iter().rev().map(|record| Position {
            offset: record.offset,
            ..record.next()
        });
        starts
            .collect::<Positions>()
            .iter()
            .for_each(|start| _ = self.seek(start));
    }

    fn no_record(&self) -> Polled {
        self.rebalance
            .take()
            .map_or(Polled::Nothing, Polled::Rebalance)
    }

    #[inline(always)]
    fn poll_client(&self, timeout: Duration) -> Result<Option<Record>> {
        let taken = self.events.next(timeout, |arrival| match arrival {
            Arrival::Record { key, offset } => match RecordId::from_key(key) {
                Some(id) => Ok(Some(Record { id, offset })),
                None => bail!("the topic holds a record that this run did not produce"),
            },
            other => self.note(other).map(|()| None),
        });
        taken.unwrap_or(Ok(None))
    }

    #[cold]
    fn note(&self, arrival: Arrival) -> Result<()> {
        use RDKafkaErrorCode::{
            GroupAuthorizationFailed, InvalidSessionTimeout, NoOffset, TopicAuthorizationFailed,
        };
        match arrival {
            Arrival::Assign(list) => {
                *self.rebalance.borrow_mut() = Some(Rebalance::Assign(list.partitions()))
            }
            Arrival::Revoke(list) => {
                let (partitions, lost) = (list.partitions(), self.inner.assignment_lost());
                *self.rebalance.borrow_mut() = Some(Rebalance::Revoke { partitions, lost });
            }
            // Only the client's own commits come here. With nothing new to commit, it sent none.
            Arrival::CommitAnswer { error, offsets, .. } if error != NoOffset as i16 => {
                record_answer(&self.ledger, TIMER_COMMIT, error, offsets.positions())
            }
            Arrival::AtEnd { partition } => _ = self.ledger.append(Event::AtEnd { partition }),
            // The client recovers from most errors by itself, as a service's loop would let it.
            Arrival::Error {
                code,
                is_fatal,
                reason,
            } => {
                eprintln!("{}", reason.to_string_lossy().trim());
                let code = RDKafkaErrorCode::from(code);
                let is_refused = matches!(
                    code,
                    GroupAuthorizationFailed | TopicAuthorizationFailed | InvalidSessionTimeout
                );
                ensure!(
                    !is_fatal && !is_refused,
                    "the consumer cannot go on: {code}"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Blocks until the broker answers. A failure is retried a few times and then left for the
    /// next commit to cover: a rebalance cannot finish while the loop is kept from polling.
    /// Says whether it succeeded.
    pub fn commit_sync(&self, positions: impl IntoIterator<Item = Position>) -> bool {
        let offsets = offset_list(&self.topic, positions);
        if offsets.count() == 0 {
            return true;
        }
        self.blocking(|| {
            for attempt in 1..=SYNC_ATTEMPTS {
                let commit = self.begin_commit();
                let result = self.inner.commit(&offsets, CommitMode::Sync);
                let error = result.err().map_or(0, |error| codes::of(&error) as i16);
                record_answer(&self.ledger, commit, error, positions_in(&offsets));
                if error == 0 || attempt == SYNC_ATTEMPTS {
                    return error == 0;
                }
                std::thread::sleep(SYNC_BACKOFF * attempt);
            }
            false
        })
    }

    /// Returns at once. A failure is counted and not retried.
    pub fn commit_async(&self, positions: impl IntoIterator<Item = Position>) {
        let offsets = offset_list(&self.topic, positions);
        if offsets.count() > 0 {
            self.async_commits.listen();
            self.blocking(|| self.async_commits.request(self.begin_commit(), &offsets));
        }
    }

    /// Marks an offset for the client's timer to commit.
    pub fn store_offset(&self, position: Position) {
        // Fails only for a partition that has just been lost.
        let _ = self
            .inner
            .store_offsets(&offset_list(&self.topic, [position]));
    }

    /// Counts and times a commit that goes to a database or into a transaction. `commit` gives
    /// an error code, or 0, and may take positions out of those that it was given.
    pub fn commit_elsewhere(
        &self,
        positions: &mut Positions,
        commit: impl FnOnce(&mut Positions) -> Result<i16>,
    ) -> Result<i16> {
        self.blocking(|| {
            let number = self.begin_commit();
            let error = commit(positions)?;
            record_answer(&self.ledger, number, error, positions.iter());
            Ok(error)
        })
    }

    /// Where `--crash-point mid-commit` strikes.
    pub fn mid_commit(&self) {
        if let Some(fault) = self.mid_commit.take() {
            fault();
        }
    }

    pub fn arm_mid_commit(&self, fault: Box<dyn FnOnce()>) {
        self.mid_commit.set(Some(fault));
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    pub fn group_metadata(&self) -> Result<ConsumerGroupMetadata> {
        self.inner
            .group_metadata()
            .context("the consumer is in no group")
    }

    pub fn owns(&self, partition: u32) -> Result<bool> {
        Ok(self
            .inner
            .assignment()?
            .find_partition(&self.topic, partition as i32)
            .is_some())
    }

    /// The group's committed offsets, once any open transaction on them has ended.
    pub fn committed(&self, partitions: impl IntoIterator<Item = u32>) -> Result<Positions> {
        Ok(positions_in(
            &self
                .inner
                .committed_offsets(partition_list(&self.topic, partitions), REQUEST_TIMEOUT)?,
        )
        .collect())
    }

    /// Fails for a partition that is not being fetched yet.
    pub fn seek(&self, to: Position) -> Result<()> {
        self.ahead
            .borrow_mut()
            .retain(|record| record.id.partition != to.partition);
        Ok(self.inner.seek(
            &self.topic,
            to.partition as i32,
            Offset::Offset(to.offset),
            REQUEST_TIMEOUT,
        )?)
    }

    pub fn await_async_commits(&self) {
        self.async_commits.drain();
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
        self.ledger.append_at(
            ended,
            Event::Blocked {
                nanos: ended - started,
            },
        );
        value
    }

    /// Partitions without a `start` begin at the group's committed offset. Setting it here is
    /// the only way: `seek` fails before fetching has begun.
    pub fn assign(&self, partitions: &[u32], start: &Positions) -> Result<()> {
        let mut list = partition_list(&self.topic, partitions.iter().copied());
        for Position { partition, offset } in start.iter() {
            list.set_partition_offset(&self.topic, partition as i32, Offset::Offset(offset))?;
        }
        match self.is_incremental() {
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
        self.give_up(partitions)
    }

    fn give_up(&self, partitions: &[u32]) -> Result<()> {
        let list = partition_list(&self.topic, partitions.iter().copied());
        match self.is_incremental() {
            true => self.inner.incremental_unassign(&list)?,
            false => self.inner.unassign()?,
        }
        Ok(())
    }

    fn is_incremental(&self) -> bool {
        matches!(
            self.inner.rebalance_protocol(),
            RebalanceProtocol::Cooperative
        )
    }

    pub fn pause(&self) -> Result<()> {
        Ok(self.inner.pause(&self.inner.assignment()?)?)
    }

    pub fn resume(&self) -> Result<()> {
        Ok(self.inner.resume(&self.inner.assignment()?)?)
    }

    /// Leaves the group, after outstanding commits and, under auto commit, a last one.
    pub fn close(&self) {
        // The client is waiting for an answer, and would not close without one.
        let _ = match self.rebalance.take() {
            Some(Rebalance::Assign(_)) => self.assign(&[], &Positions::default()),
            Some(Rebalance::Revoke { partitions, lost }) => self.unassign(&partitions, lost),
            None => Ok(()),
        };
        let is_closing = self.inner.close_queue().is_ok();
        while is_closing && !self.inner.closed() {
            // Records that come now are thrown away, so a partition's end means nothing.
            self.events
                .next(Duration::from_millis(1), |arrival| match arrival {
                    Arrival::AtEnd { .. } => {}
                    other => _ = self.note(other),
                });
            let _ = match self.rebalance.take() {
                Some(Rebalance::Assign(_)) if self.is_incremental() => {
                    self.assign(&[], &Positions::default())
                }
                Some(Rebalance::Assign(_)) => self.give_up(&[]),
                Some(Rebalance::Revoke { partitions, .. }) => self.give_up(&partitions),
                None => Ok(()),
            };
        }
        self.await_async_commits();
    }
}
