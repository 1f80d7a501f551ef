//! What each strategy claims, and what was seen under each scenario.

use super::table::Column::{Named, Text};
use super::table::Section;
use crate::judge::verdict::{Doubt, Verdict};
use crate::judge::{Design, Group, Harm, Scenario, Summary};
use crate::report::format::{NOT_MEASURED, count, counted, number};
use crate::report::words::name;
use crate::saved::trial::Status;

/// More columns than this fit neither a page nor a terminal.
const SCENARIOS_PER_TABLE: usize = 3;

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
    let (title, intro) = ("Duplicates and losses", &format!("{intro}{each}"));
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
                groups.map(|group| absent(group).map_or_else(|| brief(group), String::from)),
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
    let verdict = match design
        .verdict()
        .filter(|_| design.trials().next().is_some())
    {
        Some(Verdict::Held) => ": held",
        Some(Verdict::Refuted(..)) => ": REFUTED",
        Some(Verdict::Unknown(Doubt::TooShort)) => ": too short to tell",
        Some(Verdict::Unknown(Doubt::NoFault)) => ": no fault tried",
        Some(Verdict::Unknown(_)) => ": could not tell",
        None => "",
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
