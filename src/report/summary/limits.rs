//! Whether a design may be recommended: what it is, what it did, and the user's limits.

use super::cell::{CRASH, Design, Summary};
use super::group::Group;
use crate::model::kinds::Cadence;
use crate::report::format::{count, duration, number};
use crate::saved::results::Limits;
use crate::saved::trial::{Status, Verdict};

impl<'a> Design<'a> {
    /// Why it cannot be recommended. Empty when it can.
    pub fn objections(self, cells: &'a [Summary<'a>]) -> Vec<String> {
        let mut twins = cells
            .iter()
            .flat_map(|summary| Design { summary, ..self }.groups());
        let refuted = twins.any(|group| group.verdict() == Some(Verdict::Refuted));
        let barred = [
            (self.strategy.control, "a control"),
            (self.strategy.cadence == Cadence::Never, "never commits"),
            (refuted, "its claim was refuted"),
            (
                self.groups().all(|group| group.ok.is_empty()),
                "not measured",
            ),
        ];
        let barred = barred
            .into_iter()
            .filter(|bar| bar.0)
            .map(|bar| bar.1.into());
        barred
            .chain(self.misses(&self.summary.results.limits))
            .collect()
    }

    fn misses(self, limits: &Limits) -> impl Iterator<Item = String> {
        let rate = self.throughput().map(|rate| rate.value);
        let misses = [
            limits
                .max_duplicates
                .and_then(|most| match self.worst_duplicates() {
                    None => Some("duplicates not measured".into()),
                    Some(worst) => (worst > most).then(|| format!("{} duplicates", count(worst))),
                }),
            limits
                .max_lost
                .and_then(|most| match self.worst(Group::worst_lost) {
                    None => Some("losses not measured".into()),
                    Some(worst) => (worst > most).then(|| format!("{} lost", count(worst))),
                }),
            limits.min_throughput.and_then(|least| match rate {
                None => Some("throughput not measured".into()),
                Some(rate) => (rate < least).then(|| format!("{} records/s", number(rate))),
            }),
            limits.max_p99.and_then(|most| match self.p99() {
                None => Some("p99 not measured".into()),
                Some(p99) => {
                    (p99 > most.0.as_nanos() as f64).then(|| format!("p99 of {}", duration(p99)))
                }
            }),
        ];
        misses.into_iter().flatten()
    }

    fn worst_duplicates(self) -> Option<u64> {
        let faulted = self.groups().any(|group| group.faults().next().is_some());
        self.worst(Group::worst_duplicates).filter(|_| faulted)
    }

    /// `None` when a fault that should have been tried has no result: it may have been the worst.
    fn worst(self, figure: fn(&Group<'a>) -> Option<u64>) -> Option<u64> {
        let missing = |group: &Group| {
            let excused = group.scenario.name != CRASH
                && group.left_out_as(Status::Unsupported) > 0
                && group.left_out_as(Status::Inconclusive) == 0;
            group.scenario.fault.is_some() && group.ok.is_empty() && !excused
        };
        self.groups()
            .filter_map(figure)
            .max()
            .filter(|_| !self.groups().any(missing))
    }
}
