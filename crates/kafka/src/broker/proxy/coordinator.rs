//! The harness's own requests to a group's coordinator. It does not log in.

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{self, Decodable, Encodable, HeaderVersion, StrBytes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::upstream::{self, Stream};
use crate::client::tls::Tls;

pub struct Coordinator(Box<dyn Stream>);

impl Coordinator {
    pub async fn connect(address: &str, tls: Option<&Tls>) -> Result<Self> {
        upstream::connect(address, tls).await.map(Self)
    }

    pub async fn ask<T: protocol::Request>(
        &mut self,
        request: &T,
        version: i16,
    ) -> Result<T::Response> {
        let mut frame = Vec::new();
        RequestHeader::default()
            .with_request_api_key(T::KEY)
            .with_request_api_version(version)
            .with_client_id(Some("commitbench".into()))
            .encode(&mut frame, T::header_version(version))?;
        request.encode(&mut frame, version)?;
        self.0
            .write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat())
            .await?;
        let mut answer = vec![0; self.0.read_u32().await? as usize];
        self.0.read_exact(&mut answer).await?;
        let mut answer = Bytes::from(answer);
        ResponseHeader::decode(&mut answer, T::Response::header_version(version))?;
        T::Response::decode(&mut answer, version)
    }

    pub async fn leave(
        &mut self,
        group: &GroupId,
        member: &StrBytes,
        assigned_by: ApiKey,
    ) -> Result<()> {
        let (group, member) = (group.clone(), member.clone());
        if assigned_by == ApiKey::SyncGroup {
            let request = LeaveGroupRequest::default()
                .with_group_id(group)
                .with_member_id(member);
            self.ask(&request, 1).await.map(drop)
        } else if assigned_by == ApiKey::ShareGroupHeartbeat {
            let request = ShareGroupHeartbeatRequest::default()
                .with_group_id(group)
                .with_member_id(member)
                .with_member_epoch(-1);
            self.ask(&request, 1).await.map(drop)
        } else {
            let request = ConsumerGroupHeartbeatRequest::default()
                .with_group_id(group)
                .with_member_id(member)
                .with_member_epoch(-1);
            self.ask(&request, 0).await.map(drop)
        }
    }
}
