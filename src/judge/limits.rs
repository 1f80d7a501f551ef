//! Whether a design may be recommended: what it is, what it did, and the user's limits.

use super::cell::{Design, Summary};
use super::group::{CRASH, Group};
use crate::model::kinds::Cadence;
use crate::saved::trial::Status;
use crate::stats::Estimate;

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Capacity,
    Lost,
    Duplicates,
    Throughput,
    P99,
}

/// A limit that a design does not meet.
#[derive(Clone, Copy)]
pub struct Miss {
    pub limit: Limit,
    pub found: Result<Over, Gap>,
}

#[derive(Clone, Copy)]
pub struct Over {
    /// Records, records per second or nanoseconds.
    pub figure: f64,
    /// How many times over the limit it is.
    pub excess: f64,
}

/// Why the run could not tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    NotMeasured,
    TooShort,
    /// The limit lies inside the figure's interval.
    TooClose,
}

/// What rules a design out whatever the limits.
#[derive(Clone, Copy)]
pub enum Bar {
    Control,
    NeverCommits,
    Refuted,
    /// A gate could not tell whether it keeps its claim.
    Undecided,
    NotMeasured,
}

impl Miss {
    /// `None` when the run could not tell.
    pub fn excess(&self) -> Option<f64> {
        self.found.ok().map(|over| over.excess)
    }
}

/// Both ends of the interval must agree.
fn decide(estimate: Estimate, excess: impl Fn(f64) -> f64) -> Result<Over, Gap> {
    let (low, high) = estimate.bounds();
    match (excess(low) > 1.0) == (excess(high) > 1.0) {
        true => Ok(Over {
            figure: estimate.value,
            excess: excess(estimate.value),
        }),
        false => Err(Gap::TooClose),
    }
}

impl<'a> Design<'a> {
    pub fn bars(self, cells: &'a [Summary<'a>]) -> Vec<Bar> {
        let refuted = cells
            .iter()
            .any(|summary| Design { summary, ..self }.is_refuted());
        let bars = [
            (self.strategy.control, Bar::Control),
            (self.strategy.cadence == Cadence::Never, Bar::NeverCommits),
            (refuted, Bar::Refuted),
            (self.gate_doubt().is_some(), Bar::Undecided),
            (self.trials().next().is_none(), Bar::NotMeasured),
        ];
        Vec::from_iter(
            bars.into_iter()
                .filter_map(|(applies, bar)| applies.then_some(bar)),
        )
    }

    /// In one fault of any scenario, or in a crash at the worst instant.
    pub fn worst_repeats(self) -> Option<u64> {
        let is_faulted = self.groups().any(|group| group.faults().next().is_some());
        let instant = self.worst_instant();
        let seen = self
            .worst(|group| {
                group
                    .worst_duplicates()
                    .filter(|_| !group.scenario.seeks_loss_only)
            })
            .filter(|_| is_faulted);
        seen.map(|seen| seen.max(instant.unwrap_or(0)))
    }

    /// Whether only noise keeps it from meeting the limits.
    pub fn is_too_close(self) -> bool {
        let mut misses = self.misses().peekable();
        misses.peek().is_some() && misses.all(|miss| miss.found.err() == Some(Gap::TooClose))
    }

    pub fn misses(self) -> impl Iterator<Item = Miss> {
        let limits = &self.summary.results.limits;
        let over = |figure, excess| Over { figure, excess };
        // Part of a cycle can miss a limit, but cannot meet one.
        let counted = |worst: Option<u64>, most: u64, is_short: bool| match worst {
            Some(worst) if worst <= most && is_short => Err(Gap::TooShort),
            Some(worst) => Ok(over(
                worst as f64,
                (worst as f64 + 1.0) / (most as f64 + 1.0),
            )),
            None => Err(Gap::NotMeasured),
        };
        let is_short = !self.has_whole_cycle();
        // A lag that grows for ever meets no limit on latency.
        let must_keep_up = self.summary.cell.workload.demand.is_some() || limits.max_p99.is_some();
        let behind = self
            .summary
            .offered()
            .filter(|_| must_keep_up && self.falls_behind());
        let capacity = behind.map(|offered| {
            Ok(over(
                offered,
                self.utilisation()
                    .filter(|&share| share > 1.0)
                    .unwrap_or(2.0),
            ))
        });
        let duplicates =
            (limits.max_duplicates).map(|most| counted(self.worst_repeats(), most, is_short));
        let lost = limits.max_lost.map(|most| {
            let worst = self.worst(Group::worst_lost).and(self.worst_loss());
            counted(worst, most, is_short && self.every_crash().is_some())
        });
        let throughput = limits.min_throughput.map(|least| {
            decide(self.throughput().ok_or(Gap::NotMeasured)?, |rate| {
                least / rate
            })
        });
        let p99 = limits.max_p99.filter(|_| behind.is_none()).map(|most| {
            let gap = self.paced().map_or(Gap::NotMeasured, |_| Gap::TooShort);
            decide(self.p99().ok_or(gap)?, |p99| p99 / most.0.as_nanos() as f64)
        });
        [
            (Limit::Capacity, capacity),
            (Limit::Duplicates, duplicates),
            (Limit::Lost, lost),
            (Limit::Throughput, throughput),
            (Limit::P99, p99),
        ]
        .into_iter()
        .filter_map(|(limit, found)| {
            Some(Miss {
                limit,
                found: found?,
            })
        })
        .filter(|miss| miss.excess().is_none_or(|excess| excess > 1.0))
    }

    /// `None` when a fault that should have been tried has no result: it may have been the worst.
    fn worst(self, figure: fn(&Group<'a>) -> Option<u64>) -> Option<u64> {
        let missing = |group: &Group| {
            let excused = group.scenario.name != CRASH
                && group.left_out_as(Status::Unsupported) > 0
                && group.left_out_as(Status::Inconclusive) == 0;
            group.scenario.fault.is_some()
                && !group.scenario.has_no_verdict
                && group.ok.is_empty()
                && !excused
        };
        self.groups()
            .filter_map(figure)
            .max()
            .filter(|_| !self.groups().any(missing))
    }
}
