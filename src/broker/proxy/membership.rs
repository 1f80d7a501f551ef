//! The requests by which a client joins its group, gets partitions and leaves.

use std::time::Duration;

use anyhow::Result;
use bytes::{Buf, Bytes};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{self, Decodable, Encodable, StrBytes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::frames::{Request, Watched};
use super::upstream;
use crate::client::tls::Tls;
use crate::os::runtime::runtime;

const TIMEOUT: Duration = Duration::from_secs(2);

/// One member of a group. A process may hold several.
pub struct Member {
    pub group: GroupId,
    pub id: StrBytes,
    /// Of the trial's topic.
    pub partitions: Vec<i32>,
    is_classic: bool,
    coordinator: String,
}

impl Request {
    /// If this asks to join a group: the session in milliseconds, or 0 where the broker sets it.
    pub fn joining_session(&self) -> Option<u64> {
        match self.api? {
            ApiKey::JoinGroup => self
                .body::<JoinGroupRequest>()
                .ok()?
                .session_timeout_ms
                .try_into()
                .ok(),
            ApiKey::ConsumerGroupHeartbeat => (self
                .body::<ConsumerGroupHeartbeatRequest>()
                .ok()?
                .member_epoch
                == 0)
                .then_some(0),
            _ => None,
        }
    }

    /// The member that the answer gives an assignment to, if it does.
    pub fn assignment(&self, answer: &Bytes, topic: &Watched, coordinator: &str) -> Option<Member> {
        let (group, id, partitions) = match self.api? {
            ApiKey::SyncGroup => {
                let asked: SyncGroupRequest = self.body().ok()?;
                let mut bytes = self.decode::<SyncGroupResponse>(answer).ok()?.assignment;
                // Every version starts as version 0 does.
                bytes.try_get_i16().ok()?;
                let topics = ConsumerProtocolAssignment::decode(&mut bytes, 0)
                    .ok()?
                    .assigned_partitions;
                let own = topics
                    .into_iter()
                    .find(|assigned| topic.is(&assigned.topic, 0));
                (
                    asked.group_id,
                    asked.member_id,
                    own.map(|own| own.partitions),
                )
            }
            ApiKey::ConsumerGroupHeartbeat => {
                let asked: ConsumerGroupHeartbeatRequest = self.body().ok()?;
                let answer: ConsumerGroupHeartbeatResponse = self.decode(answer).ok()?;
                let mut topics = answer.assignment?.topic_partitions.into_iter();
                let own = topics.find(|assigned| topic.is("", assigned.topic_id.as_u128()));
                (
                    asked.group_id,
                    answer.member_id.unwrap_or(asked.member_id),
                    own.map(|own| own.partitions),
                )
            }
            _ => return None,
        };
        let is_classic = self.api == Some(ApiKey::SyncGroup);
        Some(Member {
            group,
            id,
            partitions: partitions.unwrap_or_default(),
            is_classic,
            coordinator: coordinator.into(),
        })
    }
}

impl Member {
    /// Leaves the group in a dead member's name, as the broker would after its session.
    pub fn leave(&self, tls: Option<&Tls>) -> Result<()> {
        let (group, id) = (self.group.clone(), self.id.clone());
        match self.is_classic {
            true => self.send(
                &LeaveGroupRequest::default()
                    .with_group_id(group)
                    .with_member_id(id),
                1,
                tls,
            ),
            false => self.send(
                &ConsumerGroupHeartbeatRequest::default()
                    .with_group_id(group)
                    .with_member_id(id)
                    .with_member_epoch(-1),
                0,
                tls,
            ),
        }
    }

    fn send<T: protocol::Request>(
        &self,
        request: &T,
        version: i16,
        tls: Option<&Tls>,
    ) -> Result<()> {
        let mut frame = Vec::new();
        RequestHeader::default()
            .with_request_api_key(T::KEY)
            .with_request_api_version(version)
            .encode(&mut frame, T::header_version(version))?;
        request.encode(&mut frame, version)?;
        let exchange = async {
            let mut broker = upstream::connect(&self.coordinator, tls).await?;
            broker
                .write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat())
                .await?;
            Ok(broker.read_u32().await.map(drop)?)
        };
        runtime()?.block_on(async { tokio::time::timeout(TIMEOUT, exchange).await? })
    }
}
