//! What each strategy claims, and what was seen under each scenario.

use super::table::Column::{Named, Text};
use super::table::Section;
use crate::report::format::{NOT_MEASURED, averaged, count, counted, number, percent};
use crate::report::summary::{Design, Group, Harm, Scenario, Summary, name};
use crate::saved::trial::{Status, Verdict};
use crate::stats::unseen_bound;

/// More columns than this fit neither a page nor a terminal.
const SCENARIOS_PER_TABLE: usize = 3;

pub fn in_words(summary: &Summary) -> Vec<Section> {
    let intro = "What the random faults did. Where every crash could not be computed, a bound gives the highest \
        share of faults that could lose records and still show no loss here, at 95% confidence.";
    tables(summary, "Guarantees observed", intro, observed)
}

pub fn in_brief(summary: &Summary) -> Vec<Section> {
    let intro = "Mean duplicates per fault (worst), and any records lost, in all faults.";
    let faults = || {
        summary
            .groups()
            .map(|group| group.faults().count())
            .filter(|&n| n > 0)
    };
    let each = match (faults().min(), faults().max()) {
        (Some(least), Some(most)) if least < most => {
            format!(" Each figure rests on {least} to {most} faults.")
        }
        (Some(least), _) => format!(" Each figure rests on {}.", counted(least as u64, "fault")),
        _ => String::new(),
    };
    let intro = &format!("{intro}{each}");
    tables(summary, "Duplicates and losses", intro, brief)
}

fn tables(
    summary: &Summary,
    title: &str,
    intro: &str,
    entry: fn(&Group) -> String,
) -> Vec<Section> {
    let has_faults = |scenario: &&Scenario| scenario.info.samples_faults();
    let mut shown: Vec<_> = summary.scenarios.iter().filter(has_faults).collect();
    if shown.is_empty() {
        shown.extend(summary.scenarios.iter().filter(|s| !s.info.is_aimed));
    }
    let table = |(part, scenarios): (usize, &[&Scenario])| {
        let mut columns = vec![Text("Strategy")];
        columns.extend((part == 0).then_some(Text("Claim")));
        columns.extend(scenarios.iter().map(|s| Named(s.info.name.clone())));
        let row = |(place, design): (usize, Design)| {
            let mut row = vec![name(design.strategy)];
            row.extend((part == 0).then(|| claim(design)));
            let groups = scenarios.iter().map(|scenario| &scenario.groups[place]);
            row.extend(
                groups.map(|group| absent(group).map_or_else(|| entry(group), String::from)),
            );
            row
        };
        Section {
            title: format!("{title}{}", if part == 0 { "" } else { ", continued" }),
            intro: if part == 0 { intro } else { "" }.into(),
            columns,
            rows: summary.designs().enumerate().map(row).collect(),
            ..Section::default()
        }
    };
    shown
        .chunks(SCENARIOS_PER_TABLE)
        .enumerate()
        .map(table)
        .collect()
}

pub fn claim(design: Design) -> String {
    let is_tried = design
        .groups()
        .any(|group| group.verdict() == Some(Verdict::Confirmed));
    let verdict = match (design.is_refuted(), is_tried) {
        (true, _) => ": REFUTED",
        (false, true) if design.every_crash().is_some_and(|every| every.cycles == 0) => {
            ": too short to tell"
        }
        (false, true) if design.groups().any(|group| group.faults().next().is_some()) => ": held",
        (false, true) => ": no fault tried",
        (false, false) => "",
    };
    format!("{}{verdict}", design.strategy.claims.label())
}

fn absent(group: &Group) -> Option<&'static str> {
    if group.faults().next().is_none()
        && group.ok.iter().any(|trial| trial.missed_faults > 0)
        && group.judged_total(Harm::Lost) == Some(0)
    {
        return Some("no fault fired");
    }
    group.ok.is_empty().then(|| match group.left_out.len() {
        0 => NOT_MEASURED,
        all if group.left_out_as(Status::Unsupported) == all => "unsupported",
        _ => "inconclusive",
    })
}

/// One group's losses and duplicates, as a clause.
pub fn observed(group: &Group) -> String {
    let faults = group.faults().count() as u64;
    let fault = group.scenario.fault.as_deref().filter(|_| faults > 0);
    let tries = fault.map_or(counted(group.ok.len() as u64, "trial"), |fault| {
        counted(faults, fault)
    });
    let computed = group
        .ok
        .iter()
        .filter_map(|trial| trial.every_crash)
        .filter(|every| every.cycles + every.worst_lost > 0);
    let at_risk = computed.map(|every| every.worst_lost).max();
    let effects = group.effects().is_some();
    let (unit, repeat) = if effects {
        ("effect", "repeated effects")
    } else {
        ("record", "duplicates")
    };
    let mut parts =
        Vec::from_iter((group.verdict() == Some(Verdict::Refuted)).then(|| "claim REFUTED".into()));
    parts.push(
        match (group.judged_total(Harm::Lost), unseen_bound(faults)) {
            (None, _) => "losses not measured".into(),
            (Some(0), _) if at_risk > Some(0) => format!(
                "could lose {}, though {tries} lost none",
                counted(at_risk.unwrap_or(0), "record")
            ),
            // The bound is for where nothing better is known.
            (Some(0), bound) if bound.is_none() || at_risk.is_some() => {
                format!("no loss seen in {tries}")
            }
            (Some(0), bound) => {
                format!(
                    "no loss seen in {tries} (95% bound: {} of them)",
                    percent(bound.unwrap_or(1.0))
                )
            }
            (Some(lost), _) => format!("{} LOST in {tries}", counted(lost, unit)),
        },
    );
    let each = |mean: f64, what: &str| {
        format!("{} per {}", averaged(mean, what), fault.unwrap_or("fault"))
    };
    parts.extend(group.judged_total(Harm::Duplicates).map(|total| {
        match group
            .judged_per_fault(Harm::Duplicates)
            .filter(|mean| mean.max > 0.0)
        {
            _ if total == 0 => format!("no {repeat} seen"),
            Some(mean) if effects => each(mean.value, repeat),
            Some(mean) => format!("{}, worst {}", each(mean.value, repeat), number(mean.max)),
            None => format!("{} {repeat} outside any fault", count(total)),
        }
    }));
    let reruns = group
        .per_fault(Harm::Duplicates)
        .filter(|mean| effects && mean.max > 0.0);
    parts.extend(reruns.map(|mean| each(mean.value, "repeated handler runs")));
    parts.join("; ")
}

fn brief(group: &Group) -> String {
    let lost = match group.judged_total(Harm::Lost) {
        None => Some("loss n/a".into()),
        Some(0) => None,
        Some(lost) => Some(format!("{} LOST", count(lost))),
    };
    let duplicates = group
        .judged_per_fault(Harm::Duplicates)
        .map(|mean| match group.effects() {
            Some(_) => format!("{} effects", number(mean.value)),
            None => format!("{} ({})", number(mean.value), number(mean.max)),
        });
    let parts = Vec::from_iter(duplicates.into_iter().chain(lost));
    if parts.is_empty() {
        "0 lost".into()
    } else {
        parts.join(", ")
    }
}
