//! Adds a trial's own number to every offset of its input, for a program that calls its input the same in every trial.
//!
//! A program may skip a record whose topic, partition and offset it has met before, as an inbox table does.
//! It would otherwise take one trial's records for another's, and seem to lose them.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use bytes::{Buf, Bytes};
use kafka_protocol::messages::*;

use super::frames::{Request, Watched};

/// No partition of a trial holds more records. The last seven digits of an offset stay as they are.
const SPAN: i64 = 10_000_000;
/// A program may go back a little further than its topic begins.
const SLACK: i64 = SPAN / 10;
/// In spans. Offsets then have 14 digits, which no record's id has.
const SHIFTS: std::ops::Range<i64> = 1_000_001..10_000_000;
/// A record batch begins with its first offset, and the length of what follows these two. Its checksum covers neither.
const BATCH_START: usize = 12;

pub struct Shift {
    by: i64,
    saw_another_trials_offset: AtomicBool,
}

impl Shift {
    pub fn random() -> Self {
        let spans = RandomState::new().hash_one(0) % (SHIFTS.end - SHIFTS.start) as u64;
        Self {
            by: (SHIFTS.start + spans as i64) * SPAN,
            saw_another_trials_offset: false.into(),
        }
    }

    /// Whether the program has used an offset of another trial's.
    pub fn saw_another_trials_offset(&self) -> bool {
        self.saw_another_trials_offset.load(Relaxed)
    }

    /// A negative offset stands for none.
    fn add(&self, offset: &mut i64) {
        if *offset >= 0 {
            *offset = offset.saturating_add(self.by);
        }
    }

    /// A program that has no offset yet may ask for 0.
    fn subtract(&self, offset: &mut i64) {
        if *offset >= SHIFTS.start * SPAN && !(self.by - SLACK..self.by + SPAN).contains(offset) {
            self.saw_another_trials_offset.store(true, Relaxed);
        }
        if *offset >= 0 {
            *offset = (*offset - self.by).max(0);
        }
    }

    /// The last batch may be cut short.
    fn add_to_batches(&self, records: &mut Bytes) {
        let (mut all, mut at) = (records.to_vec(), 0);
        while let Some(mut start) = all.get(at..at + BATCH_START) {
            let (mut offset, length) = (start.get_i64(), start.get_u32());
            self.add(&mut offset);
            all[at..at + 8].copy_from_slice(&offset.to_be_bytes());
            at += BATCH_START + length as usize;
        }
        *records = all.into();
    }

    /// For a request in the cluster's names.
    pub(super) fn request(&self, request: Request, input: &Watched) -> Result<Request> {
        // The two kinds of commit have the same fields but no type in common.
        macro_rules! commit {
            ($type:ty) => {{
                let mut body: $type = request.body()?;
                let own = body
                    .topics
                    .iter_mut()
                    .filter(|topic| input.is(&topic.name, 0));
                (own.flat_map(|topic| &mut topic.partitions))
                    .for_each(|one| self.subtract(&mut one.committed_offset));
                request.with_body(&body)?
            }};
        }
        let frame = match request.api.filter(|_| !request.is_bare_token()) {
            Some(ApiKey::OffsetCommit) => commit!(OffsetCommitRequest),
            Some(ApiKey::TxnOffsetCommit) => commit!(TxnOffsetCommitRequest),
            Some(ApiKey::Fetch) => {
                let mut body: FetchRequest = request.body()?;
                let own = body
                    .topics
                    .iter_mut()
                    .filter(|one| input.is_known_as(&one.topic, one.topic_id.as_u128()));
                (own.flat_map(|topic| &mut topic.partitions))
                    .for_each(|one| self.subtract(&mut one.fetch_offset));
                request.with_body(&body)?
            }
            _ => return Ok(request),
        };
        Ok(Request { frame, ..request })
    }

    /// For an answer in the cluster's names.
    pub(super) fn answer(
        &self,
        request: &Request,
        answer: Bytes,
        input: &Watched,
    ) -> Result<Bytes> {
        macro_rules! add {
            ($topics:expr, $name:ident, $offset:ident) => {
                for topic in $topics.iter_mut().filter(|topic| input.is(&topic.$name, 0)) {
                    (topic.partitions.iter_mut()).for_each(|one| self.add(&mut one.$offset));
                }
            };
        }
        match request.api.filter(|_| !request.is_bare_token()) {
            Some(ApiKey::ListOffsets) => {
                let mut body: ListOffsetsResponse = request.decode(&answer)?;
                add!(body.topics, name, offset);
                request.encode(&body)
            }
            Some(ApiKey::OffsetForLeaderEpoch) => {
                let mut body: OffsetForLeaderEpochResponse = request.decode(&answer)?;
                add!(body.topics, topic, end_offset);
                request.encode(&body)
            }
            Some(ApiKey::OffsetFetch) => {
                let mut body: OffsetFetchResponse = request.decode(&answer)?;
                add!(body.topics, name, committed_offset);
                for group in &mut body.groups {
                    add!(group.topics, name, committed_offset);
                }
                request.encode(&body)
            }
            Some(ApiKey::Fetch) => {
                let mut body: FetchResponse = request.decode(&answer)?;
                let own = body
                    .responses
                    .iter_mut()
                    .filter(|one| input.is_known_as(&one.topic, one.topic_id.as_u128()));
                for one in own.flat_map(|topic| &mut topic.partitions) {
                    let aborted = one.aborted_transactions.iter_mut().flatten();
                    let bounds = [
                        &mut one.high_watermark,
                        &mut one.last_stable_offset,
                        &mut one.log_start_offset,
                    ];
                    (aborted
                        .map(|transaction| &mut transaction.first_offset)
                        .chain(bounds))
                    .for_each(|offset| self.add(offset));
                    one.records
                        .iter_mut()
                        .for_each(|records| self.add_to_batches(records));
                }
                request.encode(&body)
            }
            _ => Ok(answer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_come_back_as_they_were_and_another_trials_are_noticed() {
        let shift = Shift::random();
        let batch = |offset: i64| [&offset.to_be_bytes()[..], &[0, 0, 0, 2, 7, 7]].concat();
        let mut records = Bytes::from([batch(0), batch(5), vec![0; 3]].concat());
        shift.add_to_batches(&mut records);
        assert_eq!(
            records,
            [batch(shift.by), batch(shift.by + 5), vec![0; 3]].concat()
        );

        let mut asked = [shift.by + 5, shift.by - 1, 0, -1];
        asked.iter_mut().for_each(|offset| shift.subtract(offset));
        assert_eq!(
            (asked, shift.saw_another_trials_offset()),
            ([5, 0, 0, -1], false)
        );
        shift.subtract(&mut (shift.by + SPAN + 5));
        assert!(shift.saw_another_trials_offset());
    }
}
