//! Saved results in; tables, pages and charts out.
//!
//! `judge` decides, `words` and `section` word its answers, and the rest only lay them out.

mod chart;
#[cfg(test)]
mod choice_tests;
pub mod compare;
mod context;
mod document;
#[cfg(test)]
mod fixture;
mod format;
pub mod gate;
mod hlog;
mod html;
pub mod journal;
mod latency;
mod markdown;
mod section;
mod spreadsheet;
pub mod store;
mod terminal;
#[cfg(test)]
mod tests;
mod words;

use std::path::Path;

use anyhow::Result;

use crate::judge::Summary;
use crate::judge::choice::choose;
use crate::os::file::write_file;
use crate::saved::results::Results;
use compare::Comparison;
use document::{Block, Document};

pub use format::counted;

/// Writes `summary.csv`, `report.md`, `report.html`, `charts/` and `histograms/` into `dir`.
pub fn write(results: &Results, dir: &Path) -> Result<()> {
    let cells = Summary::of_cells(results);
    write_file(&dir.join("summary.csv"), &spreadsheet::render(&cells)?)?;
    hlog::write_all(&cells, dir)?;
    let choices = choose(&cells);
    let document = Document::new(
        results,
        &cells,
        &choices,
        chart::write_all(&cells, &choices, dir)?,
    );
    write_file(
        &dir.join("report.md"),
        markdown::render(&document).as_bytes(),
    )?;
    write_file(
        &dir.join("report.html"),
        html::render(&document)?.as_bytes(),
    )
}

/// The answer and its table, or a gate's verdict, for a terminal of 100 columns.
pub fn table(results: &Results) -> String {
    match results.gate {
        Some(_) => gate::text(results),
        None => terminal::render(results),
    }
}

/// Writes `compare.md` and `charts/compare.svg` and `.png` into `dir`.
pub fn write_comparison(comparison: &Comparison, dir: &Path) -> Result<()> {
    let blocks = vec![
        Block::Paragraph(comparison.verdict()),
        Block::List(comparison.runs.to_vec()),
    ];
    let mut document = Document {
        title: "Two runs compared".into(),
        blocks,
    };
    document.list("Warnings", comparison.warnings.clone());
    document
        .blocks
        .extend(chart::change::write(comparison, dir)?.map(Block::Chart));
    document.sections(comparison.sections());
    document.list("Method", vec![compare::METHOD.into()]);
    write_file(
        &dir.join("compare.md"),
        markdown::render(&document).as_bytes(),
    )
}
