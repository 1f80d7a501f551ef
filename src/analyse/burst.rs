//! The lag around a burst. A record counts from when it was due until it was handled. Kafka's own
//! tools count up to the committed offset, which would add each strategy's commit cycle.

use crate::model::pace::Pace;
use crate::saved::trial::BurstLag;
use commitbench_core::ranges::Ranges;
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, nanos, seconds};

/// The lag is worked out for instants this far apart.
const STEP: Nanos = 5_000_000;
const MOST_STEPS: u64 = 1 << 22;
/// The lag has drained once no more than this share of its rise is left. The lag before the burst is known only from a
/// second or two, and near capacity it would take long to be that low again by chance.
const LEFT_WHEN_DRAINED: f64 = 0.01;
const SAVED_POINTS: usize = 300;

/// `None` without a burst, or if the input ended before the burst did.
pub fn lag(pace: Pace, handled: impl Iterator<Item = (Nanos, RecordId)>) -> Option<BurstLag> {
    let (begins, burst) = pace.burst?;
    let lags = at_each_step(pace, handled)?;
    let step_of = |time: Nanos| time.div_ceil(STEP) as usize;
    let ends = begins.checked_add(nanos(burst.length.0))?;
    let after = lags.get(step_of(ends)..)?;
    // The queue starts empty.
    let before = &lags[step_of(begins / 4)..step_of(begins)];
    let usual = before.iter().sum::<u64>() as f64 / before.len().max(1) as f64;
    let peak = lags[step_of(begins)..].iter().copied().max()?;
    let drained = usual + LEFT_WHEN_DRAINED * (peak as f64 - usual).max(0.0);
    let time = |steps: usize| seconds(steps as Nanos * STEP);
    let steps = Vec::from_iter(lags.iter().copied().enumerate());
    let highest = steps
        .chunks(steps.len().div_ceil(SAVED_POINTS))
        .filter_map(|stretch| stretch.iter().max_by_key(|(_, lag)| lag));
    Some(BurstLag {
        usual,
        peak,
        drain_seconds: after
            .iter()
            .position(|&lag| lag as f64 <= drained)
            .map(time),
        watched_seconds: time(after.len()),
        series: highest
            .map(|&(step, lag)| (time(step) - seconds(begins), lag))
            .collect(),
    })
}

/// Up to the last record's arrival. After that the lag would drain with no load against it.
fn at_each_step(pace: Pace, handled: impl Iterator<Item = (Nanos, RecordId)>) -> Option<Vec<u64>> {
    let step_of = |at: Nanos| at.saturating_sub(pace.start).div_ceil(STEP).min(MOST_STEPS) as usize;
    let mut changes: Vec<i64> = Vec::new();
    for (due, _) in pace.records() {
        changes.resize(step_of(due) + 1, 0);
        *changes.last_mut()? += 1;
    }
    // More records would have come in the rest of the last step.
    changes.pop();
    let mut done = vec![Ranges::default(); pace.partitions as usize];
    for (at, id) in handled {
        if done.get_mut(id.partition as usize)?.insert(id.sequence)
            && let Some(change) = changes.get_mut(step_of(at))
        {
            *change -= 1;
        }
    }
    let lags = changes.iter().scan(0, |lag, change| {
        *lag += change;
        Some((*lag).max(0) as u64)
    });
    Some(lags.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::burst::Burst;
    use crate::model::pace::Arrivals;

    /// One consumer that takes 2 ms a record, at 300 records a second. The burst leaves (1200 - 500) × 5 records.
    fn measured(records: u64, deliveries: usize) -> BurstLag {
        let pace = Pace {
            start: 7,
            per_second: 300,
            partitions: 3,
            arrivals: Arrivals::Even,
            seed: 0,
            records,
            burst: Some((2_000_000_000, Burst::USUAL)),
        };
        let handled = pace.records().scan(0, |free_at: &mut Nanos, (due, id)| {
            *free_at = due.max(*free_at) + 2_000_000;
            Some(std::iter::repeat_n((*free_at, id), deliveries))
        });
        lag(pace, handled.flatten()).unwrap()
    }

    #[test]
    fn the_lag_peaks_and_drains_as_arithmetic_says_whatever_is_duplicated() {
        let lag = measured(15_000, 1);
        assert!(lag.peak.abs_diff(3500) <= 2, "{lag:?}");
        assert!((lag.drain_seconds.unwrap() - 0.99 * 3500.0 / 200.0).abs() < 0.05);
        let (time, highest) = *lag.series.iter().max_by_key(|point| point.1).unwrap();
        assert!(highest == lag.peak && (time - 5.0).abs() < 0.02);
        assert_eq!(measured(15_000, 2), lag);
    }

    #[test]
    fn a_lag_that_drains_only_once_the_load_has_stopped_has_not_drained() {
        let lag = measured(9_600, 1);
        assert_eq!(
            (lag.drain_seconds, lag.watched_seconds.round()),
            (None, 10.0)
        );
    }
}
