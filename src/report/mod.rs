//! Saved results in; tables, pages and charts out.
//!
//! `summary` alone aggregates trials, `section` words its figures, and the rest only lay them out.

mod chart;
mod context;
#[cfg(test)]
mod fixture;
mod format;
mod latency;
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
    let summary = Summary::new(results);
    let charts = chart::write_all(&summary, &dir.join("charts"))?;
    write_file(&dir.join("summary.csv"), &spreadsheet::render(&summary)?)?;
    write_file(
        &dir.join("report.md"),
        markdown::render(&summary, &charts).as_bytes(),
    )
}

/// The tables for a terminal of 100 columns.
pub fn table(results: &Results) -> String {
    terminal::render(&Summary::new(results))
}

fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}
