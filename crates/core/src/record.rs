//! How records are identified, and where a consumer stands among them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::time::Nanos;

/// A record's identity. It travels in the key as `partition:sequence`, so that the checker
/// never depends on offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RecordId {
    pub partition: u32,
    /// Counts the records sent to that partition, from 0.
    pub sequence: u64,
}

impl RecordId {
    #[inline]
    pub fn from_key(key: &[u8]) -> Option<Self> {
        let colon = key.iter().position(|&byte| byte == b':')?;
        Some(Self {
            partition: u16::try_from(number(&key[..colon])?).ok()?.into(),
            sequence: number(&key[colon + 1..])?,
        })
    }

    /// The record that the producer sends `index`-th, going round the partitions.
    pub fn nth(index: u64, partitions: u32) -> Self {
        Self {
            partition: (index % u64::from(partitions)) as u32,
            sequence: index / u64::from(partitions),
        }
    }

    /// The inverse of [`Self::nth`].
    pub fn index(self, partitions: u32) -> u64 {
        self.sequence * u64::from(partitions) + u64::from(self.partition)
    }
}

/// At most 12 digits, which is what a ledger entry holds.
#[inline]
fn number(digits: &[u8]) -> Option<u64> {
    if !(1..=12).contains(&digits.len()) {
        return None;
    }
    digits.iter().try_fold(0, |number, &digit| {
        digit
            .is_ascii_digit()
            .then(|| number * 10 + u64::from(digit - b'0'))
    })
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.partition, self.sequence)
    }
}

/// A record as a consumer meets it.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub id: RecordId,
    pub offset: i64,
}

impl Record {
    /// What to commit once this record is done: the offset of the next one.
    pub fn next(self) -> Position {
        Position {
            partition: self.id.partition,
            offset: self.offset + 1,
        }
    }
}

/// The next offset to read in a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub partition: u32,
    pub offset: i64,
}

/// Offsets that the broker will not deliver again. A commit settles all that lie below it, and
/// takes the place of the commit before. An acknowledgement settles its own, and adds to the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settled {
    /// `None` for a commit.
    pub from: Option<i64>,
    pub to: Position,
}

impl Settled {
    pub fn covers(self, at: Position) -> bool {
        at.partition == self.to.partition
            && (self.from.unwrap_or(0)..self.to.offset).contains(&at.offset)
    }
}

impl From<Position> for Settled {
    fn from(to: Position) -> Self {
        Self { from: None, to }
    }
}

/// At most one position for each partition, indexed by partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions(Vec<Option<i64>>);

impl Positions {
    #[inline]
    pub fn set(&mut self, position: Position) {
        let index = position.partition as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, None);
        }
        self.0[index] = Some(position.offset);
    }

    /// As `set`, but never backwards.
    pub fn raise(&mut self, position: Position) {
        if self.get(position.partition) < Some(position.offset) {
            self.set(position);
        }
    }

    pub fn get(&self, partition: u32) -> Option<i64> {
        *self.0.get(partition as usize)?
    }

    pub fn forget(&mut self, partition: u32) {
        if let Some(slot) = self.0.get_mut(partition as usize) {
            *slot = None;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Position> + '_ {
        (0..)
            .zip(&self.0)
            .filter_map(|(partition, offset)| offset.map(|offset| Position { partition, offset }))
    }
}

impl FromIterator<Position> for Positions {
    fn from_iter<I: IntoIterator<Item = Position>>(positions: I) -> Self {
        let mut all = Self::default();
        positions.into_iter().for_each(|position| all.set(position));
        all
    }
}

/// A group's committed offsets and the log's ends, as the broker gave them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    /// When the request was made, so the answer is at least this fresh.
    pub asked_at: Nanos,
    pub committed: Positions,
    pub log_end: Positions,
}

impl Sample {
    /// A partition without a commit counts from its start.
    pub fn lag(&self) -> Option<u64> {
        let behind = |end: Position| {
            (end.offset - self.committed.get(end.partition).unwrap_or(0)).max(0) as u64
        };
        self.log_end.iter().map(behind).reduce(|a, b| a + b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_its_record() {
        let id = RecordId::nth(1234, 3);
        assert_eq!(id.to_string(), "1:411");
        assert_eq!(RecordId::from_key(b"1:411"), Some(id));
        assert_eq!(id.index(3), 1234);
    }

    #[test]
    fn other_keys_name_nothing() {
        for key in [
            "",
            ":",
            "1:",
            ":1",
            "1:2:3",
            "-1:2",
            "70000:1",
            "1:1234567890123",
        ] {
            assert_eq!(RecordId::from_key(key.as_bytes()), None, "{key}");
        }
    }
}
