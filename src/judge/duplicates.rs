//! The duplicates of a deploy and of a crash, in the whole group.

use super::cell::Design;
use super::group::{CRASH, Group};
use super::harm::Harm;
use crate::saved::results::Month;
use crate::saved::trial::{Status, Trial};
use crate::stats::{Estimate, mean_estimate};

const ROLLING_RESTART: &str = "rolling-restart";
const RESTART: &str = "restart";
const RESTART_COMMIT_REJECTED: &str = "restart-commit-rejected";
/// The ranking goes by this unless the user gives a month. A team deploys far more often than it crashes.
const USUAL_MONTH: Month = Month {
    deploys: 10.0,
    crashes: 1.0,
};

/// The most records that anything was seen or computed to duplicate or lose.
#[derive(Clone, Copy)]
pub struct Worst {
    pub records: u64,
    /// Why the true figure may be higher.
    pub gap: Option<Gap>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    /// A fault that should have been tried has no result.
    MissingFault,
    NoWholeCycle,
}

impl Group<'_> {
    pub fn is_deploy(&self) -> bool {
        [ROLLING_RESTART, RESTART, RESTART_COMMIT_REJECTED].contains(&self.scenario.name.as_str())
    }

    /// Whether it should have had faults, and has no result.
    fn is_missing(&self) -> bool {
        let is_excused = !self.is_random_crashes()
            && self.left_out_as(Status::Unsupported) > 0
            && self.left_out_as(Status::Inconclusive) == 0;
        self.scenario.fault.is_some() && self.ok.is_empty() && !is_excused
    }
}

impl<'a> Design<'a> {
    /// A restart of every consumer.
    pub fn deploys(self) -> Option<&'a Group<'a>> {
        let is_alone = self.working_consumers() == 1;
        let lone = self.under(RESTART).filter(|_| is_alone);
        lone.or(self.under(ROLLING_RESTART))
    }

    /// Restarts whose first commit after the signal is rejected.
    pub fn failed_deploys(self) -> Option<&'a Group<'a>> {
        self.under(RESTART_COMMIT_REJECTED)
    }

    pub fn duplicates_per_deploy(self) -> Option<Estimate> {
        mean_estimate(&self.deploys()?.judged_each(Harm::Duplicates))
    }

    /// The killed worker's are the mean over every instant, which a few random kills only sample.
    pub fn duplicates_per_crash(self) -> Option<f64> {
        match self.worst_crash_duplicates().and(self.exposure()) {
            Some(exposure) => {
                Some(exposure.mean + exposure.survivors.map_or(0.0, |mean| mean.value))
            }
            None => Some(mean_estimate(&self.under(CRASH)?.judged_each(Harm::Duplicates))?.value),
        }
    }

    /// `None` unless it was crashed, and a trial lasted from one commit to the next.
    pub fn duplicates_in_the_average_crash(self) -> Option<f64> {
        self.crashes().filter(|_| self.has_whole_cycle())?;
        self.duplicates_per_crash()
    }

    pub fn month_for_ranking(self) -> Month {
        self.summary.results.month.unwrap_or(USUAL_MONTH)
    }

    /// Those of the month's deploys, and those of its crashes. A fault that never happens needs no figure.
    pub fn duplicates_in(self, month: Month) -> [Option<f64>; 2] {
        let per_deploy = self.duplicates_per_deploy().map(|mean| mean.value);
        let per_crash = self.duplicates_in_the_average_crash();
        [(month.deploys, per_deploy), (month.crashes, per_crash)].map(|(times, each)| {
            each.or((times == 0.0).then_some(0.0))
                .map(|each| times * each)
        })
    }

    pub fn duplicates_a_month(self) -> Option<f64> {
        self.duplicates_in(self.summary.results.month?)
            .into_iter()
            .sum()
    }

    /// In any one fault, or in a crash at the worst instant.
    pub fn worst_duplicates(self) -> Option<Worst> {
        let (deploy, other) = (self.worst_deploy(), self.worst_other_fault()?);
        Some(deploy.map_or(other, |deploy| Worst {
            records: deploy.records.max(other.records),
            gap: other.gap.or(deploy.gap),
        }))
    }

    pub fn worst_deploy(self) -> Option<Worst> {
        let deploys = || self.groups().filter(|group| group.is_deploy());
        let gap = self.gap_in(deploys());
        let seen = deploys().filter_map(Group::worst_duplicates).max();
        seen.or(gap.map(|_| 0))
            .map(|records| Worst { records, gap })
    }

    /// In a crash at the worst instant, or in any other fault but a deploy.
    pub fn worst_other_fault(self) -> Option<Worst> {
        let others = || self.groups().filter(|group| !group.is_deploy());
        let counted = others().filter(|group| !group.scenario.seeks_loss_only);
        let seen = counted.filter_map(Group::worst_duplicates).max();
        let is_short = !self.has_whole_cycle();
        self.groups().any(Group::has_faults).then(|| Worst {
            records: seen.max(self.worst_crash_duplicates()).unwrap_or(0),
            gap: self
                .gap_in(others())
                .or(is_short.then_some(Gap::NoWholeCycle)),
        })
    }

    /// A crash at the worst instant of the paced trials, where the consumers keep up.
    pub fn worst_crash_when_paced(self) -> Option<Worst> {
        let trials = || {
            self.paced()
                .into_iter()
                .flat_map(|group| group.ok.iter().copied())
        };
        let own = trials()
            .filter_map(Trial::own_peak)
            .max()
            .filter(|_| !self.falls_behind())?;
        let survivors = self
            .worst_crash_duplicates()
            .map(|_| self.survivors_that_replay())?;
        let has_cycle = trials().any(|trial| trial.commits_per_second.is_some());
        Some(Worst {
            records: own.saturating_mul(1 + survivors),
            gap: (!has_cycle).then_some(Gap::NoWholeCycle),
        })
    }

    /// In any one trial, or in a crash at the worst instant.
    pub fn worst_lost(self) -> Option<Worst> {
        let is_short = self.is_too_short_for_loss();
        Some(Worst {
            records: self.worst_apparent_loss()?,
            gap: self
                .gap_in(self.groups())
                .or(is_short.then_some(Gap::NoWholeCycle)),
        })
    }

    fn gap_in(self, mut groups: impl Iterator<Item = &'a Group<'a>>) -> Option<Gap> {
        groups.any(Group::is_missing).then_some(Gap::MissingFault)
    }
}
