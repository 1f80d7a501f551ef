//! The choice in detail: who meets the limits, and the settings to paste.

use super::table::Column::Text;
use super::table::Section;
use crate::model::kinds::{Cadence, Guarantee};
use crate::model::workload::DEFAULT_INTERVAL;
use crate::report::format::{count, counted, number, plain};
use crate::report::summary::choice::{Choice, is_property, split};
use crate::report::summary::{Design, Summary, label, name};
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
    match label(split(design.summary.cell).0).as_str() {
        "" => design.rated_name(),
        chosen => format!("{} [{chosen}]", design.rated_name()),
    }
}

pub fn listed(designs: &[Design]) -> String {
    let names = Vec::from_iter(designs.iter().take(LISTED).copied().map(described)).join(", ");
    match designs.len().saturating_sub(LISTED) {
        0 => names,
        more => format!("{names} and {more} more"),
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

/// A properties snippet for each distinct recommendation.
pub fn settings(choices: &[Choice]) -> Vec<String> {
    let mut snippets = Vec::new();
    for snippet in choices
        .iter()
        .filter_map(|choice| choice.best.first())
        .copied()
        .map(snippet)
    {
        if !snippets.contains(&snippet) {
            snippets.push(snippet);
        }
    }
    snippets
}

fn snippet(design: Design) -> String {
    let (strategy, cell) = (design.strategy, design.summary.cell);
    let (workload, mut settings) = (&cell.workload, strategy.settings.clone());
    let cadence = match strategy.cadence {
        Cadence::EachRecord => Some("each record".into()),
        Cadence::EachBatch => {
            let timer = workload
                .commit_interval
                .map(|interval| format!(" or {interval}, whichever comes first"));
            let order = if strategy.claims == Guarantee::AtMostOnce {
                ", before handling them"
            } else {
                ""
            };
            Some(format!(
                "every {}{}{order}",
                counted(workload.batch_size, "record"),
                timer.unwrap_or_default()
            ))
        }
        Cadence::Interval => Some(format!(
            "every {}",
            workload.commit_interval.unwrap_or(DEFAULT_INTERVAL)
        )),
        Cadence::ClientTimer => {
            let millis = workload.auto_commit_interval.0.as_millis();
            settings.insert("auto.commit.interval.ms".into(), millis.to_string());
            None
        }
        Cadence::Never | Cadence::Unknown => None,
    };
    for swept in cell.swept.iter().filter(|swept| is_property(cell, swept)) {
        settings.insert(swept.name.clone(), swept.value.clone());
    }
    let mut lines = vec![format!("# {}: {}", name(strategy), strategy.summary)];
    lines.extend(cadence.map(|cadence| format!("# In your consume loop, commit {cadence}.")));
    lines.extend(settings.iter().map(|(key, value)| format!("{key}={value}")));
    Vec::from_iter(lines.iter().map(|line| plain(line))).join("\n")
}
