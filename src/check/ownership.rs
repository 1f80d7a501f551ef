//! When partitions had no working owner.

use std::collections::HashMap;
use std::ops::Range;

use crate::model::time::Nanos;

/// One worker's time with one partition.
#[derive(Clone, Debug)]
pub struct Tenure {
    pub partition: u32,
    pub time: Range<Nanos>,
}

/// Every gap between two tenures of a partition, in order of its start.
pub fn gaps(mut tenures: Vec<Tenure>) -> Vec<Range<Nanos>> {
    tenures.sort_by_key(|tenure| tenure.time.start);
    let mut owned_until: HashMap<u32, Nanos> = HashMap::new();
    let mut gaps = Vec::new();
    for Tenure { partition, time } in tenures {
        let until = owned_until.entry(partition).or_insert(time.start);
        if *until < time.start {
            gaps.push(*until..time.start);
        }
        *until = time.end.max(*until);
    }
    gaps.sort_by_key(|gap| gap.start);
    gaps
}

/// Joins the gaps that overlap.
pub fn periods(gaps: &[Range<Nanos>]) -> Vec<Range<Nanos>> {
    let mut periods: Vec<Range<Nanos>> = Vec::new();
    for gap in gaps {
        match periods.last_mut() {
            Some(period) if gap.start <= period.end => period.end = period.end.max(gap.end),
            _ => periods.push(gap.clone()),
        }
    }
    periods
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_is_idle_only_between_owners() {
        let tenures = [
            (0, 0..10),
            (0, 15..40),
            (0, 20..30),
            (0, 45..50),
            (1, 5..12),
            (1, 18..50),
        ];
        let gaps = gaps(
            tenures
                .map(|(partition, time)| Tenure { partition, time })
                .to_vec(),
        );
        assert_eq!(gaps, [10..15, 12..18, 40..45]);
        assert_eq!(periods(&gaps), [10..18, 40..45]);
    }
}
