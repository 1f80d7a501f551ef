//! The requests by which a share consumer gets records and acknowledges them.
//!
//! The library reads their version 1. Version 2 only adds a few bytes, which are cut out for it.

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Decodable;

use super::frames::{Request, Watched};
use commitbench_core::record::{Position, Settled};

pub const NEWEST: i16 = 2;
const RELEASE: i8 = 2;
const RENEW: i8 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    /// Accepted, rejected, or no record at all. None of those is delivered again.
    Settle,
    Release,
    Renew,
}

/// What a ShareFetch or a ShareAcknowledge says of one topic.
pub struct Asked {
    pub group: String,
    pub partitions: Vec<u32>,
    pub acknowledged: Vec<(Verb, Settled)>,
}

/// What its answer says.
#[derive(Default)]
pub struct Answered {
    /// Each with the number of times that it has now been delivered.
    pub delivered: Vec<(Settled, u16)>,
    pub lock_millis: u64,
    /// The partitions whose acknowledgements failed. `None` stands for all of them.
    pub failed: Vec<(Option<u32>, i16)>,
}

fn span(partition: i32, first: i64, last: i64) -> Settled {
    Settled {
        from: Some(first),
        to: Position {
            partition: partition as u32,
            offset: last.saturating_add(1),
        },
    }
}

/// A batch has one type for all its offsets, or one for each.
fn verbs(partition: i32, first: i64, last: i64, types: &[i8]) -> Vec<(Verb, Settled)> {
    let verb = |kind: &i8| match *kind {
        RELEASE => Verb::Release,
        RENEW => Verb::Renew,
        _ => Verb::Settle,
    };
    let mut next = first;
    let runs = types.chunk_by(|a, b| verb(a) == verb(b)).map(|run| {
        let from = next;
        next = next.saturating_add(run.len() as i64);
        (
            verb(&run[0]),
            span(
                partition,
                from,
                if types.len() == 1 { last } else { next - 1 },
            ),
        )
    });
    runs.collect()
}

/// A compact string is its length plus one, seven bits to a byte, and then its bytes.
fn take_string(bytes: &mut Bytes) -> Option<Bytes> {
    let (mut length, mut shift) = (0_usize, 0);
    loop {
        let byte = bytes.try_get_u8().ok().filter(|_| shift < 28)?;
        (length, shift) = (length | usize::from(byte & 0x7f) << shift, shift + 7);
        if byte < 0x80 {
            let length = length.saturating_sub(1);
            return (bytes.len() >= length).then(|| bytes.split_to(length));
        }
    }
}

fn put_string(text: &str, out: &mut Vec<u8>) {
    let mut length = text.len() + 1;
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
    out.extend(text.as_bytes());
}

fn skip(bytes: &mut Bytes, count: usize) -> Option<()> {
    (bytes.len() >= count).then(|| bytes.advance(count))
}

impl Request {
    fn in_version_1(&self, frame: Bytes) -> Self {
        Self {
            version: 1,
            frame,
            ..self.clone()
        }
    }

    /// Without the `added` bytes that come `fixed` bytes after the group and the member.
    fn request_in_version_1(&self, fixed: usize, added: usize) -> Option<Self> {
        let mut rest = self.frame.slice(4..);
        RequestHeader::decode(&mut rest, 2).ok()?;
        take_string(&mut rest)
            .and(take_string(&mut rest))
            .and(skip(&mut rest, fixed))?;
        let kept = &self.frame[..self.frame.len() - rest.len()];
        skip(&mut rest, if self.version > 1 { added } else { 0 })?;
        Some(self.in_version_1([kept, &rest].concat().into()))
    }

    /// The frame with another group, which is the first field in every version.
    pub(super) fn with_share_group(&self, rename: impl FnOnce(&str) -> String) -> Result<Bytes> {
        let mut rest = self.frame.slice(4..);
        RequestHeader::decode(&mut rest, 2)?;
        let mut frame = self.frame[..self.frame.len() - rest.len()].to_vec();
        let group = take_string(&mut rest).with_context(|| self.unreadable("request"))?;
        put_string(&rename(str::from_utf8(&group)?), &mut frame);
        frame.extend(rest);
        let length = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        Ok(frame.into())
    }

    /// Where version 2 of the answer to a ShareAcknowledge has the time of a lock.
    fn added_to(&self, answer: &Bytes) -> Result<std::ops::Range<usize>> {
        let mut rest = answer.slice(4..);
        ResponseHeader::decode(&mut rest, 1)?;
        let added = if self.version > 1 { 4 } else { 0 };
        let is_whole = skip(&mut rest, 6)
            .and(take_string(&mut rest))
            .filter(|_| rest.len() >= added);
        is_whole.with_context(|| self.unreadable("answer"))?;
        let at = answer.len() - rest.len();
        Ok(at..at + added)
    }

