//! Whether a design may be recommended: what it is, what it did, and the user's limits.

use super::cell::{Design, Summary};
use super::duplicates::{Gap, Worst};
use crate::model::kinds::Cadence;
use crate::saved::results::Limits;
use crate::stats::Estimate;
use commitbench_core::exit::Exit;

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
    /// Only a lower bound is known, and it lies within the limit.
    OnlyABound,
    /// More lines are missing from a log than the limit allows records to be lost.
    LinesMissing,
}

/// What rules a design out whatever the limits.
#[derive(Clone, Copy)]
pub enum Exclusion {
    Control,
    NeverCommits,
    Refuted,
    NotMeasured,
}

/// Whether limits are met, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Held,
    Unknown,
    Failed,
}

impl Answer {
    pub fn on_count(worst: Option<Worst>, most: u64) -> Self {
        match judge_count(worst, most) {
            Ok(over) if over.excess > 1.0 => Self::Failed,
            Ok(_) => Self::Held,
            Err(_) => Self::Unknown,
        }
    }
}

impl From<Answer> for Exit {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Held => Self::Ran,
            Answer::Failed => Self::Unmet,
            Answer::Unknown => Self::Failed,
        }
    }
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
        true => {
            let figure = if estimate.is_lower_bound() {
                low
            } else {
                estimate.value
            };
            Ok(Over {
                figure,
                excess: excess(figure),
            })
        }
        false if estimate.is_lower_bound() => Err(Unknown::OnlyABound),
        false => Err(Unknown::TooClose),
    }
}

/// A figure that may be too low can miss a limit, but cannot meet one.
fn judge_count(worst: Option<Worst>, most: u64) -> Result<Over, Unknown> {
    let Worst { records, gap } = worst.ok_or(Unknown::NotMeasured)?;
    match gap.filter(|_| records <= most) {
        Some(Gap::MissingFault) => Err(Unknown::NotMeasured),
        Some(Gap::NoWholeCycle) => Err(Unknown::TooShort),
        None => Ok(Over {
            figure: records as f64,
            // The limit may be 0.
            excess: (records as f64 + 1.0) / (most as f64 + 1.0),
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
            (!self.is_measured(), Exclusion::NotMeasured),
        ]
        .into_iter()
        .filter_map(|(applies, exclusion)| applies.then_some(exclusion))
        .collect()
    }

    /// Whether only noise, a short trial or a log's missing lines keep the design from meeting the limits.
    pub fn is_too_close(self) -> bool {
        let mut misses = self.misses().peekable();
        misses.peek().is_some()
            && misses.all(|miss| {
                matches!(
                    miss.found,
                    Err(Unknown::TooClose | Unknown::OnlyABound | Unknown::LinesMissing)
                )
            })
    }

    /// The answer on some of the limits.
    pub fn answer_on(self, is_wanted: impl Fn(Limit) -> bool) -> Answer {
        let misses = self.misses().filter(|miss| is_wanted(miss.limit));
        let answers = misses.map(|miss| miss.found.map_or(Answer::Unknown, |_| Answer::Failed));
        answers.max().unwrap_or(Answer::Held)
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
        let duplicates =
            (limits.max_duplicates).map(|most| judge_count(self.worst_duplicates(), most));
        let lost = limits.max_lost.map(|most| match self.missing_lines() {
            Some(lines) if lines > most => Err(Unknown::LinesMissing),
            _ => judge_count(self.worst_lost(), most),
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
}
