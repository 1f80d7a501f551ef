//! Topics and groups on real Kafka.

use anyhow::{Result, anyhow};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::RDKafkaErrorCode;

use super::probe::REQUEST_TIMEOUT;
use super::runtime;
use crate::client::settings::{Properties, config};

pub struct Admin(AdminClient<DefaultClientContext>);

fn options() -> AdminOptions {
    AdminOptions::new()
        .request_timeout(Some(REQUEST_TIMEOUT))
        .operation_timeout(Some(REQUEST_TIMEOUT))
}

/// The one answer of a request for one thing.
fn only(answers: Vec<Result<String, (String, RDKafkaErrorCode)>>) -> Result<(), RDKafkaErrorCode> {
    answers
        .into_iter()
        .try_for_each(|answer| answer.map(drop).map_err(|(_, code)| code))
}

impl Admin {
    pub fn new(common: &Properties) -> Result<Self> {
        Ok(Self(config(common).create()?))
    }

    pub fn create_topic(&self, name: &str, partitions: u32) -> Result<()> {
        // -1 takes the cluster's default replication.
        let topic = NewTopic::new(name, partitions as i32, TopicReplication::Fixed(-1));
        only(runtime()?.block_on(self.0.create_topics([&topic], &options()))?)
            .map_err(|code| anyhow!("cannot create topic {name}: {code}"))
    }

    pub fn delete_topic(&self, name: &str) -> Result<()> {
        match only(runtime()?.block_on(self.0.delete_topics(&[name], &options()))?) {
            Ok(()) | Err(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(()),
            Err(code) => Err(anyhow!("cannot delete topic {name}: {code}")),
        }
    }

    /// `false` while the group still has members.
    pub fn delete_group(&self, name: &str) -> Result<bool> {
        match only(runtime()?.block_on(self.0.delete_groups(&[name], &options()))?) {
            Ok(()) | Err(RDKafkaErrorCode::GroupIdNotFound) => Ok(true),
            Err(RDKafkaErrorCode::NonEmptyGroup) => Ok(false),
            Err(code) => Err(anyhow!("cannot delete group {name}: {code}")),
        }
    }
}
