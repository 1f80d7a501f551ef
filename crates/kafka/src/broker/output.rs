//! Reads a topic as a `read_committed` consumer downstream would.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::BorrowedMessage;

use super::cluster::Broker;
use super::probe::REQUEST_TIMEOUT;
use crate::client::login::{LoggedIn, Open};
use crate::client::settings::config;
use crate::client::{self, offset_list, positions_in};
use commitbench_core::os::interrupt;
use commitbench_core::record::{Position, Positions};

const BETWEEN_COUNTS: Duration = Duration::from_millis(500);

impl Broker {
    /// A consumer that reads by itself. The client wants a group for it, which it never joins.
    pub(super) fn reader(&self, own: &[(&str, &str)]) -> Result<LoggedIn<BaseConsumer>> {
        let mut config = config(&self.settings.common);
        config.extend(own.iter().map(|&(key, value)| (key.into(), value.into())));
        config
            .set("group.id", self.names.next())
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "5")
            .open()
    }
}

pub struct Tail {
    topic: String,
    partitions: u32,
    counted_at: Instant,
    /// The offsets that come next.
    reached: Positions,
    reader: LoggedIn<BaseConsumer>,
    broker: Arc<Broker>,
}

impl Tail {
    /// `start` is the log's beginning or its end.
    pub fn new(broker: &Arc<Broker>, topic: &str, partitions: u32, start: Offset) -> Result<Self> {
        let reader = broker.reader(&[("isolation.level", "read_committed")])?;
        let reached = broker.probe.log_bounds(topic, partitions, start)?;
        reader.assign(&offset_list(topic, reached.iter()))?;
        Ok(Self {
            topic: topic.into(),
            partitions,
            counted_at: Instant::now(),
            reached,
            reader,
            broker: Arc::clone(broker),
        })
    }

    /// A service may add partitions to its output.
    fn follow_new_partitions(&mut self) -> Result<()> {
        let metadata = self
            .broker
            .probe
            .metadata(Some(&self.topic), REQUEST_TIMEOUT)?;
        let listed = metadata
            .topics()
            .iter()
            .flat_map(|topic| topic.partitions());
        let now = listed
            .take_while(|partition| partition.leader() >= 0)
            .count() as u32;
        if now > self.partitions {
            let added = (self.partitions..now).map(|partition| Position {
                partition,
                offset: 0,
            });
            added.for_each(|position| self.reached.set(position));
            self.reader
                .assign(&offset_list(&self.topic, self.reached.iter()))?;
            self.partitions = now;
        }
        self.counted_at = Instant::now();
        Ok(())
    }

    /// Reads on to the log's end, and says whether it got there. An open transaction holds it up,
    /// and it gives up once no record has come for `patience`. With none, it takes what has arrived.
    pub fn read(
        &mut self,
        patience: Duration,
        mut found: impl FnMut(&BorrowedMessage),
    ) -> Result<bool> {
        if !patience.is_zero() || self.counted_at.elapsed() > BETWEEN_COUNTS {
            self.follow_new_partitions()?;
        }
        let end = (!patience.is_zero())
            .then(|| {
                self.broker
                    .probe
                    .log_bounds(&self.topic, self.partitions, Offset::End)
            })
            .transpose()?;
        let mut heard = Instant::now();
        loop {
            while let Some(polled) = self.reader.poll(Duration::ZERO) {
                interrupt::check()?;
                heard = polled.map_or(heard, |record| {
                    found(&record);
                    Instant::now()
                });
            }
            positions_in(&self.reader.position()?).for_each(|position| self.reached.set(position));
            let is_at = |end: &Positions| {
                end.iter()
                    .all(|end| self.reached.get(end.partition) >= Some(end.offset))
            };
            let is_whole = end.as_ref().is_some_and(is_at);
            if is_whole || heard.elapsed() >= patience {
                return Ok(is_whole);
            }
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Tail {
    fn drop(&mut self) {
        client::close(&self.reader);
    }
}
