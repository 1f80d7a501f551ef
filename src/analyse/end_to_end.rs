//! End-to-end latency in a paced trial. Records that follow each other wait in the same queue, so
//! their latencies are not independent. Long batches of them nearly are.

use crate::model::pace::{LEAD_IN, Pace, Schedule};
use crate::saved::distribution::{Distribution, Packed};
use crate::saved::trial::Paced;
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, seconds};

const BATCHES: usize = 10;

pub struct EndToEnd {
    schedule: Schedule,
    all: Distribution,
    batches: [Distribution; BATCHES],
}

impl EndToEnd {
    pub fn new(pace: Pace) -> Self {
        Self {
            schedule: Schedule::new(pace),
            all: Distribution::default(),
            batches: Default::default(),
        }
    }

    pub fn record(&mut self, id: RecordId, done_at: Nanos) {
        let (pace, Some(due)) = (self.schedule.pace, self.schedule.due(id)) else {
            return;
        };
        let share =
            (seconds(due.saturating_sub(pace.start)) / pace.seconds() - LEAD_IN) / (1.0 - LEAD_IN);
        if share >= 0.0 {
            let (batch, latency) = (
                (share * BATCHES as f64) as usize,
                done_at.saturating_sub(due),
            );
            self.all.record(latency);
            self.batches[batch.min(BATCHES - 1)].record(latency);
        }
    }

    pub fn pooled(&self) -> Option<Packed> {
        self.all.clone().packed()
    }

    pub fn summary(&self) -> Paced {
        let of_each = |quantile| {
            let filled = self.batches.iter().filter(|batch| !batch.0.is_empty());
            Vec::from_iter(filled.map(|batch| batch.0.value_at_quantile(quantile)))
        };
        let medians = of_each(0.5);
        let (earlier, later) = medians.split_at(medians.len() / 2);
        let has_doubled = earlier
            .first()
            .is_some_and(|&first| later.last() > Some(&first.saturating_mul(2)));
        Paced {
            seconds: self.schedule.pace.seconds() * (1.0 - LEAD_IN),
            p99_ns: of_each(0.99),
            is_rising: has_doubled && later.iter().min() > earlier.iter().max(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::pace::Arrivals;

    fn measured(latency: impl Fn(Nanos) -> Nanos) -> EndToEnd {
        let pace = Pace {
            start: 0,
            per_second: 1000,
            partitions: 3,
            arrivals: Arrivals::Even,
            seed: 0,
            records: 1000,
            burst: None,
        };
        let mut end_to_end = EndToEnd::new(pace);
        pace.records()
            .for_each(|(due, id)| end_to_end.record(id, due + latency(due)));
        end_to_end
    }

    #[test]
    fn latency_runs_from_the_intended_send_time_and_leaves_out_the_start() {
        let calm = measured(|due| if due < 100_000_000 { 9000 } else { 500 });
        assert_eq!((calm.all.0.len(), calm.all.0.max()), (900, 500));
        assert_eq!(
            calm.summary(),
            Paced {
                seconds: 0.9,
                p99_ns: vec![500; 10],
                is_rising: false
            }
        );
        assert!(measured(|due| due / 20).summary().is_rising);
    }
}
