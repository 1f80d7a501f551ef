//! Topics and groups on real Kafka.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::RDKafkaErrorCode;

use super::acl;
use super::probe::REQUEST_TIMEOUT;
use crate::client::login::{LoggedIn, Open};
use crate::client::offset_list;
use crate::client::settings::{Properties, config};
use commitbench_core::error::NoShareGroups;
use commitbench_core::os::runtime::runtime;
use commitbench_core::record::Positions;

/// A new cluster makes and loads its offsets topic on first use.
const COORDINATOR_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Admin {
    client: LoggedIn<AdminClient<DefaultClientContext>>,
    common: Properties,
    prefix: String,
}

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
    pub fn new(common: &Properties, prefix: &str) -> Result<Self> {
        Ok(Self {
            client: config(common).open()?,
            common: common.clone(),
            prefix: prefix.into(),
        })
    }

    /// Empty when the cluster does not let us read them. A setting without a value is "unset".
    pub fn broker_settings(&self, broker: i32) -> Result<Properties> {
        let answers = runtime()?.block_on(
            self.client
                .describe_configs([&ResourceSpecifier::Broker(broker)], &options()),
        )?;
        let entries = answers
            .into_iter()
            .flatten()
            .flat_map(|resource| resource.entries);
        Ok(entries
            .map(|entry| (entry.name, entry.value.unwrap_or_else(|| "unset".into())))
            .collect())
    }

    pub fn create_topic(
        &self,
        name: &str,
        partitions: u32,
        replication: Option<u16>,
    ) -> Result<()> {
        use RDKafkaErrorCode::{
            InvalidReplicationFactor, PolicyViolation, TopicAuthorizationFailed,
        };
        const LEND: &str = "If topics may not be made here, have an empty one made for the purpose and name it with --topic.";
        // -1 takes the cluster's default replication.
        let topic = NewTopic::new(
            name,
            partitions as i32,
            TopicReplication::Fixed(replication.map_or(-1, i32::from)),
        );
        only(runtime()?.block_on(self.client.create_topics([&topic], &options()))?).map_err(
            |code| {
                let error = acl::explain(
                    code,
                    &format!("create topic {name}"),
                    "Create",
                    &self.prefix,
                );
                match code {
                    InvalidReplicationFactor => {
                        anyhow!("{error}. Give a --replication-factor that the cluster allows.")
                    }
                    PolicyViolation => anyhow!(
                        "{error}. It may want another --replication-factor or --partitions. {LEND}"
                    ),
                    TopicAuthorizationFailed => anyhow!("{error} {LEND}"),
                    _ => error,
                }
            },
        )
    }

    pub fn delete_topic(&self, name: &str) -> Result<()> {
        match only(runtime()?.block_on(self.client.delete_topics(&[name], &options()))?) {
            Ok(()) | Err(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(()),
            Err(code) => Err(acl::explain(
                code,
                &format!("delete topic {name}"),
                "Delete",
                &self.prefix,
            )),
        }
    }

    pub fn grow_topic(&self, name: &str, partitions: u32) -> Result<()> {
        only(
            runtime()?.block_on(
                self.client.create_partitions(
                    [&NewPartitions::new(name, partitions as usize)],
                    &options(),
                ),
            )?,
        )
        .map_err(|code| {
            acl::explain(
                code,
                &format!("add partitions to {name}"),
                "Alter",
                &self.prefix,
            )
        })
    }

    pub fn delete_records(&self, name: &str, before: &Positions) -> Result<()> {
        let answers = runtime()?.block_on(
            self.client
                .delete_records(&offset_list(name, before.iter()), &options()),
        )?;
        Ok(answers
            .elements()
            .iter()
            .try_for_each(|answer| answer.error())?)
    }

    pub fn set_session(&self, group: &str, session: Duration) -> Result<()> {
        let millis = session.as_millis().to_string();
        self.set_for_group(group, "consumer.session.timeout.ms", &millis)?
            .map_err(|code| anyhow!("cannot set the session of group {group}: {code}"))
    }

    /// A share group would otherwise start at the newest record.
    pub fn start_share_group_at_oldest(&self, group: &str) -> Result<()> {
        use RDKafkaErrorCode::{
            InvalidConfig, InvalidRequest, UnsupportedFeature, UnsupportedVersion,
        };
        let answer = self.set_for_group(group, "share.auto.offset.reset", "earliest")?;
        answer.map_err(|code| match code {
            InvalidConfig | InvalidRequest | UnsupportedFeature | UnsupportedVersion => {
                NoShareGroups.into()
            }
            _ => acl::explain(
                code,
                &format!("configure group {group}"),
                "AlterConfigs",
                &self.prefix,
            ),
        })
    }

    fn set_for_group(
        &self,
        group: &str,
        key: &str,
        value: &str,
    ) -> Result<Result<(), RDKafkaErrorCode>> {
        let change = AlterConfig::new(ResourceSpecifier::Group(group)).set(key, value);
        let answers = runtime()?.block_on(self.client.alter_configs([&change], &options()))?;
        Ok(answers
            .into_iter()
            .try_for_each(|answer| answer.map(drop).map_err(|(_, code)| code)))
    }

    /// `false` while the group still has members.
    pub fn delete_group(&self, name: &str) -> Result<bool> {
        use RDKafkaErrorCode::*;
        let ask = |admin: &Self| {
            anyhow::Ok(only(
                runtime()?.block_on(admin.client.delete_groups(&[name], &options()))?,
            ))
        };
        let (started, mut answer) = (Instant::now(), ask(self)?);
        while matches!(
            answer,
            Err(NotCoordinator | CoordinatorNotAvailable | CoordinatorLoadInProgress)
        ) && started.elapsed() < COORDINATOR_TIMEOUT
        {
            std::thread::sleep(Duration::from_millis(250));
            // A client would go on asking the coordinator that it remembers.
            answer = ask(&Self::new(&self.common, &self.prefix)?)?;
        }
        match answer {
            Ok(()) | Err(GroupIdNotFound) => Ok(true),
            Err(NonEmptyGroup) => Ok(false),
            Err(code) => Err(acl::explain(
                code,
                &format!("delete group {name}"),
                "Delete",
                &self.prefix,
            )),
        }
    }
}
