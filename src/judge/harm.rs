//! Duplicates and losses. Handler runs are counted for every strategy. One that writes to a store
//! or a topic is judged by the effects found there.

use super::group::Group;
use crate::saved::trial::{Effects, FaultOutcome, Trial, Verdict};
use crate::stats::{self, Estimate};

impl Trial {
    /// Whether the trial lost records, could have, or refuted the claim.
    pub fn shows_harm(&self) -> bool {
        self.could_lose()
            || self.effects.is_some_and(|effects| effects.lost > 0)
            || self.verdict == Some(Verdict::Refuted)
    }

    /// Whether a commit landed after one with a higher offset.
    pub fn went_backwards(&self) -> bool {
        self.commits
            .as_ref()
            .is_some_and(|commits| commits.backwards > Some(0))
    }

    /// Whether the consumer skipped the whole backlog, so that no fault had anything to strike.
    pub fn never_began(&self) -> bool {
        self.handled == Some(0) && self.missed_faults > 0
    }
}

/// Duplicates or losses, which are counted alike.
#[derive(Clone, Copy)]
pub enum Harm {
    Duplicates,
    Lost,
}

impl Harm {
    pub const BOTH: [Self; 2] = [Self::Duplicates, Self::Lost];

    fn pick<T>(self, duplicates: T, lost: T) -> T {
        match self {
            Self::Duplicates => duplicates,
            Self::Lost => lost,
        }
    }

    fn of_fault(self, fault: &FaultOutcome) -> u64 {
        self.pick(fault.repeated_calls(), fault.lost)
    }

    fn of_trial(self, trial: &Trial) -> Option<u64> {
        self.pick(trial.duplicates, trial.lost)
    }

    fn of_effects(self, trial: &Trial) -> Option<u64> {
        trial.effects.map(|e| self.pick(e.duplicates, e.lost))
    }

    fn outside_faults(self, trial: &Trial) -> Option<u64> {
        let faults = trial
            .faults
            .iter()
            .map(|fault| self.pick(fault.duplicates, fault.lost));
        Some(faults.fold(self.of_trial(trial)?, u64::saturating_sub))
    }
}

impl Group<'_> {
    pub fn faults(&self) -> impl Iterator<Item = &FaultOutcome> {
        self.ok.iter().flat_map(|trial| &trial.faults)
    }

    pub fn has_faults(&self) -> bool {
        self.faults().next().is_some()
    }

    /// The records that each fault repeated or lost. Empty for aimed faults, which are no sample.
    pub fn each_fault(&self, harm: Harm) -> Vec<f64> {
        self.faults()
            .filter(|_| !self.scenario.is_aimed)
            .map(|fault| harm.of_fault(fault) as f64)
            .collect()
    }

    pub fn per_fault(&self, harm: Harm) -> Option<Estimate> {
        stats::mean_estimate(&self.each_fault(harm))
    }

    pub fn total(&self, harm: Harm) -> Option<u64> {
        self.sum(|trial| harm.of_trial(trial))
    }

    /// The part of the total that no fault accounts for: all of it, in a timed scenario.
    pub fn outside_faults(&self, harm: Harm) -> Option<u64> {
        self.sum(|trial| harm.outside_faults(trial))
    }

    pub fn effects(&self) -> Option<Effects> {
        Some(Effects {
            written: self.sum(|trial| Some(trial.effects?.written))?,
            duplicates: self.sum(|trial| Harm::Duplicates.of_effects(trial))?,
            lost: self.sum(|trial| Harm::Lost.of_effects(trial))?,
        })
    }

    /// As `each_fault`, but by effects where there are any. Those are counted once a trial, and so
    /// give each trial's mean.
    pub fn judged_each(&self, harm: Harm) -> Vec<f64> {
        if self.effects().is_none() || self.scenario.is_aimed {
            return self.each_fault(harm);
        }
        self.values(|trial| {
            let total = harm
                .of_effects(trial)
                .filter(|_| !trial.faults.is_empty())?;
            Some(total as f64 / trial.faults.len() as f64)
        })
    }

    /// The most duplicates of one fault. What cannot be split between faults counts as one fault's.
    pub fn worst_duplicates(&self) -> Option<u64> {
        self.ok
            .iter()
            .filter_map(|trial| trial.worst_duplicates())
            .max()
    }

    /// The most records that one trial lost.
    pub fn worst_lost(&self) -> Option<u64> {
        let lost = |trial: &&Trial| Harm::Lost.of_effects(trial).or(trial.lost);
        self.ok
            .iter()
            .filter(|trial| !trial.never_began())
            .filter_map(lost)
            .max()
    }

    /// One trial against a claim refutes it.
    pub fn verdict(&self) -> Option<Verdict> {
        let verdicts = self.ok.iter().filter_map(|trial| trial.verdict);
        verdicts.max_by_key(|&verdict| verdict == Verdict::Refuted)
    }
}
