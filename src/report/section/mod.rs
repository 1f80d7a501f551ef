//! The report's content in words and tables, free of any one format's markup.

pub mod answer;
pub mod background;
pub mod burst;
pub mod combinations;
pub mod crashes;
pub mod decision;
mod exposure;
mod faults;
mod load;
pub mod paste;
mod phrases;
mod remarks;
mod remedy;
pub mod shortfall;
mod spring;
mod table;
mod timing;
mod totals;
pub mod warnings;

use crate::judge::Summary;
use crate::judge::choice::Choice;

pub use commitbench_core::page::{Column, Section};
pub use faults::outside_faults;
pub use table::across;

/// A longer table is left to the report's detail.
const MOST_ROWS_UP_FRONT: usize = 40;

/// The tables that answer the user's questions: those to show first, and those that are too long for that.
pub fn answers<'a>(
    cells: &'a [Summary<'a>],
    choices: &[Choice<'a>],
) -> (Vec<Section>, Vec<Section>) {
    let mut first = Vec::from_iter(combinations::table(cells, choices));
    first.extend(
        choices
            .iter()
            .filter(|_| choices.len() <= answer::SPELLED_OUT)
            .map(decision::table),
    );
    first.extend(load::tables(cells));
    let asked = across(cells, |summary| {
        [exposure::month(summary), burst::table(summary)]
            .into_iter()
            .flatten()
            .collect()
    });
    let (short, long): (Vec<_>, _) = asked
        .into_iter()
        .partition(|table| table.rows.len() <= MOST_ROWS_UP_FRONT);
    first.extend(short);
    (first, long)
}

/// The tables of the report's detail. summary.csv has every other figure.
pub fn figures(summary: &Summary) -> Vec<Section> {
    let mut sections = Vec::from_iter(timing::percentiles(summary));
    sections.extend([
        faults::per_fault(summary),
        totals::effects(summary),
        totals::replayed_skipped_expired(summary),
    ]);
    sections
}

/// What the tables do not show.
pub fn remarks(summary: &Summary) -> Vec<Section> {
    let title = "Duplicates and losses that no fault accounts for";
    vec![
        Section::of_notes(title, outside_faults(summary)),
        exposure::disagreements(summary),
        remarks::commit_errors(summary),
        remarks::left_out(summary),
        remarks::findings(summary),
        remarks::histories(summary),
    ]
}
