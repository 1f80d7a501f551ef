//! When each record of a paced trial is due.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::burst::Burst;
use commitbench_core::chance::chance;
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, seconds};

/// The share of a paced trial in which its queue fills. Those records are not timed.
pub const LEAD_IN: f64 = 0.1;
/// Keeps a record's arrival independent of whether it is slow.
const SALT: u64 = 0x6172_7269_7661_6c73;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Arrivals {
    /// At random, as from many independent senders
    Poisson,
    /// At equal intervals, and to each partition in turn
    // Files that do not name their arrivals had these.
    #[default]
    Even,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pace {
    pub start: Nanos,
    pub per_second: u64,
    pub partitions: u32,
    pub arrivals: Arrivals,
    pub seed: u64,
    pub records: u64,
    /// With the time from `start` at which it begins.
    pub burst: Option<(Nanos, Burst)>,
}

impl Pace {
    /// The time that all the records take to arrive, on average.
    pub fn seconds(&self) -> f64 {
        seconds(self.with_burst((1e9 * self.records as f64 / self.per_second as f64) as Nanos))
    }

    /// Turns a time from the start at the usual load into the real one. A burst makes time run faster,
    /// so its records are spaced as randomly as the others.
    fn with_burst(&self, usual: Nanos) -> Nanos {
        let Some((begins, burst)) = self.burst else {
            return usual;
        };
        let inside = (usual.saturating_sub(begins) as f64).min(1e9 * burst.seconds_of_usual_load());
        usual - (inside - inside / burst.factor) as Nanos
    }

    /// Every record with its time, in order of time. Each partition is a stream of its own.
    pub fn records(self) -> impl Iterator<Item = (Nanos, RecordId)> {
        let first = |partition| {
            let id = RecordId {
                partition,
                sequence: 0,
            };
            Reverse((self.gap_before(id), id))
        };
        let mut waiting = BinaryHeap::from_iter((0..self.partitions).map(first));
        (0..self.records).map_while(move |_| {
            let Reverse((due, id)) = waiting.pop()?;
            let next = RecordId {
                sequence: id.sequence + 1,
                ..id
            };
            waiting.push(Reverse((due + self.gap_before(next), next)));
            Some((self.start + self.with_burst(due), id))
        })
    }

    /// Since the record before it in its partition.
    fn gap_before(&self, id: RecordId) -> Nanos {
        let slots = match (self.arrivals, id.sequence) {
            (Arrivals::Even, 0) => f64::from(id.partition),
            (Arrivals::Even, _) => f64::from(self.partitions),
            (Arrivals::Poisson, _) => {
                let draw = chance(self.seed ^ SALT, id.index(self.partitions));
                -(1.0 - draw).ln() * f64::from(self.partitions)
            }
        };
        (slots * 1e9 / self.per_second as f64).round() as Nanos
    }
}

/// Finds records' times, in memory that does not grow with their number. It is quick for records
/// that come nearly in order.
pub struct Schedule {
    pub pace: Pace,
    /// By partition: a number of records, and when the last of them would be due at the usual load.
    cursors: Vec<(u64, Nanos)>,
}

impl Schedule {
    pub fn new(pace: Pace) -> Self {
        let cursors = vec![(0, 0); pace.partitions as usize];
        Self { pace, cursors }
    }

    pub fn due(&mut self, id: RecordId) -> Option<Nanos> {
        let (count, due) = self.cursors.get_mut(id.partition as usize)?;
        let gap = |sequence| self.pace.gap_before(RecordId { sequence, ..id });
        for sequence in *count..=id.sequence {
            *due = due.wrapping_add(gap(sequence));
        }
        for sequence in id.sequence + 1..*count {
            *due = due.wrapping_sub(gap(sequence));
        }
        *count = id.sequence + 1;
        Some(self.pace.start.wrapping_add(self.pace.with_burst(*due)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(arrivals: Arrivals) -> Pace {
        Pace {
            start: 5,
            per_second: 1000,
            partitions: 4,
            arrivals,
            seed: 7,
            records: 40_000,
            burst: None,
        }
    }

    #[test]
    fn each_partition_gets_exponential_gaps_at_its_share_of_the_rate() {
        let own = pace(Arrivals::Poisson)
            .records()
            .filter(|(_, id)| id.partition == 2);
        let times = Vec::from_iter(own.map(|(due, _)| due as f64 / 1e6));
        let gaps = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
        let mean = gaps.iter().sum::<f64>() / gaps.len() as f64;
        let long = gaps.iter().filter(|&&gap| gap > 8.0).count() as f64 / gaps.len() as f64;
        assert!((mean - 4.0).abs() < 0.15, "{mean}");
        assert!((long - (-2.0_f64).exp()).abs() < 0.01, "{long}");
    }

    #[test]
    fn even_arrivals_go_round_the_partitions() {
        for (index, record) in (0..).zip(pace(Arrivals::Even).records()) {
            assert_eq!(record, (5 + index * 1_000_000, RecordId::nth(index, 4)));
        }
    }

    #[test]
    fn a_burst_multiplies_the_load_for_its_length() {
        let pace = Pace {
            burst: Some((2_000_000_000, Burst::USUAL)),
            ..pace(Arrivals::Even)
        };
        let mut each_second = [0; 25];
        for (due, _) in pace.records() {
            each_second[(due / 1_000_000_000) as usize] += 1;
        }
        assert_eq!(
            each_second[..9],
            [1000, 1000, 4000, 4000, 4000, 4000, 4000, 1000, 1000]
        );
        assert_eq!(pace.seconds(), 25.0);
    }

    #[test]
    fn a_records_time_is_found_in_any_order() {
        let pace = Pace {
            burst: Some((200_000_000, Burst::USUAL)),
            ..pace(Arrivals::Poisson)
        };
        let records = Vec::from_iter(pace.records().take(500));
        let mut schedule = Schedule::new(pace);
        assert!(records.is_sorted());
        for (due, id) in (0..500).map(|step| records[step * 211 % 500]) {
            assert_eq!(schedule.due(id), Some(due));
        }
    }
}
