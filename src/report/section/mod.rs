//! The report's content in words and tables, free of any one format's markup.

pub mod answer;
pub mod background;
pub mod crashes;
pub mod decision;
mod exposure;
mod faults;
pub mod paste;
pub mod recommendation;
mod remarks;
mod remedy;
mod shortfall;
mod spring;
mod table;
mod timing;
mod totals;
pub mod warnings;

use crate::judge::Summary;

pub use commitbench_core::page::{Column, Section};
pub use faults::outside_faults;
pub use table::across;

/// The tables of figures, in reading order.
pub fn figures(summary: &Summary) -> Vec<Section> {
    let mut sections = Vec::from_iter(timing::throughput(summary));
    sections.extend(timing::latencies(summary));
    sections.extend(faults::per_fault(summary));
    sections.extend([
        exposure::table(summary),
        totals::effects(summary),
        totals::replayed_skipped_expired(summary),
        totals::lost_records(summary),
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
