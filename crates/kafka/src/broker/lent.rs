//! A topic that the user has made for the purpose, on a cluster that forbids making any.
//! Runs only add to it, and mark each record so that a later run knows them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::groups::GroupInfo;
use rdkafka::message::Headers;
use rdkafka::{Message, Offset};

use super::cluster::{Broker, Topic};
use super::probe::REQUEST_TIMEOUT;
use super::{groups, names};
use crate::client::{self, partition_list};
use commitbench_core::error::refuse;
use commitbench_core::os::interrupt;

/// The name of a header. It is short enough to fit the room that each record's framing is given.
pub const MARK: &str = "cbench";
/// The longest wait for another group to settle.
const REBALANCE: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(30);

pub fn needs(operation: &str, topic: &str) -> anyhow::Error {
    anyhow!(
        "not allowed to use --topic {topic}: this needs the {operation} ACL on it. Grant it with\n  \
         kafka-acls.sh --add --allow-principal User:NAME --operation {operation} --topic {topic}"
    )
}

impl Broker {
    /// The part of the topic that follows its present end.
    pub fn borrow_topic(self: &Arc<Self>, name: &str, partitions: u32) -> Result<Topic> {
        let start = self.probe.log_bounds(name, partitions, Offset::End)?;
        Ok(Topic {
            name: name.into(),
            partitions,
            start,
            is_lent: true,
            broker: Arc::clone(self),
        })
    }

    /// Refuses topics that another group reads, since it would take the run's records for real ones.
    /// Gives the groups of which that could not be told.
    pub fn check_unread(&self, topics: &[String]) -> Result<Vec<String>> {
        let listed = self.probe.groups()?;
        // Connect's workers and schema registries form groups too, which read nothing.
        let may_read = |group: &&GroupInfo| {
            !["connect", "sr"].contains(&group.protocol_type())
                && names::parse(&self.names.prefix, group.name()).is_none()
        };
        let others = listed.groups().iter().filter(may_read);
        let mut open = Vec::from_iter(others.map(|group| group.name().to_owned()));
        let (client, mut unknown) = (Arc::new(self.reader(&[])?), Vec::new());
        let checked = interrupt::retry(REBALANCE, || {
            let readings = groups::readings(&client, &open)?;
            for (group, reading) in std::mem::take(&mut open).into_iter().zip(readings) {
                if let Some(topic) = topics.iter().find(|&topic| reading.topics.contains(topic)) {
                    refuse!(
                        "the group `{}` reads {topic}, and would take the run's made-up records for real ones. \
                         Nothing was written. Name a topic that is made for the purpose, or use --broker local.",
                        group.escape_debug()
                    );
                } else if reading.is_rebalancing {
                    open.push(group);
                } else if !reading.is_described {
                    unknown.push(group);
                }
            }
            Ok(open.is_empty().then_some(()))
        });
        client::close(&client);
        checked.and(Ok([unknown, open].concat()))
    }

    /// Refuses a topic that is missing or is someone else's. Gives its number of partitions.
    pub(super) fn inspect_lent(&self, name: &str) -> Result<u32> {
        let metadata = self.probe.metadata(Some(name), REQUEST_TIMEOUT)?;
        let topic = metadata.topics().first();
        let partitions = topic.map_or(0, |topic| topic.partitions().len() as u32);
        if topic.and_then(|topic| topic.error()).map(Code::from)
            == Some(Code::TopicAuthorizationFailed)
        {
            return Err(needs("Read", name));
        }
        if partitions == 0 {
            refuse!(
                "the cluster has no topic {name}. Have an empty one made, or drop --topic to let the run make its own."
            );
        }
        let reader = self.reader(&[
            ("enable.partition.eof", "true"),
            ("isolation.level", "read_uncommitted"),
        ])?;
        let checked = check_records(&reader, name, partitions);
        client::close(&reader);
        checked.and(Ok(partitions))
    }
}

fn check_records(reader: &BaseConsumer, name: &str, partitions: u32) -> Result<()> {
    let mut list = partition_list(name, 0..partitions);
    list.set_all_offsets(Offset::Beginning)?;
    reader.assign(&list)?;
    let mut unread = std::collections::BTreeSet::from_iter(0..partitions as i32);
    let mut heard = std::time::Instant::now();
    while !unread.is_empty() {
        interrupt::check()?;
        ensure!(
            heard.elapsed() < SILENCE,
            "could not read {name} to its end"
        );
        match reader.poll(Duration::from_millis(100)) {
            Some(Ok(record))
                if record
                    .headers()
                    .is_some_and(|all| all.iter().any(|header| header.key == MARK)) =>
            {
                heard = std::time::Instant::now()
            }
            Some(Ok(record)) => refuse!(
                "{name} holds records that commitbench did not write, such as offset {} of partition {}. \
                 Nothing was written. Give --topic an empty topic that is made for the purpose.",
                record.offset(),
                record.partition()
            ),
            Some(Err(KafkaError::PartitionEOF(partition))) => _ = unread.remove(&partition),
            Some(Err(KafkaError::MessageConsumption(Code::TopicAuthorizationFailed))) => {
                return Err(needs("Read", name));
            }
            _ => {}
        }
    }
    Ok(())
}
