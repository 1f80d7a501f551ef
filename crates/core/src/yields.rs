//! How many effects each sample of the payload has when nothing goes wrong.
//!
//! A record that the service filters out cannot be lost, so it gets no sequence number. It only
//! takes up an offset, as an aborted record does. A **slot** is a place in a partition, counting
//! such records too. A record's id and its sample follow from its slot.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::record::RecordId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<u32>", into = "Vec<u32>")]
pub struct Yields {
    by_sample: Vec<u32>,
    /// The samples that have an effect, in order. Never empty.
    kept: Vec<u64>,
}

/// Every record has one effect.
impl Default for Yields {
    fn default() -> Self {
        Self {
            by_sample: vec![1],
            kept: vec![0],
        }
    }
}

/// Where no sample has an effect, nothing has been learnt.
impl From<Vec<u32>> for Yields {
    fn from(by_sample: Vec<u32>) -> Self {
        let kept = (0..).zip(&by_sample).filter(|(_, effects)| **effects > 0);
        let kept = Vec::from_iter(kept.map(|(sample, _)| sample));
        match kept.is_empty() || by_sample.iter().all(|&effects| effects == 1) {
            true => Self::default(),
            false => Self { by_sample, kept },
        }
    }
}

impl From<Yields> for Vec<u32> {
    fn from(yields: Yields) -> Self {
        yields.by_sample
    }
}

/// Each partition takes the samples in turn, and starts one further on than the partition before.
pub fn sample_of(slot: RecordId, samples: usize) -> usize {
    (turn(slot) % samples as u64) as usize
}

fn turn(slot: RecordId) -> u64 {
    slot.sequence + u64::from(slot.partition)
}

impl Yields {
    pub fn by_sample(&self) -> &[u32] {
        &self.by_sample
    }

    /// Of the records that are sent, those that have an effect.
    pub fn share_kept(&self) -> f64 {
        self.kept.len() as f64 / self.by_sample.len() as f64
    }

    pub fn effects_of(&self, slot: RecordId) -> u32 {
        self.by_sample[sample_of(slot, self.by_sample.len())]
    }

    /// The record in this slot, unless the service filters it out.
    pub fn record(&self, slot: RecordId) -> Option<RecordId> {
        (self.effects_of(slot) > 0).then(|| RecordId {
            sequence: self.kept_before(turn(slot)) - self.kept_before(slot.partition.into()),
            ..slot
        })
    }

    /// The inverse of [`Self::record`].
    pub fn slot(&self, id: RecordId) -> u64 {
        let (first, kept) = (u64::from(id.partition), self.kept.len() as u64);
        let nth = id.sequence + self.kept_before(first);
        nth / kept * self.by_sample.len() as u64 + self.kept[(nth % kept) as usize] - first
    }

    /// The record's slot, and those of the filtered records just before it.
    pub fn slots_up_to(&self, id: RecordId) -> RangeInclusive<u64> {
        self.slots_taken(id.partition, id.sequence)..=self.slot(id)
    }

    /// By a partition's first `records`.
    pub fn slots_taken(&self, partition: u32, records: u64) -> u64 {
        records.checked_sub(1).map_or(0, |sequence| {
            1 + self.slot(RecordId {
                partition,
                sequence,
            })
        })
    }

    fn kept_before(&self, turn: u64) -> u64 {
        let samples = self.by_sample.len() as u64;
        let in_round = self.kept.partition_point(|&kept| kept < turn % samples);
        turn / samples * self.kept.len() as u64 + in_round as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_numbered_without_those_that_are_filtered() {
        for by_sample in [vec![1], vec![0, 0, 2, 1, 0], vec![3, 0], vec![0, 0]] {
            let yields = Yields::from(by_sample);
            for partition in 0..7 {
                let at = |sequence| RecordId {
                    partition,
                    sequence,
                };
                let kept = (0..40).filter(|&slot| yields.effects_of(at(slot)) > 0);
                let mut sent = Vec::new();
                for (sequence, slot) in (0..).zip(kept) {
                    assert_eq!(yields.record(at(slot)), Some(at(sequence)));
                    assert_eq!(yields.slot(at(sequence)), slot);
                    sent.extend(yields.slots_up_to(at(sequence)));
                }
                assert!(sent.len() > 35 && sent.iter().copied().eq(0..sent.len() as u64));
            }
        }
    }
}
