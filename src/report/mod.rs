//! Saved results in; tables, pages and charts out.
//!
//! `summary` alone aggregates trials, `section` words its figures, and the rest only lay them out.

mod chart;
#[cfg(test)]
mod choice_tests;
pub mod compare;
mod context;
mod document;
#[cfg(test)]
mod fixture;
mod format;
mod hlog;
mod html;
mod markdown;
mod section;
mod spreadsheet;
pub mod store;
mod summary;
mod terminal;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::model::results::{Limits, Results};
use document::Document;
use summary::Summary;

/// Writes `summary.csv`, `report.md`, `report.html`, `charts/` and `histograms/` into `dir`.
pub fn write(results: &Results, dir: &Path) -> Result<()> {
    let cells = Summary::of_cells(results);
    write_file(&dir.join("summary.csv"), &spreadsheet::render(&cells)?)?;
    hlog::write_all(&cells, dir)?;
    let document = Document::new(results, &cells, chart::write_all(&cells, dir)?);
    write_file(
        &dir.join("report.md"),
        markdown::render(&document).as_bytes(),
    )?;
    write_file(
        &dir.join("report.html"),
        html::render(&document)?.as_bytes(),
    )
}

/// The answer and the main tables, for a terminal of 100 columns.
pub fn table(results: &Results) -> String {
    terminal::render(results)
}

/// Whether every environment has a strategy to recommend. True when no limit was set.
pub fn limits_are_met(results: &Results) -> bool {
    let cells = Summary::of_cells(results);
    results.limits == Limits::default()
        || summary::choice::choose(&cells)
            .iter()
            .all(|choice| !choice.best.is_empty())
}

fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, content))
        .with_context(|| format!("cannot write {}", path.display()))
}
