//! The little of Kafka's protocol that the proxy has to understand.

use std::sync::OnceLock;

use anyhow::{Context, Result};
use bytes::{Buf, BufMut, Bytes, BytesMut};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};

use crate::model::record::Position;

/// The trial's topic. Later versions of a request name it by its id alone.
pub struct Watched {
    pub name: String,
    id: OnceLock<u128>,
}

impl Watched {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            id: OnceLock::new(),
        }
    }

    pub(super) fn is(&self, name: &str, id: u128) -> bool {
        match name {
            "" => self.id.get().is_none_or(|&own| own == id),
            name => name == self.name,
        }
    }
}

#[derive(Clone)]
pub struct Request {
    pub(super) api: Option<ApiKey>,
    pub(super) version: i16,
    pub(super) correlation_id: i32,
    pub(super) frame: Bytes,
}

impl Request {
    /// After the oldest SASL handshake a frame is a bare token, which passes as an unknown request.
    pub fn parse(frame: Bytes) -> Self {
        let mut header = frame.get(4..12).unwrap_or(&[0xff; 8]);
        Self {
            api: ApiKey::try_from(header.get_i16()).ok(),
            version: header.get_i16(),
            correlation_id: header.get_i32(),
            frame,
        }
    }

    pub fn is_commit(&self) -> bool {
        matches!(
            self.api,
            Some(ApiKey::OffsetCommit | ApiKey::TxnOffsetCommit)
        )
    }

    pub fn is_in_transaction(&self) -> bool {
        self.api == Some(ApiKey::TxnOffsetCommit)
    }

    /// If this ends a transaction: whether it commits it.
    pub fn transaction_end(&self) -> Option<bool> {
        self.api.filter(|&api| api == ApiKey::EndTxn)?;
        Some(self.body::<EndTxnRequest>().ok()?.committed)
    }

    /// Where this fetches from in `topic`, if it is a fetch.
    pub fn fetches(&self, topic: &Watched) -> Vec<Position> {
        let fetch = self
            .api
            .filter(|&api| api == ApiKey::Fetch)
            .and_then(|_| self.body::<FetchRequest>().ok());
        let topics = fetch.into_iter().flat_map(|fetch| fetch.topics);
        let position = |asked: fetch_request::FetchPartition| Position {
            partition: asked.partition as u32,
            offset: asked.fetch_offset,
        };
        topics
            .filter(|asked| topic.is(&asked.topic, asked.topic_id.as_u128()))
            .flat_map(|topic| topic.partitions)
            .map(position)
            .collect()
    }

    /// The name of the client library, if this is its handshake.
    pub fn software(&self) -> Option<StrBytes> {
        self.api.filter(|&api| api == ApiKey::ApiVersions)?;
        Some(self.body::<ApiVersionsRequest>().ok()?.client_software_name)
    }

    pub fn is_produce(&self) -> bool {
        self.api == Some(ApiKey::Produce)
    }

    /// Learns the topic's id from an answer about topics, and gives those that do not exist.
    pub fn missing_topics(&self, answer: &Bytes, topic: &Watched) -> Vec<String> {
        let metadata = self
            .api
            .filter(|&api| api == ApiKey::Metadata)
            .and_then(|_| self.decode::<MetadataResponse>(answer).ok());
        let mut missing = Vec::new();
        for listed in metadata.into_iter().flat_map(|metadata| metadata.topics) {
            let name = listed.name.unwrap_or_default();
            if listed.error_code == ResponseError::UnknownTopicOrPartition.code() {
                missing.push(name.to_string());
            } else if name.as_str() == topic.name && !listed.topic_id.is_nil() {
                topic.id.get_or_init(|| listed.topic_id.as_u128());
            }
        }
        missing
    }

    pub fn expects_answer(&self) -> bool {
        !self.is_produce()
            || !self
                .body::<ProduceRequest>()
                .is_ok_and(|produce| produce.acks == 0)
    }

    /// What this commit asks for in `topic`.
    pub fn offsets(&self, topic: &str) -> Result<Vec<Position>> {
        // The two kinds of commit have the same fields but no type in common.
        macro_rules! offsets {
            ($request:ty) => {
                (self.body::<$request>()?.topics.iter())
                    .filter(|asked| asked.name.as_str() == topic)
                    .flat_map(|asked| &asked.partitions)
                    .filter(|asked| asked.committed_offset >= 0)
                    .map(|asked| Position {
                        partition: asked.partition_index as u32,
                        offset: asked.committed_offset,
                    })
                    .collect()
            };
        }
        Ok(match self.api {
            Some(ApiKey::TxnOffsetCommit) => offsets!(TxnOffsetCommitRequest),
            _ => offsets!(OffsetCommitRequest),
        })
    }

    /// The first error in the answer to this commit, or 0.
    pub fn commit_error(&self, answer: &Bytes) -> Result<i16> {
        macro_rules! first_error {
            ($response:ty) => {
                self.decode::<$response>(answer)?
                    .topics
                    .iter()
                    .flat_map(|topic| &topic.partitions)
                    .map(|p| p.error_code)
                    .find(|&error| error != 0)
            };
        }
        let error = match self.api {
            Some(ApiKey::TxnOffsetCommit) => first_error!(TxnOffsetCommitResponse),
            _ => first_error!(OffsetCommitResponse),
        };
        Ok(error.unwrap_or(0))
    }

    pub(super) fn body<T: Decodable + HeaderVersion>(&self) -> Result<T> {
        let mut bytes = self.frame.slice(4..);
        RequestHeader::decode(&mut bytes, T::header_version(self.version))?;
        T::decode(&mut bytes, self.version).with_context(|| self.unreadable("request"))
    }

    pub(super) fn decode<T: Decodable + HeaderVersion>(&self, answer: &Bytes) -> Result<T> {
        let mut bytes = answer.slice(4..);
        ResponseHeader::decode(&mut bytes, T::header_version(self.version))?;
        T::decode(&mut bytes, self.version).with_context(|| self.unreadable("answer"))
    }

    pub(super) fn encode<T: Encodable + HeaderVersion>(&self, body: &T) -> Result<Bytes> {
        let mut frame = BytesMut::new();
        frame.put_u32(0);
        ResponseHeader::default()
            .with_correlation_id(self.correlation_id)
            .encode(&mut frame, T::header_version(self.version))?;
        body.encode(&mut frame, self.version)?;
        let length = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        Ok(frame.freeze())
    }

    fn unreadable(&self, what: &str) -> String {
        format!(
            "the proxy cannot read a {:?} v{} {what}",
            self.api, self.version
        )
    }
}
