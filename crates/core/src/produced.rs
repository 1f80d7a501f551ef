//! What the broker confirmed: which records each partition holds, and at which offsets.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::record::{Position, Positions, RecordId, Settled};
use crate::yields::Yields;

/// What a ledger entry can hold.
pub const LARGEST_OFFSET: i64 = (1 << 40) - 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProducedRecords {
    pub partitions: Vec<OffsetMap>,
}

impl ProducedRecords {
    pub fn empty(partitions: u32) -> Self {
        Self {
            partitions: vec![OffsetMap::default(); partitions as usize],
        }
    }

    /// None yet, in a topic whose partitions already reach `start`.
    pub fn after(start: &Positions) -> Self {
        let empty = |at: Position| OffsetMap {
            start: at.offset,
            ..OffsetMap::default()
        };
        Self {
            partitions: start.iter().map(empty).collect(),
        }
    }

    /// What the topic holds once these records have been sent.
    pub fn with(mut self, records: impl Iterator<Item = RecordId>, yields: &Yields) -> Self {
        for id in records {
            let offsets = &mut self.partitions[id.partition as usize];
            offsets.push(offsets.start + yields.slot(id) as i64);
        }
        self
    }

    /// How many of its partition's records a consumer at `position` has passed.
    pub fn records_before(&self, position: Position) -> u64 {
        let offsets = self.partitions.get(position.partition as usize);
        offsets.map_or(0, |offsets| offsets.records_before(position.offset))
    }

    pub fn offset_of(&self, id: RecordId) -> i64 {
        self.partitions[id.partition as usize].offset_of(id.sequence)
    }

    /// The sequence numbers of the records in the range.
    pub fn records_in(&self, settled: Settled) -> Range<u64> {
        let offsets = self.partitions.get(settled.to.partition as usize);
        offsets.map_or(0..0, |offsets| offsets.records_in(settled))
    }

    pub fn is_at_end(&self, position: Position) -> bool {
        let offsets = self.partitions.get(position.partition as usize);
        offsets.is_some_and(|offsets| position.offset >= offsets.end_offset())
    }

    pub fn records(&self) -> u64 {
        self.partitions.iter().map(OffsetMap::records).sum()
    }
}

/// Maps one partition's sequence numbers to offsets. Offsets may have gaps, so the map is
/// kept as stretches within which both advance together.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OffsetMap {
    /// The first sequence number and offset of each stretch.
    stretches: Vec<(u64, i64)>,
    records: u64,
    /// Where the partition ended before these records were written.
    #[serde(default)]
    pub start: i64,
}

impl OffsetMap {
    /// Notes the offset of the partition's next record.
    pub fn push(&mut self, offset: i64) {
        if self.records == 0 || offset != self.end_offset() {
            self.stretches.push((self.records, offset));
        }
        self.records += 1;
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    /// Whether `push` could have made this map.
    pub fn is_in_order(&self) -> bool {
        let (mut sequence, mut offset) = (0, 0);
        let ends = self.stretches.iter().skip(1).map(|stretch| stretch.0);
        for (&(first, start), end) in self.stretches.iter().zip(ends.chain([self.records])) {
            if first != sequence || end <= first || start < offset {
                return false;
            }
            (sequence, offset) = (end, start.saturating_add_unsigned(end - first));
        }
        sequence == self.records
            && offset <= LARGEST_OFFSET
            && (0..=LARGEST_OFFSET).contains(&self.start)
    }

    pub fn offset_of(&self, sequence: u64) -> i64 {
        let after = self.stretches.partition_point(|s| s.0 <= sequence);
        let (first, offset) = after
            .checked_sub(1)
            .map_or((0, self.start), |i| self.stretches[i]);
        offset + (sequence - first) as i64
    }

    /// One past the offset of the last record.
    pub fn end_offset(&self) -> i64 {
        self.offset_of(self.records)
    }

    pub fn records_in(&self, Settled { from, to }: Settled) -> Range<u64> {
        let end = self.records_before(to.offset);
        from.map_or(0, |from| self.records_before(from).min(end))..end
    }

    /// How many records a consumer at `offset` has passed.
    pub fn records_before(&self, offset: i64) -> u64 {
        let after = self.stretches.partition_point(|s| s.1 < offset);
        let Some((first, start)) = after.checked_sub(1).map(|i| self.stretches[i]) else {
            return 0;
        };
        let end = self.stretches.get(after).map_or(self.records, |s| s.0);
        end.min(first + (offset - start) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_in_offsets_hold_no_records() {
        let offsets = [2, 3, 4, 9, 10];
        let mut map = OffsetMap::default();
        offsets.iter().for_each(|&offset| map.push(offset));
        assert_eq!([0, 1, 2, 3, 4].map(|s| map.offset_of(s)), offsets);
        assert_eq!(map.end_offset(), 11);
        for at in 0..14 {
            let before = offsets.iter().filter(|&&offset| offset < at).count();
            assert_eq!(map.records_before(at), before as u64, "at {at}");
        }
    }
}
