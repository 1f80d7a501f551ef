//! A set of sequence numbers, kept as ranges. Records come almost in order, so there are few.

use std::ops::Range;

#[derive(Clone, Default)]
pub struct Ranges(Vec<Range<u64>>);

impl Ranges {
    /// Says whether the number is new.
    #[inline]
    pub fn insert(&mut self, number: u64) -> bool {
        let index = self.0.partition_point(|range| range.end < number);
        match self.0.get_mut(index) {
            Some(range) if range.contains(&number) => return false,
            Some(range) if range.start == number + 1 => range.start = number,
            Some(range) if range.end == number => {
                range.end += 1;
                if self
                    .0
                    .get(index + 1)
                    .is_some_and(|next| next.start == number + 1)
                {
                    self.0[index].end = self.0.remove(index + 1).end;
                }
            }
            _ => self.0.insert(index, number..number + 1),
        }
        true
    }

    pub fn insert_all(&mut self, new: Range<u64>) {
        if !new.is_empty() {
            let first = self.0.partition_point(|range| range.end < new.start);
            let end = self.0.partition_point(|range| range.start <= new.end);
            let joined = self.0[first..end].iter().fold(new, |all, range| {
                all.start.min(range.start)..all.end.max(range.end)
            });
            self.0.splice(first..end, [joined]);
        }
    }

    pub fn contains(&self, number: u64) -> bool {
        self.within(number..number + 1).next().is_some()
    }

    /// Adds the records that were settled. If they `replace` the others, those that are no longer
    /// settled are taken out. Gives what was added and what was taken out.
    pub fn settle(&mut self, records: Range<u64>, replace: bool) -> [Vec<Range<u64>>; 2] {
        let added = self.gaps(records.clone()).collect();
        let dropped = Vec::from_iter(self.within(records.end..u64::MAX).filter(|_| replace));
        if replace {
            self.0.clear();
        }
        self.insert_all(records);
        [added, dropped]
    }

    pub fn within(&self, bounds: Range<u64>) -> impl Iterator<Item = Range<u64>> + '_ {
        let first = self.0.partition_point(|range| range.end <= bounds.start);
        let clipped = self.0[first..]
            .iter()
            .map(move |range| range.start.max(bounds.start)..range.end.min(bounds.end));
        clipped.take_while(|range| !range.is_empty())
    }

    pub fn gaps(&self, bounds: Range<u64>) -> impl Iterator<Item = Range<u64>> + '_ {
        let (mut from, end) = (bounds.start, bounds.end);
        let held = self.within(bounds).chain(std::iter::once(end..end));
        let gaps = held.map(move |range| std::mem::replace(&mut from, range.end)..range.start);
        gaps.filter(|gap| !gap.is_empty())
    }
}

pub fn total(ranges: impl Iterator<Item = Range<u64>>) -> u64 {
    ranges.map(|range| range.end - range.start).sum()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_a_plain_set(numbers in prop::collection::vec(0..30u64, 0..40), added in (0..32u64, 0..32u64), from in 0..32u64, to in 0..32u64) {
            let (mut ranges, mut set) = (Ranges::default(), BTreeSet::new());
            for number in numbers {
                prop_assert_eq!(ranges.insert(number), set.insert(number));
            }
            ranges.insert_all(added.0..added.1);
            set.extend(added.0..added.1);
            prop_assert!(ranges.within(from..to).flatten().eq((from..to).filter(|n| set.contains(n))));
            prop_assert!(ranges.gaps(from..to).flatten().eq((from..to).filter(|n| !set.contains(n))));
        }
    }
}
