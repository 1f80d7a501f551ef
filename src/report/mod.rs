//! Saved results in; tables, pages and charts out.
//!
//! `summary` alone aggregates trials, `section` words its figures, and the rest only lay them out.

mod chart;
mod context;
#[cfg(test)]
mod fixture;
mod format;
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

use crate::model::results::Results;
use summary::Summary;

/// Writes `summary.csv`, `report.md` and `charts/` into `dir`.
pub fn write(results: &Results, dir: &Path) -> Result<()> {
    let cells = Summary::of_cells(results);
    let charts = chart::write_all(&cells, dir)?;
    write_file(&dir.join("summary.csv"), &spreadsheet::render(&cells)?)?;
    write_file(
        &dir.join("report.md"),
        markdown::render(&cells, &charts).as_bytes(),
    )
}

/// The tables for a terminal of 100 columns.
pub fn table(results: &Results) -> String {
    terminal::render(&Summary::of_cells(results))
}

fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, content))
        .with_context(|| format!("cannot write {}", path.display()))
}
