//! What a reader must know beside the answer.

use std::collections::{BTreeMap, BTreeSet};

use super::recommendation::described;
use crate::judge::choice::Choice;
use crate::judge::{Group, Summary};
use crate::report::context;
use crate::report::format::{counted, percent};
use crate::report::words::name;
use crate::saved::results::Results;
use crate::saved::trial::Status;

/// Above this share of its capacity, a group is slow to work off a burst.
const NEAR_CAPACITY: f64 = 0.85;

/// The gravest come first.
pub fn all(results: &Results, cells: &[Summary], choices: &[Choice]) -> Vec<String> {
    let mut warnings = context::gaps(results);
    warnings.extend(left_out(results).chain(results.warnings.clone()));
    for &design in choices.iter().filter_map(|choice| choice.best.first()) {
        let load = design.utilisation().filter(|&share| share > NEAR_CAPACITY);
        let load = load.map(|share| {
            format!(
                "at {} of its capacity, and slow to work off a burst",
                percent(share)
            )
        });
        let warning = design
            .over_capacity()
            .map(|text| text + ". Give your own rate as --throughput")
            .or(load);
        warnings.extend(warning.map(|text| format!("{} is {text}.", described(design))));
    }
    warnings.extend(cells.iter().flat_map(Summary::groups).filter_map(backwards));
    // Findings of the trials that give rates and latencies.
    let mut findings: BTreeMap<String, (u64, BTreeSet<String>)> = BTreeMap::new();
    for group in cells
        .iter()
        .flat_map(Summary::groups)
        .filter(|group| group.scenario.fault.is_none())
    {
        for (finding, trials) in group.findings() {
            let (all, names) = findings.entry(finding).or_default();
            *all += trials;
            names.insert(name(group.strategy));
        }
    }
    warnings.extend(findings.into_iter().map(|(finding, (trials, names))| {
        let whose = match names.len() {
            ..=3 => Vec::from_iter(names).join(", "),
            many => counted(many as u64, "strategy"),
        };
        format!(
            "In {} of {whose}: {finding}",
            counted(trials, "timed trial")
        )
    }));
    warnings.dedup();
    warnings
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
         That loses nothing, and the repeats shown allow for it.{}",
        group.scenario.name,
        group.name(),
        history.unwrap_or_default()
    ))
}
