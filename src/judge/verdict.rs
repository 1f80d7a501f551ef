//! Whether a design keeps its claim.
//!
//! A built-in strategy is known, so what a crash would do to it is as good as what one did. A
//! user's program may bring a record back or skip a repeat, so only real harm refutes it.

use std::collections::BTreeSet;

use super::cell::Design;
use super::group::Group;
use crate::model::program::Reach;
use crate::saved::program::Program;
use crate::saved::results::ScenarioInfo;
use crate::saved::trial::{self, Status, Trial};
use commitbench_core::guarantee::Guarantee;

#[derive(Clone, Copy)]
pub enum Verdict<'a> {
    Held,
    /// With the trial that shows it best.
    Refuted(&'a Group<'a>, &'a Trial),
    Unknown(Doubt<'a>),
}

#[derive(Clone, Copy)]
pub enum Doubt<'a> {
    /// With the trial's reason.
    Inconclusive(&'a str),
    CutShort,
    NoFault,
    /// Its fault never came.
    Missed(&'a ScenarioInfo),
    NoLaterCommit(&'a ScenarioInfo),
    NeverCommitted,
    CommitsUnseen,
    /// No trial held a whole commit cycle.
    TooShort,
    /// Lines are missing, and a trial found this cause for them to die in a buffer.
    Buffers(&'a str),
    /// A commit passed a record that was not done, and no kill came while it still was not.
    CommitsAhead,
    /// No write to its PostgreSQL could be stalled.
    Bypassed,
    /// It forbids repeats, and no kill had records sent again.
    NoRedelivery,
    /// It forbids repeats, and rows changed in columns that the query does not select.
    HiddenChanges,
}

/// What came of one scenario.
#[derive(Clone, Copy)]
pub enum Outcome<'a> {
    Held,
    Refuted,
    /// With the reason.
    NotTried(&'a str),
    Unknown(Doubt<'a>),
}

/// What one trial says of a claim.
pub fn of_trial(claim: Guarantee, is_program: bool, trial: &Trial) -> Option<trial::Verdict> {
    let could = trial
        .every_crash
        .filter(|_| !is_program)
        .unwrap_or_default();
    let lost = trial.lost? + could.worst_lost + trial.effects.map_or(0, |effects| effects.lost);
    let repeated = (trial.effects).map_or(trial.duplicates? + could.worst_duplicates, |effects| {
        effects.duplicates
    });
    let is_refuted = claim.forbids_loss() && lost > 0 || claim.forbids_repeats() && repeated > 0;
    (claim != Guarantee::None && !trial.never_began()).then_some(match is_refuted {
        true => trial::Verdict::Refuted,
        false => trial::Verdict::Confirmed,
    })
}

fn count_steps<'a>(trials: impl Iterator<Item = &'a &'a Trial>) -> usize {
    BTreeSet::from_iter(trials.map(|trial| trial.step)).len()
}

impl<'a> Group<'a> {
    /// How many steps of a record's work the scenario was to strike. 0 if it does not go by steps.
    pub fn planned_steps(&self) -> usize {
        let programs = self.ok.iter().filter_map(|trial| trial.program.as_ref());
        programs.map(|program| program.steps).max().unwrap_or(0)
    }

    /// How many of those steps were struck. A rare request, such as a pool's ping, may be learnt
    /// as a step and never come again. That leaves the step untried, and is no cause for doubt.
    pub fn steps(&self) -> usize {
        let was_struck =
            |trial: &&&Trial| !trial.faults.is_empty() && trial.nothing_to_strike.is_none();
        count_steps(self.ok.iter().filter(was_struck)).min(self.planned_steps())
    }

    /// The trials whose fault missed, at steps where no other trial's fired.
    fn missed(&self) -> impl Iterator<Item = &'a Trial> {
        self.ok.iter().copied().filter(|trial| {
            let mut of_step = self.ok.iter().filter(|other| other.step == trial.step);
            trial.missed_faults > 0 && of_step.all(|other| other.faults.is_empty())
        })
    }

    /// To hold, its faults must have struck at every step, and later commits must have passed what they touched.
    pub fn outcome(&self) -> Outcome<'a> {
        let reason = |trial: &&'a Trial| trial.reason.as_deref().unwrap_or_default();
        let failed = self
            .left_out
            .iter()
            .find(|trial| trial.status == Status::Inconclusive);
        if self.verdict() == Some(trial::Verdict::Refuted) {
            Outcome::Refuted
        } else if let Some(failed) = failed {
            Outcome::Unknown(Doubt::Inconclusive(reason(failed)))
        } else if self.ok.is_empty() {
            let unsupported = self.left_out.first().map(reason);
            unsupported.map_or(Outcome::Unknown(Doubt::CutShort), Outcome::NotTried)
        } else if count_steps(self.ok.iter().chain(&self.left_out)) < self.planned_steps() {
            Outcome::Unknown(Doubt::CutShort)
        } else if self.ok.iter().any(|trial| trial.lacks_later_commits()) {
            Outcome::Unknown(Doubt::NoLaterCommit(self.scenario))
        } else if self.missed().next().is_some() {
            let why = self
                .missed()
                .find_map(|trial| trial.nothing_to_strike.as_deref());
            why.map_or(
                Outcome::Unknown(Doubt::Missed(self.scenario)),
                Outcome::NotTried,
            )
        } else {
            Outcome::Held
        }
    }
}

impl<'a> Design<'a> {
    pub fn is_program(self) -> bool {
        self.strategy.cadence.is_program()
    }

    /// What each trial learnt about the program, the inconclusive ones too.
    pub fn programs(self) -> impl Iterator<Item = &'a Program> {
        let trials = self
            .groups()
            .flat_map(|group| group.ok.iter().chain(&group.left_out));
        trials.filter_map(|trial| trial.program.as_ref())
    }

    /// The scenarios that have a say in the verdict.
    pub fn judged_groups(self) -> impl Iterator<Item = &'a Group<'a>> {
        self.groups().filter(|group| !group.scenario.has_no_verdict)
    }

    pub fn is_refuted(self) -> bool {
        matches!(self.verdict(), Some(Verdict::Refuted(..)))
    }

    /// Why a gate could not tell. A run that measures need not gather as much evidence.
    pub fn gate_doubt(self) -> Option<Doubt<'a>> {
        match self.summary.results.gate.as_ref().and(self.verdict()) {
            Some(Verdict::Unknown(doubt)) => Some(doubt),
            _ => None,
        }
    }

    /// `None` if it claims nothing.
    pub fn verdict(self) -> Option<Verdict<'a>> {
        let refuting = self
            .witness()
            .filter(|(_, trial)| trial.verdict == Some(trial::Verdict::Refuted));
        // A buffer that one trial noticed is there in the others too.
        let buffers = self
            .programs()
            .find_map(|program| program.buffering.as_deref());
        (self.strategy.claims != Guarantee::None).then(|| match (refuting, buffers) {
            (Some((_, trial)), Some(cause))
                if trial.lost > Some(0) && self.strategy.claims.forbids_loss() =>
            {
                Verdict::Unknown(Doubt::Buffers(cause))
            }
            (Some((group, trial)), _) => Verdict::Refuted(group, trial),
            (None, _) => self.doubt().map_or(Verdict::Held, Verdict::Unknown),
        })
    }

    /// The first reason why a claim that nothing refuted cannot be said to hold.
    fn doubt(self) -> Option<Doubt<'a>> {
        let (claims, is_gate) = (self.strategy.claims, self.summary.results.gate.is_some());
        let doubts = Vec::from_iter(self.judged_groups().filter_map(
            |group| match group.outcome() {
                Outcome::Unknown(doubt @ Doubt::Inconclusive(_)) => Some(doubt),
                // A run that measures reports the faults that fired. A gate must have them all.
                Outcome::Unknown(doubt) if is_gate => Some(doubt),
                _ => None,
            },
        ));
        let (every, probes) = (self.every_crash(), self.probes());
        let never_committed = self.is_program()
            && self.trials().any(|trial| trial.handled > Some(0))
            && self.trials().all(|trial| {
                trial
                    .wire_commits
                    .as_ref()
                    .is_some_and(|commits| commits.requested == 0)
            });
        let is_ahead = every.is_some_and(|every| every.worst_lost > 0)
            || probes.is_some_and(|probes| probes.ahead_of_effects > 0);
        let is_tried = self.judged_groups().any(|group| {
            group.faults().next().is_some()
                || group
                    .ok
                    .iter()
                    .any(|trial| trial.probes.is_some_and(|probes| probes.commits > 0))
        });
        let could_repeat =
            self.is_program() && claims.forbids_repeats() && self.own_peak() != Some(0);
        let checks = [
            (
                claims.forbids_loss()
                    && self
                        .programs()
                        .any(|program| program.reach == Reach::Bypassed),
                Doubt::Bypassed,
            ),
            (!is_tried, Doubt::NoFault),
            (
                self.is_program()
                    && every.is_none()
                    && probes.is_none_or(|probes| probes.commits == 0),
                Doubt::CommitsUnseen,
            ),
            (self.is_too_short_for_loss(), Doubt::TooShort),
            (
                claims.forbids_loss() && is_ahead && !self.brings_records_back(),
                Doubt::CommitsAhead,
            ),
            (
                could_repeat && !self.had_records_sent_again(),
                Doubt::NoRedelivery,
            ),
            (
                could_repeat && self.programs().any(|program| program.hidden_changes > 0),
                Doubt::HiddenChanges,
            ),
        ];
        let inconclusive = doubts
            .iter()
            .find(|doubt| matches!(doubt, Doubt::Inconclusive(_)));
        (inconclusive.copied())
            .or(never_committed.then_some(Doubt::NeverCommitted))
            .or(doubts.first().copied())
            .or(checks
                .into_iter()
                .find_map(|(applies, doubt)| applies.then_some(doubt)))
    }
}
