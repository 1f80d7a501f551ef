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
pub mod gate;
mod hlog;
mod html;
pub mod journal;
mod markdown;
mod section;
mod spreadsheet;
pub mod store;
mod summary;
mod terminal;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::Result;

use crate::os::file::write_file;
use crate::saved::results::{Limits, Results, StrategyInfo};
use compare::Comparison;
use document::{Block, Document};
use summary::choice::choose;
use summary::limits::Limit;
use summary::{Design, Summary};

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

/// The answer and the main tables, for a terminal of 100 columns.
pub fn table(results: &Results) -> String {
    terminal::render(results)
}

/// Whether every environment has a strategy to recommend. True when no limit was set.
pub fn limits_are_met(results: &Results) -> bool {
    let cells = Summary::of_cells(results);
    results.limits == Limits::default()
        || choose(&cells).iter().all(|choice| !choice.best.is_empty())
}

/// In a tuned run, the strategy that would be recommended, if it has yet to be put through faults.
pub fn unconfirmed_leader(results: &Results) -> Option<StrategyInfo> {
    let cells = Summary::of_cells(results);
    let choice = choose(&cells).into_iter().next()?;
    // Kills may show that the survivors repeat less than was allowed for.
    let may_fit = |design: &Design| {
        design.survivors_peak() > Some(0)
            && design.misses().all(|miss| miss.limit == Limit::Duplicates)
    };
    let leader = choice
        .best
        .first()
        .copied()
        .or(choice.nearest().filter(may_fit))?;
    leader.was_spared().then(|| leader.strategy.clone())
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
