//! The choice in detail: who meets the limits.

use super::table::Column::Text;
use super::table::Section;

use crate::judge::choice::{Choice, split};
use crate::judge::{Design, Summary, label};
use crate::report::format::{count, counted, number};
use crate::saved::results::Limits;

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

/// The strategy, with the swept values that were chosen for it.
pub fn described(design: Design) -> String {
    match label(split(design.cell()).0).as_str() {
        "" => design.rated_name(),
        chosen => format!("{} [{chosen}]", design.rated_name()),
    }
}

pub fn listed(designs: &[Design]) -> String {
    let mut names = Vec::from_iter(designs.iter().take(LISTED).copied().map(described));
    names.extend((designs.len() > LISTED).then(|| format!("{} more", designs.len() - LISTED)));
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// Empty unless environments were swept.
pub fn by_environment(choices: &[Choice]) -> Option<Section> {
    let row = |choice: &Choice| match choice.best.split_first() {
        Some((&design, ties)) => {
            let provisional = if choice.provisional {
                " (provisional)"
            } else {
                ""
            };
            vec![
                choice.environment.clone(),
                described(design) + provisional,
                listed(ties),
            ]
        }
        None => vec![choice.environment.clone(), "none".into(), String::new()],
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
        let objections = design.objections(cells);
        let by_effects = design.groups().any(|group| group.effects().is_some());
        let judged = if by_effects {
            " (judged by effects)"
        } else {
            ""
        };
        let verdict = match objections.join("; ").as_str() {
            "" => format!("yes{judged}"),
            objections => format!("no: {objections}{judged}"),
        };
        vec![design.rated_name(), verdict]
    };
    Vec::from_iter(limits_in_words(&summary.results.limits).map(|_| Section {
        title: "Against the limits".into(),
        columns: ["Strategy", "Meets them"].map(Text).into(),
        rows: summary.designs().map(row).collect(),
        ..Section::default()
    }))
}
