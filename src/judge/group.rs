//! The figures of one strategy under one scenario.

use std::collections::{BTreeMap, BTreeSet};

use crate::saved::results::{ScenarioInfo, StrategyInfo};
use crate::saved::timeline::Timeline;
use crate::saved::trial::{Commits, Status, Trial};
use crate::stats::{self, Estimate};

/// The only scenario whose rate is a throughput: in the others a producer or a fault sets it.
pub(super) const STEADY: &str = "steady";
pub(super) const PACED: &str = "paced";
pub(super) const BURST: &str = "burst";
pub(super) const CRASH: &str = "crash";

/// The trials of one strategy under one scenario. Not a consumer group.
pub struct Group<'a> {
    pub strategy: &'a StrategyInfo,
    pub scenario: &'a ScenarioInfo,
    pub ok: Vec<&'a Trial>,
    /// The unsupported and the inconclusive trials.
    pub left_out: Vec<&'a Trial>,
}

/// Who saw a commit. A worker cannot see those on the client's own timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum TimedBy {
    #[strum(to_string = "worker")]
    ByWorker,
    #[strum(to_string = "wire")]
    OnWire,
}

impl Group<'_> {
    pub fn is_steady(&self) -> bool {
        self.scenario.name == STEADY
    }

    pub fn is_random_crashes(&self) -> bool {
        self.scenario.name == CRASH
    }

    /// Whether its trials ran in another cell of a sweep.
    pub fn is_copy(&self) -> bool {
        self.all_trials()
            .any(|trial| trial.copied_from_cell.is_some())
    }

    pub fn all_trials(&self) -> impl Iterator<Item = &Trial> {
        self.ok.iter().chain(&self.left_out).copied()
    }

    pub fn rates(&self) -> Vec<f64> {
        self.values(|trial| trial.records_per_second)
    }

    pub fn rate(&self) -> Option<Estimate> {
        stats::median_estimate(&self.rates())
    }

    pub fn median(&self, figure: fn(&Trial) -> Option<f64>) -> Option<f64> {
        stats::median(&self.values(figure))
    }

    pub fn peak_memory_bytes(&self) -> Option<u64> {
        self.ok
            .iter()
            .filter_map(|trial| trial.peak_memory_bytes)
            .max()
    }

    pub fn left_out_as(&self, status: Status) -> usize {
        self.left_out
            .iter()
            .filter(|trial| trial.status == status)
            .count()
    }

    pub fn replayed_skipped_expired(&self) -> [Option<u64>; 3] {
        [
            self.sum(|t| t.replayed),
            self.sum(|t| t.skipped),
            self.sum(|t| t.expired),
        ]
    }

    /// Over the faults: the seconds until work went on, and the seconds that a partition stood idle.
    pub fn recovery(&self) -> [Option<Estimate>; 2] {
        let recovery = Vec::from_iter(self.faults().filter_map(|f| f.recovery_seconds));
        let idle = Vec::from_iter(self.faults().filter_map(|f| f.idle_seconds));
        [recovery, idle].map(|seconds| stats::median_estimate(&seconds))
    }

    pub fn timeline(&self) -> Option<(&Trial, &Timeline)> {
        self.ok
            .iter()
            .find_map(|&trial| Some((trial, trial.timeline.as_ref()?)))
    }

    /// Totals, since a median would hide a rare failure.
    pub fn commits(&self) -> Option<(Commits, TimedBy)> {
        let by_worker = total_commits(self.ok.iter().map(|t| t.commits.as_ref()));
        let on_wire = total_commits(self.ok.iter().map(|t| t.wire_commits.as_ref()));
        (by_worker.zip(Some(TimedBy::ByWorker))).or(on_wire.zip(Some(TimedBy::OnWire)))
    }

    /// Each distinct finding, with how many trials made it.
    pub fn findings(&self) -> BTreeMap<String, u64> {
        let distinct = |trial: &Trial| BTreeSet::from_iter(trial.findings.clone());
        tally(self.all_trials().flat_map(distinct))
    }

    pub fn sum(&self, count: impl Fn(&Trial) -> Option<u64>) -> Option<u64> {
        self.ok
            .iter()
            .filter_map(|trial| count(trial))
            .reduce(u64::saturating_add)
    }

    pub(super) fn values(&self, figure: impl Fn(&Trial) -> Option<f64>) -> Vec<f64> {
        self.ok.iter().filter_map(|trial| figure(trial)).collect()
    }
}

/// `None` unless every trial has counts: a partial sum would pass for the total.
fn total_commits<'a>(trials: impl Iterator<Item = Option<&'a Commits>>) -> Option<Commits> {
    let mut total: Option<Commits> = None;
    for commits in trials {
        let (total, commits) = (total.get_or_insert_default(), commits?);
        total.requested = total.requested.saturating_add(commits.requested);
        total.acknowledged = total.acknowledged.saturating_add(commits.acknowledged);
        total.failed = total.failed.saturating_add(commits.failed);
        total.max_in_flight = total.max_in_flight.max(commits.max_in_flight);
        total.backwards = total
            .backwards
            .into_iter()
            .chain(commits.backwards)
            .reduce(u64::saturating_add);
        for (name, &count) in &commits.errors {
            let errors = total.errors.entry(name.clone()).or_default();
            *errors = errors.saturating_add(count);
        }
    }
    total
}

/// How often each text occurs.
pub fn tally(texts: impl Iterator<Item = String>) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for text in texts {
        *counts.entry(text).or_default() += 1;
    }
    counts
}
