//! Puts a program's requests into the cluster's names, and the answers back into the program's.
//! A kind of request that is not known here is not offered, and never reaches the cluster.

use anyhow::{Result, bail};
use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;
use regex::Regex;

use super::frames::{Request, STREAMS_GROUP_HEARTBEAT};
use super::namespace::{Namespace, Reading};
use super::routes::NEWEST;
use commitbench_core::os::locked;

/// The kinds of resource that have settings.
const TOPIC: i8 = 2;
const GROUP: i8 = 32;
/// The kind of coordinator.
const OF_A_GROUP: i8 = 0;
/// They name nothing, and pass as they are.
const NAMELESS: [ApiKey; 6] = [
    ApiKey::ApiVersions,
    ApiKey::SaslHandshake,
    ApiKey::SaslAuthenticate,
    ApiKey::DescribeCluster,
    ApiKey::GetTelemetrySubscriptions,
    ApiKey::PushTelemetry,
];

pub struct Translator<'a> {
    namespace: &'a Namespace,
    real_group: &'a str,
    /// The real names of the topics that must be made before the request goes on.
    pub to_make: Vec<String>,
}

/// A field that this version of a message lacks is empty, and must stay so.
fn rename(name: &mut StrBytes, new: impl FnOnce(&str) -> String) {
    if !name.is_empty() {
        *name = new(name).into();
    }
}

impl<'a> Translator<'a> {
    pub fn new(namespace: &'a Namespace, real_group: &'a str) -> Self {
        Self {
            namespace,
            real_group,
            to_make: Vec::new(),
        }
    }

    fn real_group(&self, name: &str) -> String {
        match name == self.namespace.group {
            true => self.real_group.into(),
            false => self.namespace.prefixed(name),
        }
    }

    fn own_group(&self, real: &str) -> String {
        match real == self.real_group {
            true => self.namespace.group.clone(),
            false => self.namespace.unprefixed(real).into(),
        }
    }

    fn topic(&self, name: &mut StrBytes) {
        rename(name, |name| self.namespace.real_topic(name));
    }

    fn group(&self, name: &mut StrBytes) {
        rename(name, |name| self.real_group(name));
    }

    fn prefix(&self, name: &mut StrBytes) {
        rename(name, |name| self.namespace.prefixed(name));
    }

    fn topic_back(&self, real: &mut StrBytes) {
        rename(real, |real| self.namespace.own_topic(real).into());
    }

    fn group_back(&self, real: &mut StrBytes) {
        rename(real, |real| self.own_group(real));
    }

    fn require(&mut self, real: &str) {
        if self.namespace.lacks(real) {
            self.to_make.push(real.into());
        }
    }

    /// The trial's input and a lent topic must stay as they are, so a change to one goes to an empty topic instead.
    fn topic_to_change(&mut self, name: &mut StrBytes) {
        let is_spared = self.namespace.real_topic(name) != self.namespace.prefixed(name);
        self.prefix(name);
        if is_spared {
            self.require(name);
        }
    }

    fn resource_to_change(&mut self, kind: i8, name: &mut StrBytes) -> Result<()> {
        match kind {
            TOPIC => self.topic_to_change(name),
            GROUP => self.group(name),
            _ => {
                bail!("it tried to change a broker's settings, which commitbench does not pass on")
            }
        }
        Ok(())
    }

    fn resource_back(&self, kind: i8, real: &mut StrBytes) {
        match kind {
            TOPIC => self.topic_back(real),
            GROUP => self.group_back(real),
            _ => {}
        }
    }

    fn reads(&self, topic: &str, group: Option<&str>, is_share: bool) {
        if !topic.is_empty() {
            self.namespace.note(Reading {
                topic: topic.into(),
                group: group.map(String::from),
                is_share,
            });
        }
    }

    /// Notes that a group reads the topic, and translates the topic's name.
    fn topic_of(&self, group: &str, topic: &mut StrBytes) {
        self.reads(topic, Some(group), false);
        self.topic(topic);
    }

