//! The p99 of a queue's latency, with an interval that allows for neighbouring samples being alike.

use hdrhistogram::Histogram;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::estimate::{ALPHA, Estimate};
use super::mean;
use crate::model::queue::{Queue, RELAXATIONS_FOR_A_P99};

const Z: f64 = 1.96;

/// Latencies in nanoseconds.
pub struct Samples<'a> {
    pub all: &'a Histogram<u64>,
    /// The p99 of each long batch of them.
    pub batches: &'a [f64],
    /// How long each trial was timed for, in seconds.
    pub trials: &'a [f64],
    pub is_rising: bool,
}

/// The interval is the widest of three: by the rank of the sample, by the spread of the batches,
/// and by what is known of such a `queue`. It has no upper end if the queue has not settled.
pub fn p99_estimate(samples: &Samples, queue: Option<Queue>) -> Estimate {
    let at = |quantile: f64| samples.all.value_at_quantile(quantile.min(1.0)) as f64;
    let (value, seconds) = (at(0.99), samples.trials.iter().sum());
    let rank = Z * (0.01 * 0.99 / samples.all.len() as f64).sqrt();
    let by_queue = queue.map_or(0.0, |queue| Z * 1e9 * queue.error_of_p99(seconds));
    let margin = by_batches(value, samples.batches).max(by_queue);
    let has_settled = queue.is_none_or(|queue| {
        let shortest = samples.trials.iter().copied().fold(f64::MAX, f64::min);
        shortest >= queue.settling_time() && queue.relaxations_in(seconds) >= RELAXATIONS_FOR_A_P99
    });
    // By Markov's inequality, at most 1 trial in 25 has a quarter of its samples beyond the true p99.
    let low = at(0.99 - rank).min(value - margin).max(at(0.75));
    let high = match has_settled && !samples.is_rising && rank < 0.01 {
        true => at(0.99 + rank).max(value + margin),
        false => f64::INFINITY,
    };
    Estimate {
        value,
        interval: Some((low, high)),
        min: low,
        max: high,
        samples: samples.trials.len(),
    }
}

/// Sectioning: the batches' spread is taken around the p99 of all the samples, since their own mean is too low.
fn by_batches(p99: f64, batches: &[f64]) -> f64 {
    let count = batches.len() as f64;
    let squares: f64 = batches.iter().map(|batch| (batch - p99).powi(2)).sum();
    StudentsT::new(0.0, 1.0, count - 1.0).map_or(0.0, |student| {
        student.inverse_cdf(1.0 - ALPHA / 2.0) * (squares / (count - 1.0) / count).sqrt()
    })
}

/// The logarithms of the batches' p99s, moved so that their mean is that of `p99` and their spread is the one around it.
pub fn sectioned_logarithms(p99: f64, batches: &[f64]) -> Vec<f64> {
    let gaps = Vec::from_iter(batches.iter().map(|batch| (batch / p99).ln()));
    let bias = mean(&gaps);
    let squares = |centre: f64| gaps.iter().map(|gap| (gap - centre).powi(2)).sum::<f64>();
    let scale = (squares(0.0) / squares(bias).max(f64::EPSILON)).sqrt();
    Vec::from_iter(gaps.iter().map(|gap| p99.ln() + scale * (gap - bias)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::kinds::Cadence;
    use crate::model::pace::Arrivals;
    use crate::model::queue::Traffic;
    use commitbench_core::chance::chance;

    /// One consumer by Lindley's recursion. A record takes 3 ms, and 1% take 50 ms.
    fn latencies(rate: f64, seconds: f64, seed: u64) -> Vec<u64> {
        let mut wait = 0.0_f64;
        let each = (0..(rate * seconds) as u64).map(|index| {
            let work = if chance(seed << 40, index) < 0.01 {
                0.05
            } else {
                0.003
            };
            let latency = wait + work;
            wait = (latency + (1.0 - chance(!(seed << 40), index)).ln() / rate).max(0.0);
            (1e9 * latency) as u64
        });
        each.collect()
    }

    fn histogram(latencies: &[u64]) -> Histogram<u64> {
        let mut all = Histogram::new(3).unwrap();
        latencies.iter().for_each(|&latency| all += latency);
        all
    }

    fn measure(utilisation: f64, seconds: f64, seed: u64) -> (f64, f64) {
        let capacity = 1.0 / 0.00347;
        let traffic = Traffic {
            offered: utilisation * capacity,
            arrivals: Arrivals::Poisson,
            partitions: 1,
            consumers: 1,
            shares_partitions: false,
            handler_deviation: Some(0.00468),
            handler_threads: 1,
            cadence: Cadence::Never,
            batch_size: 1,
            commit_interval: None,
            commit_wait: None,
        };
        let all = latencies(traffic.offered, seconds, seed);
        let timed = &all[all.len() / 10..];
        let p99 = |batch: &[u64]| histogram(batch).value_at_quantile(0.99) as f64;
        let samples = Samples {
            all: &histogram(timed),
            batches: &Vec::from_iter(timed.chunks(timed.len().div_ceil(10)).map(p99)),
            trials: &[0.9 * seconds],
            is_rising: false,
        };
        p99_estimate(&samples, Some(traffic.queue(capacity))).bounds()
    }

    #[test]
    fn the_interval_holds_the_p99_of_a_simulated_queue() {
        for (utilisation, seconds, is_bounded) in [
            (0.3, 30.0, true),
            (0.7, 60.0, true),
            (0.87, 200.0, true),
            (0.95, 60.0, false),
            (0.99, 1.0, false),
        ] {
            let long = latencies(utilisation / 0.00347, 20_000.0, 0);
            let truth = histogram(&long).value_at_quantile(0.99) as f64;
            let intervals =
                Vec::from_iter((1..=40).map(|seed| measure(utilisation, seconds, seed)));
            let hits = intervals
                .iter()
                .filter(|(low, high)| (*low..=*high).contains(&truth));
            assert!(
                hits.count() >= 36,
                "at {utilisation}: {truth} and {intervals:?}"
            );
            assert!(
                intervals
                    .iter()
                    .all(|(_, high)| high.is_finite() == is_bounded),
                "at {utilisation}"
            );
        }
    }
}
