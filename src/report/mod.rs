//! Saved results in; tables, pages and charts out.
//!
//! `judge` decides, `words` and `section` word its answers, and the rest only lay them out.

mod chart;
pub mod compare;
mod context;
mod document;
mod format;
mod hlog;
pub mod journal;
mod latency;
mod section;
mod spreadsheet;
pub mod store;
mod terminal;
#[cfg(test)]
mod tests;
mod words;

use commitbench_core::page::{html, markdown};
use std::path::Path;

use anyhow::Result;

use crate::judge::Summary;
use crate::judge::choice::choose;
use crate::saved::results::Results;
use commitbench_core::os::outputs::Outputs;
use commitbench_core::page::{Block, Document};
use compare::Comparison;

pub use format::counted;
pub use terminal::render as table;

/// Writes `summary.csv`, `report.md`, `report.html`, `charts/` and `histograms/` into `dir`.
pub fn write(results: &Results, dir: &Path) -> Result<()> {
    let (cells, mut outputs) = (
        Summary::of_cells(results),
        Outputs::signed(document::started(results)),
    );
    outputs.add("summary.csv", spreadsheet::render(&cells)?);
    hlog::add_all(&cells, &mut outputs)?;
    let choices = choose(&cells);
    let charts = chart::add_all(&cells, &choices, &mut outputs)?;
    let document = document::build(results, &cells, &choices, charts);
    outputs.add("report.md", markdown::render(&document));
    outputs.add("report.html", html::render(&document)?);
    outputs.save(dir)
}

/// Writes `compare.md` and `charts/compare.svg` and `.png` into `dir`.
pub fn write_comparison(comparison: &Comparison, dir: &Path) -> Result<()> {
    let blocks = vec![
        Block::Paragraph(comparison.verdict()),
        Block::List(comparison.runs.to_vec()),
    ];
    let title = "Two runs compared";
    let mut outputs = Outputs::signed(format!("# {title}\n"));
    let mut document = Document {
        title: title.into(),
        blocks,
    };
    document.list("Warnings", comparison.warnings.clone());
    document
        .blocks
        .extend(chart::change::add(comparison, &mut outputs)?.map(Block::Chart));
    document.sections(comparison.sections());
    document.list("Method", vec![compare::METHOD.into()]);
    outputs.add("compare.md", markdown::render(&document));
    outputs.save(dir)
}
