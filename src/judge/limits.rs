//! Whether a design may be recommended: what it is, what it did, and the user's limits.

use super::cell::{Design, Summary};
use super::group::{CRASH, Group};
use crate::model::kinds::Cadence;
use crate::saved::results::Limits;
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
    /// The figure that is over the limit, or why the run could not tell.
    pub found: Result<Over, Unknown>,
}

#[derive(Clone, Copy)]
pub struct Over {
    /// Records, records per second or nanoseconds.
    pub figure: f64,
    /// The figure as a multiple of the limit, or the reverse for a minimum. Above 1 is a miss.
    pub excess: f64,
}

/// Why the run could not tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    NotMeasured,
    TooShort,
    /// The limit lies inside the figure's interval.
    TooClose,
}

/// What rules a design out whatever the limits.
#[derive(Clone, Copy)]
pub enum Exclusion {
    Control,
    NeverCommits,
    Refuted,
    /// `verify` could not tell whether the design keeps its claim.
    Undecided,
    NotMeasured,
}

impl Limits {
    pub fn any(&self) -> bool {
        *self != Self::default()
    }
}

impl Miss {
    /// `None` when the run could not tell.
    pub fn excess(&self) -> Option<f64> {
        self.found.ok().map(|over| over.excess)
    }
}

/// Both ends of the interval must lie on the same side of the limit.
fn judge_estimate(estimate: Estimate, excess: impl Fn(f64) -> f64) -> Result<Over, Unknown> {
    let (low, high) = estimate.bounds();
    match (excess(low) > 1.0) == (excess(high) > 1.0) {
        true => Ok(Over {
            figure: estimate.value,
            excess: excess(estimate.value),
        }),
        false => Err(Unknown::TooClose),
    }
}

/// Trials shorter than a commit cycle can miss a limit, but cannot meet one.
fn judge_count(worst: Option<u64>, most: u64, is_short: bool) -> Result<Over, Unknown> {
    match worst.ok_or(Unknown::NotMeasured)? {
        worst if worst <= most && is_short => Err(Unknown::TooShort),
        worst => Ok(Over {
            figure: worst as f64,
            // The limit may be 0.
            excess: (worst as f64 + 1.0) / (most as f64 + 1.0),
        }),
    }
}

impl<'a> Design<'a> {
    /// A claim that is refuted in any of `cells` is refuted in all.
    pub fn exclusions(self, cells: &'a [Summary<'a>]) -> Vec<Exclusion> {
        let refuted = cells
            .iter()
            .any(|summary| Design { summary, ..self }.is_refuted());
        [
            (self.strategy.control, Exclusion::Control),
            (
                self.strategy.cadence == Cadence::Never,
                Exclusion::NeverCommits,
            ),
            (refuted, Exclusion::Refuted),
            (self.gate_doubt().is_some(), Exclusion::Undecided),
            (!self.is_measured(), Exclusion::NotMeasured),
        ]
        .into_iter()
        .filter_map(|(applies, exclusion)| applies.then_some(exclusion))
        .collect()
    }

    /// The most duplicates of one fault in any scenario, or of a crash at the worst instant.
    pub fn worst_repeats(self) -> Option<u64> {
        let seen = self.worst(|group| {
            let worst = group.worst_duplicates();
            worst.filter(|_| !group.scenario.seeks_loss_only)
        })?;
        let is_faulted = self.groups().any(Group::has_faults);
        is_faulted.then(|| seen.max(self.worst_crash_repeats().unwrap_or(0)))
    }

    /// Whether only noise keeps the design from meeting the limits.
    pub fn is_too_close(self) -> bool {
        let mut misses = self.misses().peekable();
        misses.peek().is_some() && misses.all(|miss| miss.found.err() == Some(Unknown::TooClose))
    }

    pub fn misses(self) -> impl Iterator<Item = Miss> {
        let limits = &self.summary.results.limits;
        // A lag that grows for ever meets no limit on latency.
        let must_keep_up = self.summary.cell.workload.demand.is_some() || limits.max_p99.is_some();
        let behind = (self.summary.offered()).filter(|_| must_keep_up && self.falls_behind());
        let capacity = behind.map(|figure| {
            // A design that left lag, though its rate should have sufficed, misses by an unknown margin.
            let excess = self
                .utilisation()
                .filter(|&share| share > 1.0)
                .unwrap_or(2.0);
            Ok(Over { figure, excess })
        });
        let duplicates = (limits.max_duplicates)
            .map(|most| judge_count(self.worst_repeats(), most, !self.has_whole_cycle()));
        let lost = limits.max_lost.map(|most| {
            let worst = self.worst(Group::worst_lost).and(self.worst_loss());
            judge_count(worst, most, self.is_too_short_for_loss())
        });
        let throughput = limits.min_throughput.map(|least| {
            let rate = self.throughput().ok_or(Unknown::NotMeasured)?;
            judge_estimate(rate, |rate| least / rate)
        });
        let p99 = limits.max_p99.filter(|_| behind.is_none()).map(|most| {
            let why = self
                .paced()
                .map_or(Unknown::NotMeasured, |_| Unknown::TooShort);
            judge_estimate(self.p99().ok_or(why)?, |p99| p99 / most.0.as_nanos() as f64)
        });
        [
            (Limit::Capacity, capacity),
            (Limit::Duplicates, duplicates),
            (Limit::Lost, lost),
            (Limit::Throughput, throughput),
            (Limit::P99, p99),
        ]
        .into_iter()
        .filter_map(|(limit, found)| found.map(|found| Miss { limit, found }))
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
