//! When partitions had no working owner.

use std::collections::HashMap;
use std::ops::Range;

use crate::history::WorkerHistory;
use commitbench_core::event::{Entry, Event};
use commitbench_core::time::Nanos;

/// One worker's time with one partition.
#[derive(Clone, Debug)]
pub struct Ownership {
    pub partition: u32,
    pub time: Range<Nanos>,
}

/// When the worker was a working owner of each partition.
pub fn tenures(worker: &WorkerHistory) -> Vec<Ownership> {
    let (mut since, mut tenures) = (HashMap::new(), Vec::new());
    let mut end = |partition: u32, start: Nanos, end: Nanos| {
        let frozen = worker.frozen_at.iter().copied().find(|&at| at > start);
        let time = start..end.min(frozen.unwrap_or(end));
        tenures.push(Ownership { partition, time });
    };
    for Entry { at, event } in worker.entries.iter() {
        match event {
            Event::Assigned { partition } => _ = since.insert(partition, at),
            Event::Revoked { partition, .. } => {
                _ = since
                    .remove(&partition)
                    .map(|start| end(partition, start, at))
            }
            _ => {}
        }
    }
    for (partition, start) in since {
        end(partition, start, worker.dismissed_at.unwrap_or(Nanos::MAX));
    }
    tenures
}

/// Every gap between two tenures of a partition, in order of its start.
pub fn gaps(mut tenures: Vec<Ownership>) -> Vec<Range<Nanos>> {
    tenures.sort_by_key(|tenure| tenure.time.start);
    let mut owned_until: HashMap<u32, Nanos> = HashMap::new();
    let mut gaps = Vec::new();
    for Ownership { partition, time } in tenures {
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
                .map(|(partition, time)| Ownership { partition, time })
                .to_vec(),
        );
        assert_eq!(gaps, [10..15, 12..18, 40..45]);
        assert_eq!(periods(&gaps), [10..18, 40..45]);
    }
}
