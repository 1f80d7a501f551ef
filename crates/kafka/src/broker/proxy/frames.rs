//! The little of Kafka's protocol that the proxy has to understand.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use bytes::{Buf, BufMut, Bytes, BytesMut};

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
use tokio::io::{AsyncRead, AsyncReadExt};

use commitbench_core::os::clock;
use commitbench_core::record::Position;
use commitbench_core::time::Nanos;

const LARGEST_FRAME: usize = 1 << 30;
/// Its key is newer than kafka-protocol.
pub const STREAMS_GROUP_HEARTBEAT: i16 = 88;

/// The trial's topic. Later versions of a request name it by its id alone.
pub struct Watched {
    pub name: String,
    /// What the worker calls it. A classic group's assignments are in that name.
    pub alias: String,
    id: OnceLock<u128>,
}

impl Watched {
    pub fn new(name: &str, alias: &str) -> Self {
        Self {
            name: name.into(),
            alias: alias.into(),
            id: OnceLock::new(),
        }
    }

    /// As [`Self::is`], but never a guess.
    pub(super) fn is_known_as(&self, name: &str, id: u128) -> bool {
        name == self.name || self.id.get() == Some(&id)
    }

    pub(super) fn is(&self, name: &str, id: u128) -> bool {
        match name {
            "" => self.id.get().is_none_or(|&own| own == id),
            name => name == self.name || name == self.alias,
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

    /// Its text is no request's key and version.
    pub fn is_bare_token(&self) -> bool {
        !(0..32).contains(&self.version)
    }

    pub fn name(&self) -> String {
        self.api
            .map_or_else(|| "an unknown request".into(), |api| format!("{api:?}"))
    }

    pub fn joins_streams_group(&self) -> bool {
        !self.is_bare_token()
            && self.frame.get(4..6) == Some(&STREAMS_GROUP_HEARTBEAT.to_be_bytes())
    }

    pub fn is_commit(&self) -> bool {
        matches!(
            self.api,
            Some(ApiKey::OffsetCommit | ApiKey::TxnOffsetCommit)
        )
    }

    /// If this commits offsets within a transaction: its producer's transactional id.
    pub fn transaction_of_commit(&self) -> Option<String> {
        self.api.filter(|&api| api == ApiKey::TxnOffsetCommit)?;
        Some(
            self.body::<TxnOffsetCommitRequest>()
                .ok()?
                .transactional_id
                .to_string(),
        )
    }

    /// If this ends a transaction: its producer's transactional id, and whether it commits.
    pub fn transaction_end(&self) -> Option<(String, bool)> {
        self.api.filter(|&api| api == ApiKey::EndTxn)?;
        let end = self.body::<EndTxnRequest>().ok()?;
        Some((end.transactional_id.to_string(), end.committed))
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

    pub(super) fn produce(&self) -> Option<ProduceRequest> {
        self.api.filter(|&api| api == ApiKey::Produce)?;
        self.body().ok()
    }

    /// Learns the topic's id, if this is an answer about topics.
    pub fn learn_id(&self, answer: &Bytes, topic: &Watched) {
        let metadata = self
            .api
            .filter(|&api| api == ApiKey::Metadata)
            .and_then(|_| self.decode::<MetadataResponse>(answer).ok());
        for listed in metadata.into_iter().flat_map(|metadata| metadata.topics) {
            if listed.name.unwrap_or_default().as_str() == topic.name && !listed.topic_id.is_nil() {
                topic.id.get_or_init(|| listed.topic_id.as_u128());
            }
        }
    }

    pub fn expects_answer(&self) -> bool {
        self.produce().is_none_or(|produce| produce.acks != 0)
    }

    /// The group of this commit, and what it asks for in `topic`.
    pub fn offsets(&self, topic: &str) -> Result<(GroupId, Vec<Position>)> {
        // The two kinds of commit have the same fields but no type in common.
        macro_rules! offsets {
            ($request:ty) => {{
                let commit = self.body::<$request>()?;
                let offsets = (commit.topics.iter())
                    .filter(|asked| asked.name.as_str() == topic)
                    .flat_map(|asked| &asked.partitions)
                    .filter(|asked| asked.committed_offset >= 0)
                    .map(|asked| Position {
                        partition: asked.partition_index as u32,
                        offset: asked.committed_offset,
                    });
                (commit.group_id.clone(), offsets.collect())
            }};
        }
        Ok(match self.api {
            Some(ApiKey::TxnOffsetCommit) => offsets!(TxnOffsetCommitRequest),
            _ => offsets!(OffsetCommitRequest),
        })
    }

    /// If this asks for committed offsets: those of each group in `topic`, -1 where it has none.
    pub fn committed(&self, answer: &Bytes, topic: &str) -> Option<Vec<(GroupId, Position)>> {
        self.api.filter(|&api| api == ApiKey::OffsetFetch)?;
        let (asked, mut all) = (self.body::<OffsetFetchRequest>().ok()?, Vec::new());
        let answer: OffsetFetchResponse = self.decode(answer).ok()?;
        // From version 8 the topics stand by group, with the same fields and no type in common.
        macro_rules! add {
            ($group:expr, $topics:expr) => {
                for listed in $topics
                    .iter()
                    .filter(|listed| listed.name.as_str() == topic)
                {
                    all.extend(listed.partitions.iter().map(|found| {
                        let (partition, offset) =
                            (found.partition_index as u32, found.committed_offset);
                        ($group.clone(), Position { partition, offset })
                    }));
                }
            };
        }
        add!(asked.group_id, answer.topics);
        for group in &answer.groups {
            add!(group.group_id, group.topics);
        }
        Some(all)
    }

    pub fn client_id(&self) -> Option<StrBytes> {
        RequestHeader::decode(&mut self.frame.slice(4..), 1)
            .ok()?
            .client_id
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
        T::decode(&mut bytes, self.version).map_err(|_| anyhow!(self.unreadable("request")))
    }

    pub(super) fn decode<T: Decodable + HeaderVersion>(&self, answer: &Bytes) -> Result<T> {
        let mut bytes = answer.slice(4..);
        ResponseHeader::decode(&mut bytes, T::header_version(self.version))?;
        T::decode(&mut bytes, self.version).map_err(|_| anyhow!(self.unreadable("answer")))
    }

    /// The answer with this body.
    pub(super) fn encode<T: Encodable + HeaderVersion>(&self, body: &T) -> Result<Bytes> {
        let header = ResponseHeader::default().with_correlation_id(self.correlation_id);
        self.frame_of(&header, body)
    }

    /// The request's frame with another body.
    pub(super) fn with_body<T: Encodable + HeaderVersion>(&self, body: &T) -> Result<Bytes> {
        let version = T::header_version(self.version);
        let header = RequestHeader::decode(&mut self.frame.slice(4..), version)?;
        self.frame_of(&header, body)
    }

    fn frame_of<T: Encodable + HeaderVersion>(
        &self,
        header: &impl Encodable,
        body: &T,
    ) -> Result<Bytes> {
        let mut frame = BytesMut::new();
        frame.put_u32(0);
        header.encode(&mut frame, T::header_version(self.version))?;
        body.encode(&mut frame, self.version)?;
        let length = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        Ok(frame.freeze())
    }

    pub(super) fn unreadable(&self, what: &str) -> String {
        let name = self.name();
        match self
            .api
            .filter(|api| self.version < api.valid_versions().min)
        {
            Some(_) => format!(
                "the program's client sends version {} of {name}, which Kafka 4 has dropped and commitbench cannot read. \
                 Use a newer client. With sarama, set config.Version, and before 1.42 also Consumer.Offsets.Retention",
                self.version
            ),
            None => format!(
                "the proxy cannot read version {} of the {name} {what}",
                self.version
            ),
        }
    }
}

/// A frame, length included, with its time of arrival. `None` once the connection has ended.
pub async fn next_frame(source: &mut (impl AsyncRead + Unpin)) -> Option<(Nanos, Bytes)> {
    let length = source
        .read_u32()
        .await
        .ok()
        .filter(|&length| length as usize <= LARGEST_FRAME)?;
    let mut frame = BytesMut::zeroed(4 + length as usize);
    frame[..4].copy_from_slice(&length.to_be_bytes());
    source.read_exact(&mut frame[4..]).await.ok()?;
    Some((clock::now(), frame.freeze()))
}
