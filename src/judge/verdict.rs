//! Whether a design keeps its claim.
//!
//! A built-in strategy is known, so what a crash would do to it is as good as what one did. A
//! user's program may bring a record back or skip a repeat, so only real harm refutes it.

use super::cell::Design;
use super::group::Group;
use crate::model::program::Reach;
use crate::saved::program::Program;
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
    NoFault,
    NeverCommitted,
    CommitsUnseen,
    /// No trial lasted from one commit to the next.
    TooShort,
    /// Only its log shows a loss, and the lines may have been in a logger's buffer.
    LinesMissing,
    /// A commit covered a record that was not done, and no kill came while it still was not.
    CommitsAhead,
    /// No write to its PostgreSQL could be stalled.
    Bypassed,
    /// It forbids repeats, and no kill had records sent again.
    NoRedelivery,
    /// It forbids repeats, and rows changed in columns that the query does not select.
    HiddenChanges,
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
    let breaks_loss = claim.forbids_loss() && lost > 0;
    let breaks_repeats = claim.forbids_duplicates() && repeated > 0;
    match (breaks_loss, breaks_repeats) {
        _ if claim == Guarantee::None || trial.never_began() => None,
        (true, false) if trial.lines_missing => None,
        (false, false) => Some(trial::Verdict::Confirmed),
        _ => Some(trial::Verdict::Refuted),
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

    pub fn is_refuted(self) -> bool {
        matches!(self.verdict(), Some(Verdict::Refuted(..)))
    }

    /// `None` if it claims nothing.
    pub fn verdict(self) -> Option<Verdict<'a>> {
        let refuting = self
            .witness()
            .filter(|(_, trial)| trial.verdict == Some(trial::Verdict::Refuted));
        (self.strategy.claims != Guarantee::None).then(|| match refuting {
            Some((group, trial)) => Verdict::Refuted(group, trial),
            None => self.doubt().map_or(Verdict::Held, Verdict::Unknown),
        })
    }

    /// The first reason why a claim that nothing refuted cannot be said to hold.
    fn doubt(self) -> Option<Doubt<'a>> {
        let claims = self.strategy.claims;
        let mut left_out = self.groups().flat_map(|group| &group.left_out);
        if let Some(trial) = left_out.find(|trial| trial.status == Status::Inconclusive) {
            return Some(Doubt::Inconclusive(
                trial.reason.as_deref().unwrap_or_default(),
            ));
        }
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
        let is_tried = self.groups().any(|group| {
            group.faults().next().is_some()
                || group
                    .ok
                    .iter()
                    .any(|trial| trial.probes.is_some_and(|probes| probes.commits > 0))
        });
        let could_repeat =
            self.is_program() && claims.forbids_duplicates() && self.own_peak() != Some(0);
        let checks = [
            (
                claims.forbids_loss() && self.missing_lines().is_some(),
                Doubt::LinesMissing,
            ),
            (never_committed, Doubt::NeverCommitted),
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
        checks
            .into_iter()
            .find_map(|(applies, doubt)| applies.then_some(doubt))
    }
}