    pub fn request(&mut self, request: Request) -> Result<Request> {
        macro_rules! edit {
            ($type:ty, |$body:ident| $edit:expr) => {{
                let mut $body: $type = request.body()?;
                $edit;
                request.with_body(&$body)?
            }};
        }
        // The tap refuses a streams group, with the remedy.
        if request.is_bare_token() || request.joins_streams_group() {
            return Ok(request);
        }
        let frame = match request.api {
            Some(api) if NAMELESS.contains(&api) || api == ApiKey::ListGroups => {
                return Ok(request);
            }
            Some(ApiKey::Metadata) => edit!(MetadataRequest, |body| {
                let asked = body.topics.iter_mut().flatten();
                for name in asked.filter_map(|topic| topic.name.as_mut()) {
                    self.topic(&mut name.0);
                    self.require(name);
                }
            }),
            Some(ApiKey::Produce) => edit!(ProduceRequest, |body| {
                (body.transactional_id.iter_mut()).for_each(|id| self.prefix(&mut id.0));
                (body.topic_data.iter_mut()).for_each(|topic| self.topic(&mut topic.name.0));
            }),
            Some(ApiKey::Fetch) => edit!(FetchRequest, |body| {
                let by_id = locked(&self.namespace.names_by_id);
                for asked in &mut body.topics {
                    let known = by_id.get(&asked.topic_id.as_u128());
                    self.reads(known.map_or(&asked.topic, String::as_str), None, false);
                    self.topic(&mut asked.topic.0);
                }
                (body.forgotten_topics_data.iter_mut())
                    .for_each(|one| self.topic(&mut one.topic.0));
            }),
            Some(ApiKey::ListOffsets) => edit!(ListOffsetsRequest, |body| {
                (body.topics.iter_mut()).for_each(|topic| self.topic(&mut topic.name.0))
            }),
            Some(ApiKey::OffsetForLeaderEpoch) => edit!(OffsetForLeaderEpochRequest, |body| {
                (body.topics.iter_mut()).for_each(|one| self.topic(&mut one.topic.0))
            }),
            Some(ApiKey::FindCoordinator) => edit!(FindCoordinatorRequest, |body| {
                for key in body.coordinator_keys.iter_mut().chain([&mut body.key]) {
                    match body.key_type {
                        OF_A_GROUP => self.group(key),
                        _ => self.prefix(key),
                    }
                }
            }),
            // Only the members read a classic group's subscriptions and assignments, so those stay in their names.
            Some(ApiKey::JoinGroup) => edit!(JoinGroupRequest, |body| {
                let join = request
                    .join()
                    .filter(|_| &*body.protocol_type == "consumer");
                for topic in join.iter().flat_map(|join| &join.topics) {
                    self.reads(topic, Some(&body.group_id), false);
                }
                self.group(&mut body.group_id.0);
            }),
            Some(ApiKey::SyncGroup) => {
                edit!(SyncGroupRequest, |body| self.group(&mut body.group_id.0))
            }
            Some(ApiKey::Heartbeat) => {
                edit!(HeartbeatRequest, |body| self.group(&mut body.group_id.0))
            }
            Some(ApiKey::LeaveGroup) => {
                edit!(LeaveGroupRequest, |body| self.group(&mut body.group_id.0))
            }
            Some(ApiKey::ConsumerGroupHeartbeat) => edit!(ConsumerGroupHeartbeatRequest, |body| {
                // The broker would match a pattern against all of its topics.
                if let Some(pattern) = body.subscribed_topic_regex.take_if(|text| !text.is_empty())
                {
                    let pattern = Regex::new(&format!("^(?:{pattern})$"))?;
                    let matching = self
                        .namespace
                        .topics()
                        .into_iter()
                        .filter(|name| pattern.is_match(name));
                    let names = body.subscribed_topic_names.get_or_insert_default();
                    names.extend(matching.map(|name| TopicName(name.into())));
                }
                for name in body.subscribed_topic_names.iter_mut().flatten() {
                    self.topic_of(&body.group_id, &mut name.0);
                    self.require(name);
                }
                self.group(&mut body.group_id.0);
            }),
            Some(ApiKey::ShareGroupHeartbeat) => edit!(ShareGroupHeartbeatRequest, |body| {
                for name in body.subscribed_topic_names.iter_mut().flatten() {
                    self.reads(name, Some(&body.group_id), true);
                    self.topic(&mut name.0);
                }
                self.group(&mut body.group_id.0);
            }),
            Some(ApiKey::ShareFetch | ApiKey::ShareAcknowledge) => {
                request.with_share_group(|name| self.real_group(name))?
            }
            Some(ApiKey::OffsetCommit) => edit!(OffsetCommitRequest, |body| {
                (body.topics.iter_mut())
                    .for_each(|topic| self.topic_of(&body.group_id, &mut topic.name.0));
                self.group(&mut body.group_id.0);
            }),
            Some(ApiKey::OffsetFetch) => edit!(OffsetFetchRequest, |body| {
                for topic in body.topics.iter_mut().flatten() {
                    self.topic_of(&body.group_id, &mut topic.name.0);
                }
                self.group(&mut body.group_id.0);
                for group in &mut body.groups {
                    for topic in group.topics.iter_mut().flatten() {
                        self.topic_of(&group.group_id, &mut topic.name.0);
                    }
                    self.group(&mut group.group_id.0);
                }
            }),
            Some(ApiKey::OffsetDelete) => edit!(OffsetDeleteRequest, |body| {
                (body.topics.iter_mut()).for_each(|topic| self.topic(&mut topic.name.0));
                self.group(&mut body.group_id.0);
            }),
            Some(ApiKey::DescribeGroups) => edit!(DescribeGroupsRequest, |body| {
                (body.groups.iter_mut()).for_each(|name| self.group(&mut name.0))
            }),
            Some(ApiKey::DeleteGroups) => edit!(DeleteGroupsRequest, |body| {
                (body.groups_names.iter_mut()).for_each(|name| self.group(&mut name.0))
            }),
            Some(ApiKey::InitProducerId) => edit!(InitProducerIdRequest, |body| {
                (body.transactional_id.iter_mut()).for_each(|id| self.prefix(&mut id.0))
            }),
            Some(ApiKey::AddPartitionsToTxn) => edit!(AddPartitionsToTxnRequest, |body| {
                self.prefix(&mut body.v3_and_below_transactional_id.0);
                (body.v3_and_below_topics.iter_mut())
                    .for_each(|topic| self.topic(&mut topic.name.0));
            }),
            Some(ApiKey::AddOffsetsToTxn) => edit!(AddOffsetsToTxnRequest, |body| {
                self.prefix(&mut body.transactional_id.0);
                self.group(&mut body.group_id.0);
            }),
            Some(ApiKey::TxnOffsetCommit) => edit!(TxnOffsetCommitRequest, |body| {
                self.prefix(&mut body.transactional_id.0);
                (body.topics.iter_mut())
                    .for_each(|topic| self.topic_of(&body.group_id, &mut topic.name.0));
                self.group(&mut body.group_id.0);
            }),
            Some(ApiKey::EndTxn) => edit!(EndTxnRequest, |body| self
                .prefix(&mut body.transactional_id.0)),
            Some(ApiKey::CreateTopics) => edit!(CreateTopicsRequest, |body| {
                for topic in &mut body.topics {
                    self.topic_to_change(&mut topic.name.0);
                    // It was written for a cluster that may have more brokers.
                    if request.version >= 4 {
                        topic.replication_factor = -1;
                    }
                    topic
                        .configs
                        .retain(|setting| &*setting.name != "min.insync.replicas");
                }
            }),
            Some(ApiKey::CreatePartitions) => edit!(CreatePartitionsRequest, |body| {
                (body.topics.iter_mut()).for_each(|topic| self.topic_to_change(&mut topic.name.0))
            }),
            Some(ApiKey::DeleteRecords) => edit!(DeleteRecordsRequest, |body| {
                (body.topics.iter_mut()).for_each(|topic| self.topic_to_change(&mut topic.name.0))
            }),
            // Later versions delete a topic by its id.
            Some(ApiKey::DeleteTopics) if request.version <= 5 => {
                edit!(DeleteTopicsRequest, |body| {
                    (body.topic_names.iter_mut()).for_each(|name| self.topic_to_change(&mut name.0))
                })
            }
            Some(ApiKey::DescribeConfigs) => edit!(DescribeConfigsRequest, |body| {
                for one in &mut body.resources {
                    match one.resource_type {
                        TOPIC => self.topic(&mut one.resource_name),
                        GROUP => self.group(&mut one.resource_name),
                        _ => {}
                    }
                }
            }),
            Some(ApiKey::AlterConfigs) => edit!(AlterConfigsRequest, |body| {
                for one in &mut body.resources {
                    self.resource_to_change(one.resource_type, &mut one.resource_name)?;
                }
            }),
            Some(ApiKey::IncrementalAlterConfigs) => {
                edit!(IncrementalAlterConfigsRequest, |body| {
                    for one in &mut body.resources {
                        self.resource_to_change(one.resource_type, &mut one.resource_name)?;
                    }
                })
            }
            _ => bail!(
                "it sent {} to Kafka, which commitbench does not pass on, as it could reach beyond the trial",
                request.name()
            ),
        };
        Ok(Request { frame, ..request })
    }

