//! What a reader must know beside the answer.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::at_environment;
use super::phrases::listed;
use super::shortfall::longer_paced_trials;
use crate::judge::choice::Choice;
use crate::judge::{Design, Group, Summary};
use crate::report::context;
use crate::report::format::{counted, percent};
use crate::saved::results::Results;
use crate::saved::trial::Status;
use crate::stats::Estimate;

/// The gravest come first.
pub fn all<'a>(results: &Results, cells: &'a [Summary<'a>], choices: &[Choice]) -> Vec<String> {
    let mut warnings = context::missing_trials(results);
    warnings.extend(left_out(results).chain(results.warnings.clone()));
    let at_high_load =
        |choice: &Choice| Some(at_environment(choice, high_load(choice.recommended()?)?));
    warnings.extend(choices.iter().filter_map(at_high_load));
    warnings.extend(groups_that_ran(cells).filter_map(backwards));
    warnings.extend(unsettled(cells));
    warnings.extend(timed_findings(cells));
    warnings.dedup();
    warnings
}

/// In brief, those that change what a figure of these cells means.
pub fn for_the_slide<'a>(cells: &'a [Summary<'a>]) -> Vec<String> {
    // A design that falls behind has no p99 to qualify.
    let timed = |design: Design<'a>| {
        [
            design.steady(),
            design.paced().filter(|_| !design.falls_behind()),
        ]
    };
    let timed = cells
        .iter()
        .flat_map(Summary::designs)
        .flat_map(timed)
        .flatten();
    let findings = BTreeSet::from_iter(timed.flat_map(|group| group.findings().into_keys()));
    // What follows a finding's first sentence is its remedy.
    let brief = |text: &String| {
        format!(
            "{}.",
            text.split(". ")
                .next()
                .unwrap_or_default()
                .trim_end_matches('.')
        )
    };
    let of_trials = findings
        .iter()
        .map(|finding| format!("In at least one trial: {}", brief(finding)));
    let of_run = cells[0].results.warnings.iter().map(brief);
    of_trials.chain(of_run).collect()
}

fn groups_that_ran<'a>(cells: &'a [Summary<'a>]) -> impl Iterator<Item = &'a Group<'a>> {
    cells
        .iter()
        .flat_map(Summary::groups)
        .filter(|group| !group.is_copy())
}

fn unsettled<'a>(cells: &'a [Summary<'a>]) -> Option<String> {
    let is_bound = |design: &Design| {
        !design.falls_behind() && design.p99().is_some_and(Estimate::is_lower_bound)
    };
    let designs = Vec::from_iter(cells.iter().flat_map(Summary::designs).filter(is_bound));
    let flags = longer_paced_trials(designs.first()?.summary);
    let whose = match cells.len() {
        1 => format!("The p99 of {}", listed(&designs)),
        _ => "A p99 that is marked \"over\"".into(),
    };
    Some(format!(
        "{whose} is only a lower bound, because the trial was too short to find the true value. \
         Near capacity, or with rare blocking commits, that takes long. To measure for longer, {flags}."
    ))
}

fn high_load(design: Design) -> Option<String> {
    let name = design.full_name();
    Some(match design.over_capacity() {
        Some(over) => format!("{name} is {over}. Give your own rate as --throughput."),
        None => format!(
            "{name} runs at {} of its capacity, so it will be slow to recover from a burst.",
            percent(design.high_utilisation()?)
        ),
    })
}

/// The findings of the trials that give rates and latencies.
fn timed_findings<'a>(cells: &'a [Summary<'a>]) -> impl Iterator<Item = String> {
    let mut findings: BTreeMap<String, (u64, BTreeSet<String>)> = BTreeMap::new();
    for group in groups_that_ran(cells).filter(|group| group.scenario.fault.is_none()) {
        for (finding, trials) in group.findings() {
            let (all, names) = findings.entry(finding).or_default();
            *all += trials;
            names.insert(group.name());
        }
    }
    findings.into_iter().map(|(finding, (trials, names))| {
        let whose = match names.len() {
            ..=3 => Vec::from_iter(names).join(", "),
            many => counted(many as u64, "strategy"),
        };
        let trials = counted(trials, "trial");
        format!("In {trials} of {whose}: {finding}")
    })
}

/// The first reason of each kind. The report's detail has the rest.
fn left_out(results: &Results) -> impl Iterator<Item = String> {
    [Status::Inconclusive, Status::Unsupported]
        .into_iter()
        .filter_map(|status| {
            let trial = results.trials.iter().find(|trial| trial.status == status)?;
            let reason = trial.reason.as_deref()?;
            Some(format!(
                "{} under {} was {status}: {reason}",
                trial.strategy, trial.scenario
            ))
        })
}

fn backwards(group: &Group) -> Option<String> {
    let trial = group.ok.iter().find(|trial| trial.went_backwards())?;
    let history = trial
        .history
        .as_ref()
        .map(|folder| format!(" The events are in {folder}."));
    Some(format!(
        "Under {}, the committed offset of {} went backwards: a commit landed after one that was further on. \
         That loses nothing, and the duplicates shown allow for it.{}",
        group.scenario.name,
        group.name(),
        history.unwrap_or_default()
    ))
}
