//! The little of Kafka's protocol that the proxy has to understand.

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Message, StrBytes};

use crate::model::record::Position;

/// Later Fetch and Produce answers carry broker addresses, which would lead around the proxy.
/// The rest are the newest versions that it can read.
const NEWEST: [(ApiKey, i16); 6] = [
    (ApiKey::Fetch, 15),
    (ApiKey::Produce, 9),
    (ApiKey::OffsetCommit, 9),
    (ApiKey::TxnOffsetCommit, 5),
    (ApiKey::Metadata, 12),
    (ApiKey::FindCoordinator, 6),
];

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

pub struct Request {
    pub(super) api: Option<ApiKey>,
    pub(super) version: i16,
    correlation_id: i32,
    frame: Bytes,
}

impl Request {
    pub fn parse(frame: &Bytes) -> Result<Self> {
        ensure!(
            frame.len() >= 12,
            "a request is too short to be Kafka's protocol"
        );
        let mut header = &frame[4..];
        Ok(Self {
            api: ApiKey::try_from(header.get_i16()).ok(),
            version: header.get_i16(),
            correlation_id: header.get_i32(),
            frame: frame.clone(),
        })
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
            frame: Bytes::new(),
            ..*self
        }
        .encode(&answer)
        .map(Some)
    }

    pub fn expects_answer(&self) -> Result<bool> {
        Ok(!self.is_produce() || self.body::<ProduceRequest>()?.acks != 0)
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

    /// The answer of a broker that refuses every partition of this commit.
    pub fn rejection(&self, error: i16) -> Result<Bytes> {
        macro_rules! reject {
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
            Some(ApiKey::TxnOffsetCommit) => {
                reject!(TxnOffsetCommitRequest, TxnOffsetCommitResponse)
            }
            _ => reject!(OffsetCommitRequest, OffsetCommitResponse),
        }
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

    /// Rewrites an answer so that the client keeps to the proxy.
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
        match self.api {
            Some(ApiKey::Metadata) => {
                let mut body: MetadataResponse = self.decode(&answer)?;
                body.brokers
                    .iter_mut()
                    .try_for_each(|b| reroute(&mut b.host, &mut b.port))?;
                self.encode(&body)
            }
            Some(ApiKey::FindCoordinator) => {
                let mut body: FindCoordinatorResponse = self.decode(&answer)?;
                reroute(&mut body.host, &mut body.port)?;
                body.coordinators
                    .iter_mut()
                    .try_for_each(|c| reroute(&mut c.host, &mut c.port))?;
                self.encode(&body)
            }
            // An error is written in version 0 whatever was asked, and passes as it is.
            Some(ApiKey::ApiVersions) if answer.get(8..10) == Some(&[0, 0]) => {
                let mut body: ApiVersionsResponse = self.decode(&answer)?;
                // Its second version needs a later Produce than the proxy allows.
                body.finalized_features
                    .retain(|feature| feature.name.as_str() != "transaction.version");
                for api in &mut body.api_keys {
                    if let Some((_, newest)) =
                        NEWEST.iter().find(|(key, _)| *key as i16 == api.api_key)
                    {
                        api.max_version = api.max_version.min(*newest);
                    }
                }
                self.encode(&body)
            }
            _ => Ok(answer),
        }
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

    fn encode<T: Encodable + HeaderVersion>(&self, body: &T) -> Result<Bytes> {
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
