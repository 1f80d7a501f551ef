//! The requests by which a client joins its group, gets partitions and leaves.

use std::time::Duration;

use anyhow::Result;
use bytes::{Buf, Bytes};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, StrBytes};

use super::coordinator::Coordinator;
use super::frames::{Request, Watched};
use crate::client::tls::Tls;
use commitbench_core::os::runtime::runtime;

const TIMEOUT: Duration = Duration::from_secs(2);

/// One member of a group. A process may hold several.
pub struct Member {
    pub group: GroupId,
    pub id: StrBytes,
    /// Of the trial's topic.
    pub partitions: Vec<i32>,
    /// The request that gave it its partitions, which tells the kind of group.
    assigned_by: ApiKey,
    pub coordinator: String,
}

/// A request to join a group.
#[derive(Clone)]
pub struct Join {
    pub group: GroupId,
    /// 0 where the broker sets it.
    pub session_ms: u64,
    /// Empty if they are given as a pattern that the broker matches.
    pub topics: Vec<String>,
    /// `None` under KIP-848.
    pub classic: Option<JoinGroupRequest>,
}

impl Request {
    pub fn join(&self) -> Option<Join> {
        match self.api? {
            ApiKey::JoinGroup => {
                let asked: JoinGroupRequest = self.body().ok()?;
                let subscription = (asked.protocols.first()).and_then(|first| {
                    unversioned::<ConsumerProtocolSubscription>(first.metadata.clone())
                });
                let topics = subscription.into_iter().flat_map(|wanted| wanted.topics);
                Some(Join {
                    group: asked.group_id.clone(),
                    session_ms: asked.session_timeout_ms.try_into().ok()?,
                    topics: topics.map(|name| name.to_string()).collect(),
                    classic: Some(asked),
                })
            }
            ApiKey::ConsumerGroupHeartbeat => {
                let asked: ConsumerGroupHeartbeatRequest = self.body().ok()?;
                let topics = asked.subscribed_topic_names.into_iter().flatten();
                (asked.member_epoch == 0).then(|| Join {
                    group: asked.group_id,
                    session_ms: 0,
                    topics: topics.map(|name| name.to_string()).collect(),
                    classic: None,
                })
            }
            ApiKey::ShareGroupHeartbeat => {
                let asked: ShareGroupHeartbeatRequest = self.body().ok()?;
                let topics = asked.subscribed_topic_names.into_iter().flatten();
                (asked.member_epoch == 0).then(|| Join {
                    group: asked.group_id,
                    session_ms: 0,
                    topics: topics.map(|name| name.to_string()).collect(),
                    classic: None,
                })
            }
            _ => None,
        }
    }

    /// The member that the answer gives an assignment to, if it does.
    pub fn assignment(&self, answer: &Bytes, topic: &Watched, coordinator: &str) -> Option<Member> {
        // The two kinds of heartbeat have the same fields but no type in common.
        macro_rules! by_heartbeat {
            ($request:ty, $response:ty) => {{
                let (asked, answer) = (
                    self.body::<$request>().ok()?,
                    self.decode::<$response>(answer).ok()?,
                );
                let mut topics = answer.assignment?.topic_partitions.into_iter();
                let own = topics.find(|assigned| topic.is("", assigned.topic_id.as_u128()));
                (
                    asked.group_id,
                    answer.member_id.unwrap_or(asked.member_id),
                    own.map(|own| own.partitions),
                )
            }};
        }
        let (group, id, partitions) = match self.api? {
            ApiKey::SyncGroup => {
                let asked: SyncGroupRequest = self.body().ok()?;
                let bytes = self.decode::<SyncGroupResponse>(answer).ok()?.assignment;
                let topics = unversioned::<ConsumerProtocolAssignment>(bytes)?.assigned_partitions;
                let own = topics
                    .into_iter()
                    .find(|assigned| topic.is(&assigned.topic, 0));
                (
                    asked.group_id,
                    asked.member_id,
                    own.map(|own| own.partitions),
                )
            }
            ApiKey::ConsumerGroupHeartbeat => by_heartbeat!(
                ConsumerGroupHeartbeatRequest,
                ConsumerGroupHeartbeatResponse
            ),
            ApiKey::ShareGroupHeartbeat => {
                by_heartbeat!(ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse)
            }
            _ => return None,
        };
        Some(Member {
            group,
            id,
            partitions: partitions.unwrap_or_default(),
            assigned_by: self.api?,
            coordinator: coordinator.into(),
        })
    }
}

/// A subscription or an assignment. Every version starts as version 0 does.
pub fn unversioned<T: Decodable>(mut bytes: Bytes) -> Option<T> {
    bytes.try_get_i16().ok()?;
    T::decode(&mut bytes, 0).ok()
}

impl Member {
    /// Leaves the group in a dead member's name, as the broker would after its session.
    pub fn leave(&self, tls: Option<&Tls>) -> Result<()> {
        let exchange = async {
            let mut coordinator = Coordinator::connect(&self.coordinator, tls).await?;
            coordinator
                .leave(&self.group, &self.id, self.assigned_by)
                .await
        };
        runtime()?.block_on(async { tokio::time::timeout(TIMEOUT, exchange).await? })
    }
}
