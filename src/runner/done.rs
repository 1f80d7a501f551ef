//! Which records are done. The proxy's thread checks each commit against this, so it is kept
//! apart from the group's state.

use std::ops::Range;

use commitbench_core::event::Event;
use commitbench_core::produced::{OffsetMap, ProducedRecords};
use commitbench_core::ranges::{Ranges, total};
use commitbench_core::record::{Position, Settled};

#[derive(Default)]
struct Partition {
    offsets: OffsetMap,
    done: Ranges,
    /// The record that was finished last.
    latest: u64,
    /// Where the latest consumer began to read. Its commits are not blamed for earlier records.
    floor: u64,
}

#[derive(Default)]
pub struct Done {
    partitions: Vec<Partition>,
    /// Whether any record was finished after a later one.
    pub finishes_out_of_order: bool,
}

impl Done {
    pub fn new(produced: &ProducedRecords) -> Self {
        let partitions = produced.partitions.iter().map(|offsets| Partition {
            offsets: offsets.clone(),
            ..Partition::default()
        });
        Self {
            partitions: partitions.collect(),
            finishes_out_of_order: false,
        }
    }

    /// Notes a record that has been added to the topic.
    pub fn expect(&mut self, at: Position) {
        self.partitions[at.partition as usize]
            .offsets
            .push(at.offset);
    }

    /// Noting an event twice does no harm.
    pub fn note(&mut self, event: Event) {
        match event {
            Event::Handled(id)
                if let Some(partition) = self.partitions.get_mut(id.partition as usize)
                    && partition.done.insert(id.sequence) =>
            {
                self.finishes_out_of_order |= id.sequence < partition.latest;
                partition.latest = id.sequence;
            }
            Event::WireStart(at)
                if let Some(partition) = self.partitions.get_mut(at.partition as usize) =>
            {
                partition.floor = partition
                    .floor
                    .max(partition.offsets.records_before(at.offset));
            }
            _ => {}
        }
    }

    /// Whether a commit or an acknowledgement of these offsets covers a record that is not done.
    pub fn is_overtaken_by(&self, offsets: &[Settled]) -> bool {
        offsets.iter().any(|&settled| {
            let partition = self.partitions.get(settled.to.partition as usize);
            partition.is_some_and(|partition| {
                partition.lacks_one_of(partition.offsets.records_in(settled))
            })
        })
    }

    /// Whether the record that a partition finished last has overtaken one that is not done. A pool
    /// may commit its latest record or its highest, and only this gap is passed by both.
    pub fn has_a_gap(&self) -> bool {
        self.partitions
            .iter()
            .any(|partition| partition.lacks_one_of(0..partition.latest))
    }

    /// How many of each partition's first `records` are not done.
    pub fn missing(&self, records: &[u64]) -> u64 {
        let partitions = self.partitions.iter().zip(records);
        partitions
            .map(|(partition, &records)| total(partition.done.gaps(0..records)))
            .sum()
    }
}

impl Partition {
    fn lacks_one_of(&self, records: Range<u64>) -> bool {
        self.done
            .gaps(self.floor.max(records.start)..records.end)
            .next()
            .is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use commitbench_core::record::RecordId;

    #[test]
    fn a_commit_is_checked_from_where_its_worker_began() {
        let at = |offset| Position {
            partition: 0,
            offset,
        };
        let mut done = Done::new(&ProducedRecords::after(&[at(100)].into_iter().collect()));
        (100..106).for_each(|offset| done.expect(at(offset)));
        for sequence in [0, 1, 3] {
            done.note(Event::Handled(RecordId {
                partition: 0,
                sequence,
            }));
        }
        let overtakes = |done: &Done| {
            [102, 103, 104, 105].map(|offset| done.is_overtaken_by(&[at(offset).into()]))
        };
        assert_eq!(
            (overtakes(&done), done.has_a_gap()),
            ([false, true, true, true], true)
        );
        done.note(Event::WireStart(at(103)));
        assert_eq!(
            (overtakes(&done), done.has_a_gap()),
            ([false, false, false, true], false)
        );
        assert_eq!(done.missing(&[6]), 3);
    }

    #[test]
    fn a_gap_counts_only_behind_the_record_that_was_finished_last() {
        let start = Position {
            partition: 0,
            offset: 0,
        };
        let mut done = Done::new(&ProducedRecords::after(&[start].into_iter().collect()));
        let mut finish = |sequence| {
            done.note(Event::Handled(RecordId {
                partition: 0,
                sequence,
            }));
            (done.finishes_out_of_order, done.has_a_gap())
        };
        assert_eq!(finish(0), (false, false));
        assert_eq!(finish(4), (false, true));
        assert_eq!(finish(1), (true, false));
        assert_eq!(finish(4), (true, false), "noted twice");
        assert_eq!(finish(3), (true, true));
    }
}
