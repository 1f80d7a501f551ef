//! The answer of a broker that refuses a write, or a request of the group protocol.

use anyhow::{Result, bail};
use bytes::Bytes;
use kafka_protocol::messages::*;

use super::frames::Request;

const NO_NODE: BrokerId = BrokerId(-1);

pub(super) fn not_written(
    asked: &produce_request::TopicProduceData,
    error: i16,
) -> produce_response::TopicProduceResponse {
    let mut topic = produce_response::TopicProduceResponse::default().with_name(asked.name.clone());
    for asked in &asked.partition_data {
        let partition = topic.partition_responses.push_mut(Default::default());
        (partition.index, partition.error_code, partition.base_offset) = (asked.index, error, -1);
    }
    topic
}

impl Request {
    pub fn rejection(&self, error: i16) -> Result<Bytes> {
        // The two kinds of commit have the same fields but no type in common.
        macro_rules! each_partition {
            ($request:ty, $response:ty) => {{
                let mut response = <$response>::default();
                for asked in self.body::<$request>()?.topics {
                    let topic = response.topics.push_mut(Default::default());
                    topic.name = asked.name;
                    for asked in asked.partitions {
                        let partition = topic.partitions.push_mut(Default::default());
                        (partition.partition_index, partition.error_code) =
                            (asked.partition_index, error);
                    }
                }
                self.encode(&response)
            }};
        }
        match self.api {
            Some(ApiKey::OffsetCommit) => {
                each_partition!(OffsetCommitRequest, OffsetCommitResponse)
            }
            Some(ApiKey::TxnOffsetCommit) => {
                each_partition!(TxnOffsetCommitRequest, TxnOffsetCommitResponse)
            }
            Some(ApiKey::Produce) => {
                let topics = self.body::<ProduceRequest>()?.topic_data;
                let responses = topics.iter().map(|topic| not_written(topic, error));
                self.encode(&ProduceResponse::default().with_responses(responses.collect()))
            }
            Some(ApiKey::OffsetFetch) => self.encode(&self.no_offsets(error)?),
            Some(ApiKey::FindCoordinator) => self.encode(&self.no_coordinator(error)?),
            Some(ApiKey::JoinGroup) => self.encode(
                &JoinGroupResponse::default()
                    .with_error_code(error)
                    .with_generation_id(-1)
                    .with_protocol_name(Some(Default::default()))
                    .with_member_id(self.body::<JoinGroupRequest>()?.member_id),
            ),
            Some(ApiKey::SyncGroup) => {
                self.encode(&SyncGroupResponse::default().with_error_code(error))
            }
            Some(ApiKey::Heartbeat) => {
                self.encode(&HeartbeatResponse::default().with_error_code(error))
            }
            Some(ApiKey::LeaveGroup) => {
                self.encode(&LeaveGroupResponse::default().with_error_code(error))
            }
            Some(ApiKey::ConsumerGroupHeartbeat) => {
                self.encode(&ConsumerGroupHeartbeatResponse::default().with_error_code(error))
            }
            other => bail!("the proxy cannot reject {other:?}"),
        }
    }

    /// The error stands by each partition in version 1, and by each group from version 8.
    fn no_offsets(&self, error: i16) -> Result<OffsetFetchResponse> {
        let (asked, mut response) = (
            self.body::<OffsetFetchRequest>()?,
            OffsetFetchResponse::default(),
        );
        for asked in asked.groups {
            let group = response.groups.push_mut(Default::default());
            (group.group_id, group.error_code) = (asked.group_id, error);
        }
        for asked in asked
            .topics
            .into_iter()
            .flatten()
            .filter(|_| self.version < 2)
        {
            let topic = response.topics.push_mut(Default::default());
            topic.name = asked.name;
            for index in asked.partition_indexes {
                let partition = topic.partitions.push_mut(Default::default());
                (
                    partition.partition_index,
                    partition.committed_offset,
                    partition.error_code,
                ) = (index, -1, error);
            }
        }
        Ok(response.with_error_code(if (2..8).contains(&self.version) {
            error
        } else {
            0
        }))
    }

    /// From version 4, one request may ask about several groups.
    fn no_coordinator(&self, error: i16) -> Result<FindCoordinatorResponse> {
        let response = FindCoordinatorResponse::default();
        if self.version < 4 {
            return Ok(response
                .with_error_code(error)
                .with_node_id(NO_NODE)
                .with_port(-1));
        }
        let none = find_coordinator_response::Coordinator::default()
            .with_error_code(error)
            .with_node_id(NO_NODE)
            .with_port(-1);
        let keys = self
            .body::<FindCoordinatorRequest>()?
            .coordinator_keys
            .into_iter();
        Ok(response.with_coordinators(keys.map(|key| none.clone().with_key(key)).collect()))
    }
}
