//! Reads a topic as a `read_committed` consumer downstream would.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::BorrowedMessage;

use super::cluster::Broker;
use crate::client::login::{LoggedIn, Open};
use crate::client::settings::config;
use crate::client::{self, offset_list, positions_in};
use crate::model::record::Positions;
use crate::os::interrupt;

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
    pub topic: String,
    partitions: u32,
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
            reached,
            reader,
            broker: Arc::clone(broker),
        })
    }

    /// Reads on to the log's end, and says whether it got there. An open transaction holds it up,
    /// and it gives up once no record has come for `patience`. With none, it takes what has arrived.
    pub fn read(
        &mut self,
        patience: Duration,
        mut found: impl FnMut(&BorrowedMessage),
    ) -> Result<bool> {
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
