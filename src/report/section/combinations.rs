//! The answer for each combination of a sweep.

use super::decision::{self, Row, marked};
use super::{across, answer};
use crate::judge::Summary;
use crate::judge::choice::Choice;
use crate::judge::sweep::{LOAD, slices};
use crate::report::format::{capitalised, count};
use commitbench_core::page::Column::{Named, Text};
use commitbench_core::page::Section;

/// A row for each combination, with the figures of its best design or else its closest.
pub fn rows<'a>(cells: &'a [Summary<'a>], choices: &[Choice<'a>]) -> Vec<Row<'a>> {
    let winners = Vec::from_iter(choices.iter().filter_map(Choice::recommended));
    let row = |summary: &'a Summary<'a>| {
        let choice = Choice::in_one_cell(summary, cells);
        let winner = winners
            .iter()
            .copied()
            .find(|design| design.summary.index == summary.index);
        let (standing, design) = match winner.or(choice.recommended()) {
            Some(design) => ("best", design),
            None if choice.is_too_close() => ("undecided", choice.nearest()?),
            None => (
                "none fits; closest",
                choice.nearest().or(Some(choice.rows().first()?.0))?,
            ),
        };
        let remark = format!("{standing}: {}", design.name_with_threads());
        let values = Vec::from_iter(summary.cell.swept.iter().map(|swept| swept.value.as_str()));
        Some(Row {
            design,
            is_chosen: winner.is_some(),
            name: summary.label(),
            notes: vec![capitalised(&remark)],
            one_line: format!("{}, {remark}", values.join(", ")),
            remark,
            entries: decision::entries(design),
        })
    };
    cells.iter().filter_map(row).collect()
}

/// The slide's title.
pub fn headline<'a>(cells: &'a [Summary<'a>], choices: &[Choice<'a>]) -> String {
    let limits = &cells[0].results.limits;
    let mut each = Vec::from_iter(
        choices
            .iter()
            .map(|choice| answer::headline(choice, limits)),
    );
    each.dedup();
    let winners = Vec::from_iter(choices.iter().filter_map(Choice::recommended));
    let is_met = |summary: &Summary| {
        winners
            .iter()
            .any(|design| design.summary.index == summary.index)
    };
    let highest_load = match &slices(cells, LOAD)[..] {
        [curve]
            if curve
                .cells
                .is_sorted_by_key(|(_, summary)| !is_met(summary)) =>
        {
            winners
                .iter()
                .map(|design| design.cell().workload.throughput)
                .max()
        }
        _ => None,
    };
    match (winners.len(), highest_load) {
        _ if each.len() == 1 => each.remove(0),
        (0, _) => "No strategy can be recommended in any combination".into(),
        (met, _) if met == choices.len() => {
            "The best strategy differs between the combinations".into()
        }
        (_, Some(load)) => format!(
            "The highest load at which a strategy met the limits is {} records/s",
            count(load)
        ),
        (met, _) => format!(
            "A strategy can be recommended in {met} of {} cases",
            choices.len()
        ),
    }
}

/// `None` without a sweep.
pub fn table<'a>(cells: &'a [Summary<'a>], choices: &[Choice<'a>]) -> Option<Section> {
    let rows = rows(cells, choices);
    let first = rows.first().filter(|_| cells.len() > 1)?;
    let has_rivals = choices.len() < cells.len();
    let line = |row: &Row| {
        let values = row
            .design
            .cell()
            .swept
            .iter()
            .map(|swept| swept.value.clone());
        let star = if has_rivals && row.is_chosen {
            " ★"
        } else {
            ""
        };
        let figures = row
            .entries
            .iter()
            .map(|entry| marked(&entry.text, entry.answer()));
        values
            .chain([format!("{}{star}", row.remark)])
            .chain(figures)
            .collect()
    };
    let names = first
        .design
        .cell()
        .swept
        .iter()
        .map(|swept| Named(swept.name.clone()));
    let figures = first.entries.iter().map(|entry| entry.column.clone());
    Some(Section {
        title: "The answer for each combination".into(),
        intro: "Each row shows the best strategy, or else the closest. Records/s and duplicates (\"dups\") are measured at full speed. Dups per deploy is an average, and Dups per crash is the worst case.".into(),
        columns: names.chain([Text("Strategy")]).chain(figures).collect(),
        rows: rows.iter().map(line).collect(),
        notes: Vec::from_iter(has_rivals.then(|| "★ marks the best choice of batch size, commit interval or client properties.".into())),
        command: None,
    })
}

/// Empty without a sweep.
pub fn every_strategy<'a>(cells: &'a [Summary<'a>]) -> Vec<Section> {
    across(cells, |summary| {
        let rows = decision::rows(&Choice::in_one_cell(summary, cells));
        Vec::from_iter((cells.len() > 1).then(|| Section {
            title: "Every strategy in every combination".into(),
            ..decision::figures(&rows, "which each combination sets")
        }))
    })
}
