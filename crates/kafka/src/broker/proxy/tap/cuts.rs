//! Cuts a consumer's connections at chosen requests, and keeps records from it.

use std::io::{Error, ErrorKind};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, FetchRequest};
use serde::{Deserialize, Serialize};

use super::Tap;
use super::orders::Hook;
use crate::broker::proxy::frames::Request;
use commitbench_core::os::{clock, locked};
use commitbench_core::record::{Position, Settled};
use commitbench_core::time::{Nanos, nanos};

/// The requests that a consumer cannot work without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConsumerRequest {
    Join,
    /// For a committed offset, or for the start or the end of a partition.
    OffsetLookup,
    Fetch,
    Commit,
}

impl ConsumerRequest {
    pub const ALL: [Self; 4] = [Self::Join, Self::OffsetLookup, Self::Fetch, Self::Commit];

    pub fn name(self) -> &'static str {
        match self {
            Self::Join => "join",
            Self::OffsetLookup => "offset lookup",
            Self::Fetch => "fetch",
            Self::Commit => "commit",
        }
    }
}

/// Each such request is cut for `time`, from the first one on.
pub struct Cut {
    pub time: Duration,
    pub began: Option<Nanos>,
    pub on_cut: Hook,
}

impl Tap {
    /// Fails as a broken connection does. The broker never gets the request.
    pub(super) fn cut_if_ordered(&self, request: &Request, is_own_commit: bool) -> Result<()> {
        let kind = match request.api {
            _ if is_own_commit => ConsumerRequest::Commit,
            Some(ApiKey::OffsetFetch | ApiKey::ListOffsets) => ConsumerRequest::OffsetLookup,
            Some(ApiKey::Fetch | ApiKey::ShareFetch) => ConsumerRequest::Fetch,
            _ if request.join().is_some() => ConsumerRequest::Join,
            _ => return Ok(()),
        };
        locked(&self.wire.seen).requests.insert(kind);
        if let Some(cut) = locked(&self.wire.cuts).get_mut(&kind) {
            let now = clock::now();
            if now <= *cut.began.get_or_insert(now) + nanos(cut.time) {
                (cut.on_cut)();
                return Err(Error::from(ErrorKind::ConnectionReset).into());
            }
        }
        Ok(())
    }

    /// While records are withdrawn, a fetch gets one batch at a time and skips them. To a client that looks like compaction.
    pub(super) fn past_withdrawn(&self, request: &Request) -> Result<Option<Bytes>> {
        let Some(withdrawn) =
            (self.wire.withdrawn.get()).filter(|_| request.api == Some(ApiKey::Fetch))
        else {
            return Ok(None);
        };
        let mut fetch: FetchRequest = request.body()?;
        let topics = (fetch.topics.iter_mut())
            .filter(|asked| self.wire.topic.is(&asked.topic, asked.topic_id.as_u128()));
        for asked in topics.flat_map(|topic| &mut topic.partitions) {
            let at = Position {
                partition: asked.partition as u32,
                offset: asked.fetch_offset,
            };
            let own =
                |span: &&Settled| span.to.partition == at.partition && at.offset < span.to.offset;
            match withdrawn.iter().find(own) {
                Some(span) if span.covers(at) => asked.fetch_offset = span.to.offset,
                Some(_) => asked.partition_max_bytes = 1,
                None => {}
            }
        }
        request.with_body(&fetch).map(Some)
    }
}
