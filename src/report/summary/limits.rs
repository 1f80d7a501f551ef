//! Whether a design may be recommended: what it is, what it did, and the user's limits.

use super::cell::{CRASH, Design, PACED, Summary};
use super::group::Group;
use crate::model::kinds::Cadence;
use crate::report::format::{count, duration, number};
use crate::saved::trial::Status;

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Capacity,
    Lost,
    Duplicates,
    Throughput,
    P99,
}

/// A limit that a design does not meet.
pub struct Miss {
    pub limit: Limit,
    pub text: String,
    /// How many times over the limit it is. `None` when the run could not tell.
    pub excess: Option<f64>,
}

/// The figure in words and its ratio to the limit, or why there is none.
type Found = Result<(String, f64), &'static str>;

impl<'a> Design<'a> {
    /// Why no limit could make it a candidate.
    pub fn bars(self, cells: &'a [Summary<'a>]) -> Vec<&'static str> {
        let refuted = cells
            .iter()
            .any(|summary| Design { summary, ..self }.is_refuted());
        let bars = [
            (self.strategy.control, "a control"),
            (self.strategy.cadence == Cadence::Never, "never commits"),
            (refuted, "its claim was refuted"),
            (
                self.groups().all(|group| group.ok.is_empty()),
                "not measured",
            ),
        ];
        Vec::from_iter(
            bars.into_iter()
                .filter_map(|(applies, bar)| applies.then_some(bar)),
        )
    }

    /// Why it cannot be recommended. Empty when it can.
    pub fn objections(self, cells: &'a [Summary<'a>]) -> Vec<String> {
        let bars = self.bars(cells).into_iter().map(String::from);
        bars.chain(self.misses().map(|miss| miss.text)).collect()
    }

    /// In one fault of any scenario, or in a crash at the worst instant.
    pub fn worst_repeats(self) -> Option<u64> {
        let is_faulted = self.groups().any(|group| group.faults().next().is_some());
        let instant = self.worst_instant();
        let seen = self
            .worst(Group::worst_duplicates)
            .filter(|_| is_faulted || self.was_spared());
        seen.map(|seen| seen.max(instant.unwrap_or(0)))
    }

    pub fn misses(self) -> impl Iterator<Item = Miss> {
        let (limits, demand) = (
            &self.summary.results.limits,
            self.summary.cell.workload.demand,
        );
        // Part of a cycle can miss a limit, but cannot meet one.
        let counted = |worst: Option<u64>,
                       most: u64,
                       is_short: bool,
                       [unit, unmeasured]: [&'static str; 2]| match worst {
            Some(worst) if worst <= most && is_short => Err("no trial held a whole commit cycle"),
            Some(worst) => Ok((
                format!("{} {unit}", count(worst)),
                (worst as f64 + 1.0) / (most as f64 + 1.0),
            )),
            None => Err(unmeasured),
        };
        let is_short = !self.has_whole_cycle();
        let lost = self.worst(Group::worst_lost).and(self.worst_loss());
        // A lag that grows for ever meets no limit on latency.
        let behind = self
            .over_capacity()
            .filter(|_| demand.is_some() || limits.max_p99.is_some());
        let p99 = limits.max_p99.filter(|_| behind.is_none());
        let found: [(Limit, Option<Found>); 5] = [
            (
                Limit::Capacity,
                behind.map(|text| {
                    Ok((
                        text,
                        self.utilisation()
                            .filter(|&share| share > 1.0)
                            .unwrap_or(2.0),
                    ))
                }),
            ),
            (
                Limit::Duplicates,
                limits.max_duplicates.map(|most| {
                    counted(
                        self.worst_repeats(),
                        most,
                        is_short,
                        ["duplicates", "duplicates not measured"],
                    )
                }),
            ),
            (
                Limit::Lost,
                limits.max_lost.map(|most| {
                    counted(
                        lost,
                        most,
                        is_short && self.every_crash().is_some(),
                        ["lost", "losses not measured"],
                    )
                }),
            ),
            (
                Limit::Throughput,
                limits.min_throughput.map(|least| {
                    let rate = self.throughput().ok_or("throughput not measured")?.value;
                    Ok((format!("{} records/s", number(rate)), least / rate))
                }),
            ),
            (
                Limit::P99,
                p99.map(|most| {
                    let why = if self.under(PACED).is_some() {
                        "too short to tell its p99"
                    } else {
                        "p99 not measured"
                    };
                    let p99 = self.p99().ok_or(why)?;
                    Ok((
                        format!("p99 of {}", duration(p99)),
                        p99 / most.0.as_nanos() as f64,
                    ))
                }),
            ),
        ];
        let miss = |(limit, found): (Limit, Option<Found>)| match found? {
            Ok((text, excess)) => (excess > 1.0).then_some(Miss {
                limit,
                text,
                excess: Some(excess),
            }),
            Err(why) => Some(Miss {
                limit,
                text: why.into(),
                excess: None,
            }),
        };
        let mut misses = Vec::from_iter(found.into_iter().filter_map(miss));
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
            .filter(|_| self.was_spared() || !self.groups().any(missing))
    }
}
