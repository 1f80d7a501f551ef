//! An event as one word: 8 bits of kind, a 16-bit field and a 40-bit field. Zero is no event.
//! scripts/java/Ledger.java writes the same.

use crate::event::Event;
use crate::record::{Position, RecordId};

const WIDE: u64 = (1 << 40) - 1;

#[inline(always)]
pub fn encode(event: Event) -> u64 {
    let (kind, narrow, wide): (u64, u32, u64) = match event {
        Event::Handled(id) => (1, id.partition, id.sequence),
        Event::FirstRecord => (2, 0, 0),
        Event::CommitRequested { commit } => (3, 0, commit),
        Event::CommitAnswered { commit, error } => (4, u32::from(error as u16), commit),
        Event::Committed(position) => (5, position.partition, position.offset as u64),
        Event::Blocked { nanos } => (6, 0, nanos),
        Event::Assigned { partition } => (7, partition, 0),
        Event::Revoked { partition, lost } => (8, partition, lost.into()),
        Event::AtEnd { partition } => (9, partition, 0),
        Event::AtFault => (10, 0, 0),
        Event::Stopping => (11, 0, 0),
        Event::Closing => (12, 0, 0),
        Event::Closed => (13, 0, 0),
        Event::Sought(position) => (14, position.partition, position.offset as u64),
        Event::Poisoned => (15, 0, 0),
        Event::Ready { cpu } => (16, 0, cpu),
        Event::Flushed { records } => (17, 0, records),
        Event::WireCommit { commit } => (18, 0, commit),
        Event::WireOffset(position) => (19, position.partition, position.offset as u64),
        Event::WireRejection { commit } => (20, 0, commit),
        Event::WireAnswer { commit, error } => (21, u32::from(error as u16), commit),
        Event::WireJoin { session_ms } => (22, 0, session_ms),
        Event::WireAssigned { partition } => (23, partition, 0),
        Event::WireWithheld { commit } => (24, 0, commit),
        Event::WireInTransaction { producer } => (25, producer, 0),
        Event::WireTransactionEnd {
            producer,
            committed,
        } => (26, producer, committed.into()),
        Event::WireStart(position) => (27, position.partition, position.offset as u64),
        Event::WireFault { fault } => (28, fault, 0),
        Event::Stalled => (29, 0, 0),
        Event::Released => (30, 0, 0),
        Event::Overran => (33, 0, 0),
        Event::WireFrom(position) => (38, position.partition, position.offset as u64),
        Event::WireDelivery { records, count } => (39, count.into(), records),
        Event::Began(id) => (40, id.partition, id.sequence),
    };
    kind << 56 | u64::from(narrow as u16) << 40 | wide.min(WIDE)
}

#[inline]
pub fn decode(word: u64) -> Option<Event> {
    let (narrow, wide) = ((word >> 40) as u16, word & WIDE);
    let (partition, error) = (u32::from(narrow), narrow as i16);
    let position = Position {
        partition,
        offset: wide as i64,
    };
    let id = RecordId {
        partition,
        sequence: wide,
    };
    Some(match word >> 56 {
        1 => Event::Handled(id),
        2 => Event::FirstRecord,
        3 => Event::CommitRequested { commit: wide },
        4 => Event::CommitAnswered {
            commit: wide,
            error,
        },
        5 => Event::Committed(position),
        6 => Event::Blocked { nanos: wide },
        7 => Event::Assigned { partition },
        8 => Event::Revoked {
            partition,
            lost: wide != 0,
        },
        9 => Event::AtEnd { partition },
        10 => Event::AtFault,
        11 => Event::Stopping,
        12 => Event::Closing,
        13 => Event::Closed,
        14 => Event::Sought(position),
        15 => Event::Poisoned,
        16 => Event::Ready { cpu: wide },
        17 => Event::Flushed { records: wide },
        18 => Event::WireCommit { commit: wide },
        19 => Event::WireOffset(position),
        20 => Event::WireRejection { commit: wide },
        21 => Event::WireAnswer {
            commit: wide,
            error,
        },
        22 => Event::WireJoin { session_ms: wide },
        23 => Event::WireAssigned { partition },
        24 => Event::WireWithheld { commit: wide },
        25 => Event::WireInTransaction {
            producer: partition,
        },
        26 => Event::WireTransactionEnd {
            producer: partition,
            committed: wide != 0,
        },
        27 => Event::WireStart(position),
        28 => Event::WireFault { fault: partition },
        29 => Event::Stalled,
        30 => Event::Released,
        33 => Event::Overran,
        38 => Event::WireFrom(position),
        39 => Event::WireDelivery {
            records: wide,
            count: narrow,
        },
        40 => Event::Began(id),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_survives_encoding() {
        let kinds = (0..=255u64).filter_map(|kind| decode(kind << 56 | 0xff47 << 40 | WIDE));
        let kinds: Vec<Event> = kinds.collect();
        assert!(kinds.contains(&Event::CommitAnswered {
            commit: WIDE,
            error: -185
        }));
        for event in kinds {
            assert_eq!(decode(encode(event)), Some(event));
        }
        assert_eq!(decode(0), None);
    }
}
