//! Keeps a client to the proxy: every broker's address becomes one of the proxy's ports, and no
//! version is offered that the proxy cannot read.

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Message, StrBytes};

use super::frames::Request;
use super::share;

/// The requests that the proxy looks into. A broker that has later versions seems a little older
/// than it is, which every client copes with.
pub const NEWEST: [(ApiKey, i16); 33] = [
    newest::<AddOffsetsToTxnRequest>(ApiKey::AddOffsetsToTxn),
    // Later versions are for brokers.
    (ApiKey::AddPartitionsToTxn, 3),
    newest::<AlterConfigsRequest>(ApiKey::AlterConfigs),
    newest::<ConsumerGroupHeartbeatRequest>(ApiKey::ConsumerGroupHeartbeat),
    newest::<CreatePartitionsRequest>(ApiKey::CreatePartitions),
    newest::<CreateTopicsRequest>(ApiKey::CreateTopics),
    newest::<DeleteGroupsRequest>(ApiKey::DeleteGroups),
    newest::<DeleteRecordsRequest>(ApiKey::DeleteRecords),
    newest::<DescribeClusterRequest>(ApiKey::DescribeCluster),
    newest::<DescribeConfigsRequest>(ApiKey::DescribeConfigs),
    newest::<DescribeGroupsRequest>(ApiKey::DescribeGroups),
    newest::<EndTxnRequest>(ApiKey::EndTxn),
    newest::<FetchRequest>(ApiKey::Fetch),
    newest::<FindCoordinatorRequest>(ApiKey::FindCoordinator),
    newest::<HeartbeatRequest>(ApiKey::Heartbeat),
    newest::<IncrementalAlterConfigsRequest>(ApiKey::IncrementalAlterConfigs),
    newest::<InitProducerIdRequest>(ApiKey::InitProducerId),
    newest::<JoinGroupRequest>(ApiKey::JoinGroup),
    newest::<LeaveGroupRequest>(ApiKey::LeaveGroup),
    newest::<ListGroupsRequest>(ApiKey::ListGroups),
    newest::<ListOffsetsRequest>(ApiKey::ListOffsets),
    newest::<MetadataRequest>(ApiKey::Metadata),
    newest::<OffsetCommitRequest>(ApiKey::OffsetCommit),
    newest::<OffsetDeleteRequest>(ApiKey::OffsetDelete),
    newest::<OffsetFetchRequest>(ApiKey::OffsetFetch),
    newest::<OffsetForLeaderEpochRequest>(ApiKey::OffsetForLeaderEpoch),
    (ApiKey::ShareAcknowledge, share::NEWEST),
    (ApiKey::ShareFetch, share::NEWEST),
    newest::<ShareGroupHeartbeatRequest>(ApiKey::ShareGroupHeartbeat),
    newest::<SyncGroupRequest>(ApiKey::SyncGroup),
    newest::<TxnOffsetCommitRequest>(ApiKey::TxnOffsetCommit),
    // Later versions of these two do not name their topics.
    (ApiKey::DeleteTopics, 5),
    (ApiKey::Produce, 12),
];

const fn newest<T: Message>(key: ApiKey) -> (ApiKey, i16) {
    (key, T::VERSIONS.max)
}

impl Request {
    /// A client whose handshake is too new to read is told to fall back, as an older broker would.
    pub fn refusal_of_version(&self) -> Result<Option<Bytes>> {
        let newest = ApiVersionsRequest::VERSIONS.max;
        if self.api != Some(ApiKey::ApiVersions) || self.version <= newest {
            return Ok(None);
        }
        let known = api_versions_response::ApiVersion::default()
            .with_api_key(ApiKey::ApiVersions as i16)
            .with_max_version(newest);
        let answer = ApiVersionsResponse::default()
            .with_error_code(ResponseError::UnsupportedVersion.code())
            .with_api_keys(vec![known]);
        Self {
            version: 0,
            ..self.clone()
        }
        .encode(&answer)
        .map(Some)
    }

    /// Whether this is a handshake, and its answer is that of a broker before 4.2.
    pub fn lacks_share_groups(&self, answer: &Bytes) -> bool {
        let is_handshake =
            self.api == Some(ApiKey::ApiVersions) && answer.get(8..10) == Some(&[0, 0]);
        let is_recent = |api: &api_versions_response::ApiVersion| {
            api.api_key == ApiKey::ShareFetch as i16 && api.max_version >= share::NEWEST
        };
        is_handshake
            && self
                .decode::<ApiVersionsResponse>(answer)
                .is_ok_and(|body| !body.api_keys.iter().any(is_recent))
    }

    pub fn redirect(&self, answer: Bytes, port_for: impl Fn(&str) -> Result<u16>) -> Result<Bytes> {
        let reroute = |host: &mut StrBytes, port: &mut i32| -> Result<()> {
            if *port > 0 {
                let address = match host.contains(':') {
                    true => format!("[{}]:{port}", host.as_str()),
                    false => format!("{}:{port}", host.as_str()),
                };
                *port = port_for(&address)?.into();
                *host = StrBytes::from_static_str("127.0.0.1");
            }
            Ok(())
        };
        macro_rules! each_node {
            ($response:ty, $nodes:ident) => {{
                let mut body: $response = self.decode(&answer)?;
                for node in &mut body.$nodes {
                    reroute(&mut node.host, &mut node.port)?;
                }
                if body.$nodes.is_empty() {
                    Ok(answer)
                } else {
                    self.encode(&body)
                }
            }};
        }
        match (self.api, self.version) {
            (Some(ApiKey::Metadata), _) => each_node!(MetadataResponse, brokers),
            (Some(ApiKey::DescribeCluster), _) => each_node!(DescribeClusterResponse, brokers),
            // These name a partition's new leader when it has moved.
            (Some(ApiKey::Fetch), 16..) => each_node!(FetchResponse, node_endpoints),
            (Some(ApiKey::Produce), 10..) => each_node!(ProduceResponse, node_endpoints),
            (Some(ApiKey::ShareFetch | ApiKey::ShareAcknowledge), _) => {
                self.redirect_share(answer, reroute)
            }
            (Some(ApiKey::FindCoordinator), 4..) => {
                each_node!(FindCoordinatorResponse, coordinators)
            }
            (Some(ApiKey::FindCoordinator), _) => {
                let mut body: FindCoordinatorResponse = self.decode(&answer)?;
                reroute(&mut body.host, &mut body.port)?;
                self.encode(&body)
            }
            // An error is written in version 0 whatever was asked, and passes as it is.
            (Some(ApiKey::ApiVersions), _) if answer.get(8..10) == Some(&[0, 0]) => {
                let mut body: ApiVersionsResponse = self.decode(&answer)?;
                for api in &mut body.api_keys {
                    let newest = NEWEST.iter().find(|(key, _)| *key as i16 == api.api_key);
                    api.max_version =
                        newest.map_or(api.max_version, |(_, newest)| api.max_version.min(*newest));
                }
                self.encode(&body)
            }
            _ => Ok(answer),
        }
    }
}
