//! The report's content in words and tables, free of any one format's markup.

mod costs;
mod faults;
mod remarks;
mod timing;

use super::summary::Summary;

pub use faults::outside_faults;

#[derive(Default)]
pub struct Section {
    pub title: String,
    pub intro: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    pub notes: Vec<String>,
    /// Left to the written report, to keep the terminal's short.
    pub detail: bool,
}

#[derive(Clone, Copy)]
pub enum Column {
    Text(&'static str),
    Figure(&'static str),
}

impl Column {
    pub fn heading(self) -> &'static str {
        let (Self::Text(heading) | Self::Figure(heading)) = self;
        heading
    }
}

/// Every section that has something to say, in reading order.
pub fn all(summary: &Summary) -> Vec<Section> {
    let mut sections = Vec::from_iter(timing::throughput(summary));
    sections.extend(timing::latencies(summary));
    sections.extend(faults::per_fault(summary));
    sections.push(faults::unprovoked(summary));
    sections.extend(costs::per_scenario(summary));
    sections.extend([remarks::left_out(summary), remarks::findings(summary)]);
    sections.retain(|section| !section.rows.is_empty() || !section.notes.is_empty());
    sections
}