    fn acknowledge_answer(&self, answer: &Bytes) -> Result<ShareAcknowledgeResponse> {
        let added = self.added_to(answer)?;
        let cut = [&answer[..added.start], &answer[added.end..]].concat();
        self.in_version_1(Bytes::new()).decode(&cut.into())
    }

    /// `None` for any other kind of request.
    pub fn share_asked(&self, topic: &Watched) -> Result<Option<Asked>> {
        // The two have the same fields but no type in common.
        macro_rules! read {
            ($request:ty, $fixed:literal, $added:literal) => {{
                let older = self.request_in_version_1($fixed, $added);
                let body: $request = older.with_context(|| self.unreadable("request"))?.body()?;
                let own = body
                    .topics
                    .iter()
                    .filter(|asked| topic.is("", asked.topic_id.as_u128()));
                let partitions = own.flat_map(|asked| &asked.partitions);
                let acknowledged = partitions.clone().flat_map(|asked| {
                    asked.acknowledgement_batches.iter().flat_map(|batch| {
                        verbs(
                            asked.partition_index,
                            batch.first_offset,
                            batch.last_offset,
                            &batch.acknowledge_types,
                        )
                    })
                });
                Asked {
                    group: body.group_id.clone().unwrap_or_default().to_string(),
                    acknowledged: acknowledged.collect(),
                    partitions: partitions
                        .map(|asked| asked.partition_index as u32)
                        .collect(),
                }
            }};
        }
        Ok(match self.api {
            Some(ApiKey::ShareFetch) => Some(read!(ShareFetchRequest, 24, 2)),
            Some(ApiKey::ShareAcknowledge) => Some(read!(ShareAcknowledgeRequest, 4, 1)),
            _ => None,
        })
    }

    /// This is a ShareFetch or a ShareAcknowledge.
    pub fn share_answered(&self, answer: &Bytes, topic: &Watched) -> Result<Answered> {
        let mut answered = Answered::default();
        if self.api == Some(ApiKey::ShareFetch) {
            let body: ShareFetchResponse = self.in_version_1(Bytes::new()).decode(answer)?;
            answered.failed.push((None, body.error_code));
            answered.lock_millis = body.acquisition_lock_timeout_ms.max(0) as u64;
            let own = body
                .responses
                .iter()
                .filter(|listed| topic.is("", listed.topic_id.as_u128()));
            for partition in own.flat_map(|listed| &listed.partitions) {
                let index = partition.partition_index;
                answered
                    .failed
                    .push((Some(index as u32), partition.acknowledge_error_code));
                answered
                    .delivered
                    .extend(partition.acquired_records.iter().map(|records| {
                        (
                            span(index, records.first_offset, records.last_offset),
                            records.delivery_count as u16,
                        )
                    }));
            }
        } else {
            let body = self.acknowledge_answer(answer)?;
            answered.failed.push((None, body.error_code));
            let own = body
                .responses
                .iter()
                .filter(|listed| topic.is("", listed.topic_id.as_u128()));
            let partitions = own.flat_map(|listed| &listed.partitions);
            answered.failed.extend(
                partitions.map(|partition| {
                    (Some(partition.partition_index as u32), partition.error_code)
                }),
            );
        }
        answered.failed.retain(|&(_, error)| error != 0);
        Ok(answered)
    }

    /// As [`Request::redirect`]. These name a partition's new leader when it has moved.
    pub(super) fn redirect_share(
        &self,
        answer: Bytes,
        reroute: impl Fn(&mut kafka_protocol::protocol::StrBytes, &mut i32) -> Result<()>,
    ) -> Result<Bytes> {
        let older = self.in_version_1(Bytes::new());
        if self.api == Some(ApiKey::ShareFetch) {
            let mut body: ShareFetchResponse = older.decode(&answer)?;
            body.node_endpoints
                .iter_mut()
                .try_for_each(|node| reroute(&mut node.host, &mut node.port))?;
            return if body.node_endpoints.is_empty() {
                Ok(answer)
            } else {
                older.encode(&body)
            };
        }
        let mut body = self.acknowledge_answer(&answer)?;
        body.node_endpoints
            .iter_mut()
            .try_for_each(|node| reroute(&mut node.host, &mut node.port))?;
        let (added, cut) = (self.added_to(&answer)?, older.encode(&body)?);
        let at = older.added_to(&cut)?.start;
        let length = (cut.len() - 4 + added.len()) as u32;
        Ok([
            &length.to_be_bytes(),
            &cut[4..at],
            &answer[added],
            &cut[at..],
        ]
        .concat()
        .into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_split_by_what_becomes_of_its_records() {
        let spans = |types: &[i8]| {
            let all = verbs(0, 10, 14, types).into_iter();
            Vec::from_iter(
                all.map(|(verb, span)| (verb == Verb::Settle, span.from.unwrap(), span.to.offset)),
            )
        };
        assert_eq!(spans(&[1]), [(true, 10, 15)]);
        assert_eq!(
            spans(&[1, 3, 2, 2, 0]),
            [(true, 10, 12), (false, 12, 14), (true, 14, 15)]
        );
    }
}
