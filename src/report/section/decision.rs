//! The table that the decision is read from, and the warnings that touch it.

use std::collections::{BTreeMap, BTreeSet};

use super::recommendation::described;
use super::table::Column::{Figure, Text};
use super::table::Section;
use crate::judge::choice::Choice;
use crate::judge::crashes::Loss;
use crate::judge::{Design, Group, Harm, Summary};
use crate::report::context;
use crate::report::format::{
    NOT_MEASURED, count, counted, duration, number, or_unmeasured, percent,
};
use crate::report::words::name;
use crate::saved::results::{Candidate, Results};

const TOO_SHORT: &str = "too short to tell";
/// Above this share of its capacity, a group is slow to work off a burst.
const NEAR_CAPACITY: f64 = 0.85;

pub fn table(choice: &Choice) -> Section {
    Section {
        title: match choice.environment.as_str() {
            "" => "The strategies".into(),
            environment => format!("The strategies, at {environment}"),
        },
        columns: vec![
            Text("Strategy"),
            Figure("Records/s"),
            Figure("p99"),
            Figure("Worst repeats"),
            Text("Can it lose?"),
            Text("A deploy repeats"),
        ],
        rows: choice.rows().into_iter().map(row).collect(),
        ..Section::default()
    }
}

fn row(design: Design) -> Vec<String> {
    let missing = |trials: Option<&Group>| {
        if trials.is_some() {
            TOO_SHORT
        } else {
            NOT_MEASURED
        }
        .to_owned()
    };
    let p99 = match design.p99() {
        _ if design.falls_behind() => "falls behind".into(),
        p99 => p99.map_or_else(|| missing(design.paced()), duration),
    };
    let repeats = or_unmeasured(design.worst_repeats(), |worst| {
        format!(
            "{}{}",
            if design.has_whole_cycle() {
                ""
            } else {
                "over "
            },
            count(worst)
        )
    });
    let loss = match (design.worst_loss(), design.loss()) {
        (Some(lost @ 1..), _) => format!("yes, {}", count(lost)),
        _ if !design.strategy.claims.forbids_loss() => "by design".into(),
        (Some(_), Loss::AtNoInstant(_)) => "no".into(),
        (Some(_), _) => "not seen".into(),
        (None, _) => NOT_MEASURED.into(),
    };
    let rate = design
        .throughput()
        .map_or_else(|| missing(design.steady()), |rate| number(rate.value));
    vec![described(design), rate, p99, repeats, loss, deploy(design)]
}

fn deploy(design: Design) -> String {
    let mean = |group: Option<&Group>| {
        Some(group?.judged_per_fault(Harm::Duplicates)?.value.ceil() as u64)
    };
    match design.deploys().map(mean).into() {
        (Some(clean), Some(rejected)) if rejected > clean => {
            format!("{}; {} if a commit fails", count(clean), count(rejected))
        }
        (None, Some(rejected)) => format!("{} if a commit fails", count(rejected)),
        (clean, _) => or_unmeasured(clean, count),
    }
}

pub fn warnings(results: &Results, cells: &[Summary], choices: &[Choice]) -> Vec<String> {
    let mut warnings = [context::gaps(results), results.warnings.clone()].concat();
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
        warnings.extend(
            design
                .was_spared()
                .then(|| format!("No kill has confirmed {}.", described(design))),
        );
    }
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

pub fn tuning(results: &Results) -> Section {
    let row = |candidate: &Candidate| {
        Some(vec![
            name(results.strategies.get(candidate.strategy)?),
            format!("{}={}", candidate.cadence.name, candidate.cadence.value),
            or_unmeasured(candidate.records_per_second, number),
            or_unmeasured(candidate.worst_duplicates, count),
        ])
    };
    Section {
        title: "Cadences that were tried".into(),
        intro: "One short trial each. The repeats are one worker's own, in a crash at the worst instant.".into(),
        columns: vec![Text("Strategy"), Text("Cadence"), Figure("Records/s"), Figure("Worst repeats")],
        rows: results.tuning.iter().flatten().filter_map(row).collect(),
        ..Section::default()
    }
}