    pub fn answer(&self, request: &Request, answer: Bytes) -> Result<Bytes> {
        macro_rules! edit {
            ($type:ty, |$body:ident| $edit:expr) => {{
                let mut $body: $type = request.decode(&answer)?;
                $edit;
                request.encode(&$body)
            }};
        }
        // The answers have fields of the same shape, and no type in common.
        macro_rules! topics {
            ($type:ty, $list:ident, $name:ident) => {
                edit!($type, |body| (body.$list.iter_mut())
                    .for_each(|one| self.topic_back(&mut one.$name.0)))
            };
        }
        macro_rules! groups {
            ($type:ty, $list:ident) => {
                edit!($type, |body| (body.$list.iter_mut())
                    .for_each(|one| self.group_back(&mut one.group_id.0)))
            };
        }
        macro_rules! resources {
            ($type:ty, $list:ident) => {
                edit!($type, |body| for one in &mut body.$list {
                    self.resource_back(one.resource_type, &mut one.resource_name);
                })
            };
        }
        let Some(api) = request.api.filter(|_| !request.is_bare_token()) else {
            return Ok(answer);
        };
        match api {
            // An error is written in version 0 whatever was asked.
            ApiKey::ApiVersions if answer.get(8..10) == Some(&[0, 0]) => {
                edit!(ApiVersionsResponse, |body| {
                    let known = Vec::from_iter(
                        NEWEST
                            .iter()
                            .map(|&(key, _)| key)
                            .chain(NAMELESS)
                            .map(|key| key as i16),
                    );
                    body.api_keys.retain(|api| {
                        known.contains(&api.api_key) || api.api_key == STREAMS_GROUP_HEARTBEAT
                    });
                })
            }
            ApiKey::Metadata => edit!(MetadataResponse, |body| {
                let namespace = self.namespace;
                body.topics.retain_mut(|topic| {
                    let Some(TopicName(name)) = &mut topic.name else {
                        return true;
                    };
                    let is_visible =
                        namespace.real_topic(namespace.own_topic(name)) == name.as_str();
                    self.topic_back(name);
                    if is_visible && !topic.topic_id.is_nil() {
                        locked(&namespace.names_by_id)
                            .insert(topic.topic_id.as_u128(), name.to_string());
                    }
                    is_visible
                });
            }),
            ApiKey::ListGroups => edit!(ListGroupsResponse, |body| {
                body.groups.retain(|one| {
                    self.real_group(&self.own_group(&one.group_id)) == one.group_id.as_str()
                });
                (body.groups.iter_mut()).for_each(|one| self.group_back(&mut one.group_id.0));
            }),
            ApiKey::FindCoordinator if request.version >= 4 => {
                edit!(FindCoordinatorResponse, |body| {
                    (body.coordinators.iter_mut()).for_each(|one| self.group_back(&mut one.key))
                })
            }
            ApiKey::OffsetFetch => edit!(OffsetFetchResponse, |body| {
                (body.topics.iter_mut()).for_each(|topic| self.topic_back(&mut topic.name.0));
                for group in &mut body.groups {
                    self.group_back(&mut group.group_id.0);
                    (group.topics.iter_mut()).for_each(|topic| self.topic_back(&mut topic.name.0));
                }
            }),
            ApiKey::Fetch if request.version < 13 => topics!(FetchResponse, responses, topic),
            ApiKey::Produce => topics!(ProduceResponse, responses, name),
            ApiKey::ListOffsets => topics!(ListOffsetsResponse, topics, name),
            ApiKey::OffsetForLeaderEpoch => topics!(OffsetForLeaderEpochResponse, topics, topic),
            ApiKey::OffsetCommit => topics!(OffsetCommitResponse, topics, name),
            ApiKey::OffsetDelete => topics!(OffsetDeleteResponse, topics, name),
            ApiKey::TxnOffsetCommit => topics!(TxnOffsetCommitResponse, topics, name),
            ApiKey::AddPartitionsToTxn => topics!(
                AddPartitionsToTxnResponse,
                results_by_topic_v3_and_below,
                name
            ),
            ApiKey::CreateTopics => topics!(CreateTopicsResponse, topics, name),
            ApiKey::CreatePartitions => topics!(CreatePartitionsResponse, results, name),
            ApiKey::DeleteRecords => topics!(DeleteRecordsResponse, topics, name),
            ApiKey::DeleteTopics => edit!(DeleteTopicsResponse, |body| {
                let names = body
                    .responses
                    .iter_mut()
                    .filter_map(|one| one.name.as_mut());
                names.for_each(|name| self.topic_back(&mut name.0));
            }),
            ApiKey::DescribeGroups => groups!(DescribeGroupsResponse, groups),
            ApiKey::DeleteGroups => groups!(DeleteGroupsResponse, results),
            ApiKey::DescribeConfigs => resources!(DescribeConfigsResponse, results),
            ApiKey::AlterConfigs => resources!(AlterConfigsResponse, responses),
            ApiKey::IncrementalAlterConfigs => {
                resources!(IncrementalAlterConfigsResponse, responses)
            }
            _ => Ok(answer),
        }
    }
}
