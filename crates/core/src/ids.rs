//! The ids that records carry to a service, and how they are found again in its effects.

use std::hash::{BuildHasher, RandomState};
use std::sync::{LazyLock, Mutex};

use serde::{Deserialize, Serialize};

use crate::os::locked;
use crate::record::RecordId;

/// Few other numbers have this many digits, and JavaScript still holds it exactly.
const DIGITS: usize = 15;
const LEAST: u64 = 10_u64.pow(DIGITS as u32 - 1);
/// Short ids fit a Java `int`. They have 10 digits, and lie below today's time in seconds.
const SHORT: std::ops::Range<u64> = 1_000_000_000..1_500_000_000;
const SHORT_DIGITS: usize = 10;
/// In place of a sequence number, marks a record whose transaction will be aborted.
pub const ABORTED: u64 = 999_999_999_999;
/// The record that cannot be parsed. It has no sequence number either.
pub const MALFORMED: RecordId = RecordId {
    partition: 0,
    sequence: ABORTED - 1,
};
/// These two have the ids just below a trial's first.
const UNNUMBERED: u64 = 2;

/// Numbers a topic's records from `first`, going round `partitions`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ids {
    first: u64,
    partitions: u32,
    count: u64,
}

impl Ids {
    /// For at most `each` records in a partition. Trials with different `salt` share no id, so
    /// they can write to one table or topic.
    pub fn new(salt: u64, partitions: u32, each: u64) -> Self {
        Self {
            first: LEAST + UNNUMBERED + salt % (8 * LEAST),
            partitions,
            count: each * u64::from(partitions),
        }
    }

    /// As [`Self::new`], for `{{id32}}`. These are too few to draw at random, so a run's trials take them in turn.
    pub fn short(partitions: u32, each: u64) -> Self {
        static NEXT: LazyLock<Mutex<u64>> = LazyLock::new(|| {
            Mutex::new(SHORT.start + RandomState::new().hash_one(0) % (SHORT.end - SHORT.start))
        });
        let (count, mut next) = (each * u64::from(partitions), locked(&NEXT));
        let start = if *next + count < SHORT.end {
            *next
        } else {
            SHORT.start
        };
        *next = start + UNNUMBERED + count;
        Self {
            first: start + UNNUMBERED,
            partitions,
            count,
        }
    }

    pub fn is_short(self) -> bool {
        SHORT.contains(&self.first)
    }

    pub fn number(self, id: RecordId) -> u64 {
        match id.sequence < MALFORMED.sequence {
            true => self.first + id.index(self.partitions),
            false => self.first - 1 - (ABORTED - id.sequence),
        }
    }

    fn record(self, number: u64) -> Option<RecordId> {
        match number.checked_sub(self.first) {
            Some(index) => (index < self.count).then(|| RecordId::nth(index, self.partitions)),
            None => (self.first - number <= UNNUMBERED).then(|| RecordId {
                partition: 0,
                sequence: ABORTED + 1 - (self.first - number),
            }),
        }
    }

    /// The records that one effect names anywhere in its `parts`, each once.
    pub fn find<'a>(self, parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<RecordId> {
        let mut found = Vec::new();
        for part in parts {
            if self.is_short() {
                // Ten digits of a much longer number, such as a time in milliseconds, would match by chance.
                let numbers = part.split(|byte| !byte.is_ascii_digit());
                let windows = (numbers.filter(|digits| digits.len() <= SHORT_DIGITS + 2))
                    .flat_map(|digits| digits.windows(SHORT_DIGITS));
                let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse().ok();
                found.extend(windows.filter_map(|digits| self.record(number(digits)?)));
                continue;
            }
            // The last digits read. A hyphen is passed over, as it splits the id in a UUID.
            let mut number = 0;
            for &byte in part.iter().filter(|&&byte| byte != b'-') {
                number = match byte {
                    b'0'..=b'9' => number % LEAST * 10 + u64::from(byte - b'0'),
                    _ => 0,
                };
                found.extend(self.record(number));
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

/// An id in the shape of a version 4 UUID.
pub fn as_uuid(number: u64) -> String {
    let tail = 10_u64.pow(12);
    format!(
        "cbcbcbcb-cbcb-4bcb-a{:03}-{:012}",
        number / tail,
        number % tail
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_id_fits_an_int_and_is_not_taken_from_a_longer_number() {
        let (ids, other) = (Ids::short(3, 100), Ids::short(3, 100));
        let id = RecordId::nth(299, 3);
        let n = ids.number(id);
        assert!(i32::try_from(n).is_ok() && as_uuid(n).len() == 36);
        for text in [
            format!("2027-01-02-{n}"),
            format!("{{\"id\":{n}}}"),
            as_uuid(n),
        ] {
            assert_eq!(ids.find([text.as_bytes()]), [id], "{text}");
            assert_eq!(other.find([text.as_bytes()]), []);
        }
        assert_eq!(ids.find([format!("at {n}123").as_bytes()]), []);
    }

    #[test]
    fn an_id_is_found_in_any_surroundings_and_only_by_its_own_trial() {
        let (ids, other) = (Ids::new(0x5eed_5eed_5eed, 3, 100), Ids::new(7, 3, 100));
        let id = RecordId {
            partition: 2,
            sequence: 99,
        };
        let n = ids.number(id);
        for text in [
            format!("{n}"),
            format!("2026-01-02 order-7{n}7 took 3ms"),
            format!("2:{n} {{\"id\":{n}}}"),
            as_uuid(n),
        ] {
            assert_eq!(ids.find([text.as_bytes()]), [id], "{text}");
            assert_eq!(other.find([text.as_bytes()]), []);
        }
        assert_eq!(ids.find([format!("{} {}", n + 1, n / 10).as_bytes()]), []);
        assert_eq!(ids.find([format!("[{n}, {}]", n - 1).as_bytes()]).len(), 2);
    }
}
