//! Whether a design may be recommended: what it is, what it did, and the user's limits.

use super::cell::{CRASH, Design, Summary};
use super::group::Group;
use crate::model::kinds::Cadence;
use crate::report::format::{count, duration, number};
use crate::saved::trial::Status;

/// A limit that a design does not meet.
pub struct Miss {
    pub text: String,
    /// False when the run could not tell.
    pub is_measured: bool,
}

impl<'a> Design<'a> {
    /// Why it cannot be recommended. Empty when it can.
    pub fn objections(self, cells: &'a [Summary<'a>]) -> Vec<String> {
        let refuted = cells
            .iter()
            .any(|summary| Design { summary, ..self }.is_refuted());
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
        barred.chain(self.misses().map(|miss| miss.text)).collect()
    }

    pub fn misses(self) -> impl Iterator<Item = Miss> {
        let limits = &self.summary.results.limits;
        let judge = |found: Result<(bool, String), &str>| match found {
            Ok((is_over, text)) => is_over.then_some(Miss {
                text,
                is_measured: true,
            }),
            Err(text) => Some(Miss {
                text: text.into(),
                is_measured: false,
            }),
        };
        // Part of a cycle can miss a limit, but cannot meet one.
        let counted = |worst: Option<u64>,
                       most: u64,
                       is_short: bool,
                       [unit, unmeasured]: [&'static str; 2]| match worst {
            Some(worst) if worst <= most && is_short => Err("no trial held a whole commit cycle"),
            Some(worst) => Ok((worst > most, format!("{} {unit}", count(worst)))),
            None => Err(unmeasured),
        };
        let is_short = !self.has_whole_cycle();
        let faulted = self.groups().any(|group| group.faults().next().is_some());
        let duplicates = self
            .worst(Group::worst_duplicates)
            .filter(|_| faulted)
            .map(|seen| seen.max(self.worst_instant().unwrap_or(0)));
        let lost = self.worst(Group::worst_lost).and(self.worst_loss());
        let misses = [
            limits.max_duplicates.map(|most| {
                counted(
                    duplicates,
                    most,
                    is_short,
                    ["duplicates", "duplicates not measured"],
                )
            }),
            limits.max_lost.map(|most| {
                counted(
                    lost,
                    most,
                    is_short && self.every_crash().is_some(),
                    ["lost", "losses not measured"],
                )
            }),
            limits.min_throughput.map(|least| {
                let rate = self.throughput().ok_or("throughput not measured")?.value;
                Ok((rate < least, format!("{} records/s", number(rate))))
            }),
            limits.max_p99.map(|most| {
                let p99 = self.p99().ok_or("p99 not measured")?;
                Ok((
                    p99 > most.0.as_nanos() as f64,
                    format!("p99 of {}", duration(p99)),
                ))
            }),
        ];
        let mut misses = Vec::from_iter(misses.into_iter().flatten().filter_map(judge));
        misses.dedup_by(|a, b| a.text == b.text);
        misses.into_iter()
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
