//! How a strategy runs with the machine to itself, and whether a trial beside others ran as fast.

use std::time::Duration;

use crate::plan::WarmUpFigures;
use crate::saved::trial::Trial;
use crate::stats::median;

/// How far a worker's rate may stray from its rate alone.
const TOLERANCE: f64 = 0.10;
/// The same, where the rate is the trial's result.
const TIMED_TOLERANCE: f64 = 0.02;

pub struct Baseline {
    /// Mean and median times per record, in each trial.
    means: Vec<f64>,
    medians: Vec<f64>,
    /// Records per second of the whole group.
    rates: Vec<f64>,
    cycle: Option<Duration>,
    blocked_share: f64,
    pub cores_per_worker: f64,
    /// The share of all cores that were busy during its warm-up, the broker's work and any other included.
    pub machine_share: f64,
    /// Of a user's program. Its other trials are not run, as each would fail in the same way.
    pub failed_warm_up: Option<Trial>,
    /// The bytes that one worker holds.
    pub memory: u64,
}

fn per_record(trial: &Trial) -> Option<(f64, f64)> {
    let times = trial.latency_ns.per_record.as_ref()?;
    Some((1e9 * trial.seconds_per_record?, times.p50 as f64))
}

impl Baseline {
    pub const UNKNOWN: Self = Self {
        means: Vec::new(),
        medians: Vec::new(),
        rates: Vec::new(),
        cycle: None,
        blocked_share: 0.0,
        cores_per_worker: 1.0,
        machine_share: 1.0,
        failed_warm_up: None,
        memory: 0,
    };

    pub fn warm_up_figures(&self) -> WarmUpFigures {
        WarmUpFigures {
            rate: median(&self.means).map(|mean| 1e9 / mean),
            cycle: self.cycle,
            capacity: median(&self.rates),
            blocked_share: self.blocked_share,
        }
    }

    pub fn learn(&mut self, trial: &Trial, consumers: u32, starts_slowly: bool) {
        if let (Some((mean, typical)), Some(elapsed)) = (per_record(trial), trial.elapsed_seconds) {
            let consumers = f64::from(consumers);
            self.means.push(mean);
            self.medians.push(typical);
            self.rates.push(
                trial
                    .window
                    .and(trial.records_per_second)
                    .unwrap_or(consumers * 1e9 / mean),
            );
            let cycle = trial
                .commits_per_second
                .map(|commits| Duration::from_secs_f64(consumers / commits));
            self.cycle = cycle.or(self.cycle);
            let blocked = trial
                .latency_ns
                .blocked
                .as_ref()
                .map_or(0.0, |times| times.mean * times.count as f64);
            self.blocked_share = blocked / 1e9 / elapsed / consumers;
            // The trial's processor time leaves out a slow client's start.
            let cpu = trial.cpu_seconds.filter(|_| !starts_slowly);
            self.cores_per_worker = cpu.map_or(0.5, |cpu| cpu / elapsed / consumers);
        }
    }

    /// A short trial has two estimates of its rate, and either may catch one commit more or less.
    pub fn has_same_rate(&self, trial: &Trial) -> bool {
        let by_record = (per_record(trial).map(|(mean, _)| mean), median(&self.means));
        let by_cycle = (
            trial.window.and(trial.records_per_second),
            median(&self.rates),
        );
        let pairs = [by_record, by_cycle]
            .into_iter()
            .filter_map(|(here, alone)| here.zip(alone));
        pairs
            .map(|(here, alone)| here / alone)
            .any(|ratio| (ratio - 1.0).abs() <= TIMED_TOLERANCE)
    }

    /// Whether a trial with faults is kept. One that shows harm always is, but without its timings if it was
    /// disturbed. Where the trial `has_pauses` of its own, the median time per record is compared.
    pub fn accept(&self, trial: &mut Trial, has_pauses: bool) -> bool {
        let here = per_record(trial).map(|(mean, typical)| if has_pauses { typical } else { mean });
        let alone = median(if has_pauses {
            &self.medians
        } else {
            &self.means
        });
        let kept_its_rate = here
            .zip(alone)
            .is_some_and(|(here, alone)| (here / alone - 1.0).abs() <= TOLERANCE);
        if !kept_its_rate && trial.shows_harm() {
            trial.forget_timings();
            trial.findings.push(
                "Other work on the machine disturbed this trial. Its counts are included, but its timings are not."
                    .into(),
            );
        }
        kept_its_rate || trial.shows_harm()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::saved::distribution::Distribution;

    fn trial(per_record: u64, lost: u64) -> Trial {
        let (mut trial, mut times) = (Trial::default(), Distribution::default());
        times.record(per_record);
        trial.seconds_per_record = Some(per_record as f64 / 1e9);
        (
            trial.latency_ns.per_record,
            trial.elapsed_seconds,
            trial.lost,
        ) = (times.packed(), Some(1.0), Some(lost));
        trial
    }

    #[test]
    fn a_disturbed_trial_loses_its_timings_but_never_its_harm() {
        let mut baseline = Baseline::UNKNOWN;
        baseline.learn(&trial(1000, 0), 1, false);
        let mut trials = [trial(1050, 0), trial(1500, 0), trial(1500, 1)];
        assert_eq!(
            trials.each_mut().map(|trial| baseline.accept(trial, false)),
            [true, false, true]
        );
        assert_eq!((trials[2].lost, trials[2].elapsed_seconds), (Some(1), None));
    }
}
