//! Makes up for two ways in which the embedded broker differs from Kafka, and which would change a figure.
//!
//! Kafka answers a fetch as soon as a record comes, with all the records that it has. The mock
//! sits out the whole wait, and gives one batch of each partition.
//!
//! Kafka accepts a commit until the rebalance has formed a new generation, which is what lets a
//! consumer commit as it gives up its partitions. The mock rejects commits from the rebalance's start.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiKey, FetchRequest, FetchResponse, OffsetFetchResponse};
use tokio::io::{AsyncWriteExt, BufReader};

use super::frames::{Request, next_frame};
use super::tap::{InFlightRequest, TrialWire};
use super::upstream::{self, Stream};
use commitbench_core::os::runtime::wait_until;
use commitbench_core::os::{clock, locked};
use commitbench_core::record::Positions;
use commitbench_core::time::Nanos;

/// About the time from the producer's send until the mock has the record.
const LANDING: Nanos = 100_000;
/// Where a record batch holds the distance from its first offset to its last.
const LAST_OFFSET_DELTA: usize = 23;

/// Answers one connection's fetches, over a connection of its own to the mock.
#[derive(Default)]
pub struct Fetcher(Option<BufReader<Box<dyn Stream>>>);

impl Fetcher {
    pub fn answers(wire: &TrialWire, request: &Request) -> bool {
        wire.rules.answers_fetches && request.api == Some(ApiKey::Fetch)
    }

    pub async fn answer(
        &mut self,
        wire: &TrialWire,
        request: &Request,
        broker: &str,
    ) -> Result<Bytes> {
        let mut asked: FetchRequest = request.body()?;
        let wait = Duration::from_millis(std::mem::take(&mut asked.max_wait_ms).max(0) as u64);
        let (deadline, mut sent) = (tokio::time::Instant::now() + wait, wire.sent.subscribe());
        let count = asked
            .topics
            .iter()
            .map(|topic| topic.partitions.len())
            .sum();
        let mut found = vec![BytesMut::new(); count];
        loop {
            let frame = self.exchange(request.with_body(&asked)?, broker).await?;
            let mut answer: FetchResponse = request.decode(&frame)?;
            let (mut has_more, mut must_end) = (false, answer.error_code != 0);
            // The mock answers for the partitions in the order in which they were asked for.
            let wanted = asked
                .topics
                .iter_mut()
                .flat_map(|topic| &mut topic.partitions);
            let given = answer.responses.iter().flat_map(|topic| &topic.partitions);
            for ((wanted, given), found) in wanted.zip(given).zip(&mut found) {
                if let Some(batch) = given
                    .records
                    .as_ref()
                    .filter(|batch| batch.len() >= LAST_OFFSET_DELTA + 4)
                {
                    wanted.fetch_offset = (&batch[..]).get_i64()
                        + i64::from((&batch[LAST_OFFSET_DELTA..]).get_i32())
                        + 1;
                    found.extend_from_slice(batch);
                    has_more |= wanted.fetch_offset < given.high_watermark;
                }
                must_end |=
                    given.error_code != 0 || found.len() >= wanted.partition_max_bytes as usize;
            }
            let has_enough =
                found.iter().map(BytesMut::len).sum::<usize>() >= asked.min_bytes as usize;
            if must_end || !has_more && (has_enough || tokio::time::Instant::now() >= deadline) {
                let given = answer
                    .responses
                    .iter_mut()
                    .flat_map(|topic| &mut topic.partitions);
                given
                    .zip(found)
                    .for_each(|(given, found)| given.records = Some(found.freeze()));
                return request.encode(&answer);
            }
            if !has_more {
                let has_news = |sent: &Positions| {
                    let own = asked
                        .topics
                        .iter()
                        .filter(|topic| wire.topic.is(&topic.topic, topic.topic_id.as_u128()));
                    own.flat_map(|topic| &topic.partitions).any(|wanted| {
                        sent.get(wanted.partition as u32) >= Some(wanted.fetch_offset)
                    })
                };
                drop(tokio::time::timeout_at(deadline, sent.wait_for(has_news)).await);
                wait_until(clock::now() + LANDING).await?;
            }
        }
    }

    async fn exchange(&mut self, request: Bytes, broker: &str) -> Result<Bytes> {
        let connection = match &mut self.0 {
            Some(connection) => connection,
            none => none.insert(BufReader::new(upstream::connect(broker, None).await?)),
        };
        connection.write_all(&request).await?;
        let answer = next_frame(connection).await.map(|(_, frame)| frame);
        answer.context("the embedded broker hung up on a fetch. Use --broker local")
    }
}

/// Keeps a commit that only the mock would reject, and gives it to whoever asks for the group's offsets.
pub fn keep_commits(
    wire: &TrialWire,
    group: &str,
    owed: &InFlightRequest,
    answer: Bytes,
) -> Result<Bytes> {
    let (request, topic) = (&owed.request, wire.topic.name.as_str());
    match request
        .api
        .filter(|_| wire.rules.keeps_commits && owed.own_answer.is_none())
    {
        Some(ApiKey::OffsetCommit)
            if request.commit_error(&answer)? == ResponseError::RebalanceInProgress.code() =>
        {
            let (its_group, offsets) = request.offsets(topic)?;
            if its_group.as_str() != group || offsets.is_empty() {
                return Ok(answer);
            }
            let mut kept = locked(&wire.kept_commits);
            offsets
                .into_iter()
                .for_each(|position| kept.raise(position));
            request.rejection(0)
        }
        Some(ApiKey::OffsetFetch) => {
            let known = request.committed(&answer, topic).unwrap_or_default();
            if known
                .iter()
                .any(|(its_group, _)| its_group.as_str() != group)
            {
                return Ok(answer);
            }
            let (mut answer, kept) = (
                request.decode::<OffsetFetchResponse>(&answer)?,
                locked(&wire.kept_commits),
            );
            // From version 8 the topics stand by group, with the same fields and no type in common.
            macro_rules! raise {
                ($topics:expr) => {
                    for listed in $topics.filter(|listed| listed.name.as_str() == topic) {
                        for found in &mut listed.partitions {
                            let kept = kept.get(found.partition_index as u32).unwrap_or(-1);
                            found.committed_offset = found.committed_offset.max(kept);
                        }
                    }
                };
            }
            raise!(answer.topics.iter_mut());
            raise!(answer.groups.iter_mut().flat_map(|group| &mut group.topics));
            request.encode(&answer)
        }
        _ => Ok(answer),
    }
}
