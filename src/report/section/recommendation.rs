//! The recommendation for each environment, and which designs meet the limits.

use crate::judge::choice::Choice;
use crate::judge::{Design, Summary};
use crate::report::format::{count, counted, number};
use crate::saved::results::Limits;
use commitbench_core::page::Column::Text;
use commitbench_core::page::Section;

const LISTED: usize = 4;

pub fn limits_in_words(limits: &Limits) -> Option<String> {
    let parts = [
        limits
            .max_duplicates
            .map(|most| format!("at most {} in any fault", counted(most, "duplicate"))),
        limits
            .max_lost
            .map(|most| format!("at most {} lost in any trial or crash", count(most))),
        limits
            .min_throughput
            .map(|least| format!("at least {} records/s", number(least))),
        limits
            .max_p99
            .map(|most| format!("an end-to-end p99 of at most {most}")),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join(", ")).filter(|text| !text.is_empty())
}

/// Such as "a, b and c". Only the first few are named.
pub fn listed(designs: &[Design]) -> String {
    let mut names = Vec::from_iter(designs.iter().take(LISTED).map(|d| d.full_name()));
    names.extend((designs.len() > LISTED).then(|| format!("{} more", designs.len() - LISTED)));
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// `None` unless environments were swept.
pub fn by_environment(choices: &[Choice]) -> Option<Section> {
    let row = |choice: &Choice| {
        let name = match choice.recommended() {
            Some(design) if choice.ranking.provisional => design.full_name() + " (provisional)",
            Some(design) => design.full_name(),
            None => "none".into(),
        };
        vec![choice.environment.clone(), name, listed(choice.ties())]
    };
    (choices.len() > 1).then(|| Section {
        title: "Recommendations".into(),
        columns: ["Environment", "Recommended", "Tied with"].map(Text).into(),
        rows: choices.iter().map(row).collect(),
        ..Section::default()
    })
}

pub fn against_limits(summary: &Summary, cells: &[Summary]) -> Vec<Section> {
    let row = |design: Design| {
        let mut verdict = match design.objections(cells).join("; ").as_str() {
            "" => "yes".into(),
            objections => format!("no: {objections}"),
        };
        if design.is_judged_by_effects() {
            verdict += " (judged by effects)";
        }
        vec![design.name_with_threads(), verdict]
    };
    Vec::from_iter(summary.results.limits.any().then(|| Section {
        title: "Against the limits".into(),
        columns: ["Strategy", "Meets them"].map(Text).into(),
        rows: summary.designs().map(row).collect(),
        ..Section::default()
    }))
}
