//! The charts. Each lays itself out on a `Canvas`, which is then painted as SVG and as PNG.

mod axis;
mod canvas;
pub mod change;
mod commit_rate;
mod duplicates;
mod exposure;
mod font;
mod frame;
mod histogram;
mod latency;
mod page;
mod paint;
mod palette;
mod rows;
mod sweep;
#[cfg(test)]
mod tests;
mod throughput;
mod timeline;
mod trade_off;

use std::path::Path;

use anyhow::Result;

use super::context;
use super::format::Slugs;
use super::summary::Summary;
use canvas::Canvas;
pub use page::Picture;
use page::{Chart, Page};

const ALL: &[&Chart] = &[
    &trade_off::CHART,
    &throughput::CHART,
    &duplicates::CHART,
    &exposure::CHART,
    &commit_rate::CHART,
    &latency::CHART,
    &histogram::CHART,
];

/// A longer sweep is read from its line charts and tables.
pub const DRAWN_CELLS: usize = 8;

/// Writes every chart under `dir`, and returns those that belong in the report.
pub fn write_all(cells: &[Summary], dir: &Path) -> Result<Vec<Picture>> {
    font::register()?;
    let mut pictures = Vec::new();
    for page in pages(cells) {
        pictures.extend(page.write(dir)?);
    }
    Ok(pictures)
}

fn pages(cells: &[Summary]) -> Vec<Page> {
    let mut pages = sweep_pages(cells);
    for summary in cells.iter().take(DRAWN_CELLS) {
        for mut page in cell_pages(summary) {
            if summary.index > 0 {
                page.names = vec![format!("cell-{}/{}", summary.index, page.names[0])];
                page.folded = true;
            }
            pages.extend((summary.index == 0 || page.has_data).then_some(page));
        }
    }
    pages
}

fn sweep_pages(cells: &[Summary]) -> Vec<Page> {
    let Some(first) = cells.first() else {
        return Vec::new();
    };
    let (caveats, setup) = (context::caveats(first.results), context::setup(cells));
    let mut slugs = Slugs::default();
    let pages = first.cell.swept.iter().map(|swept| {
        let (name, title) = (
            format!("sweep-{}", slugs.of(&swept.name)),
            format!("Sweep over {}", swept.name),
        );
        Page::new(&name, title, (&caveats, &setup), &|canvas| {
            sweep::draw(cells, &swept.name, canvas)
        })
    });
    pages.collect()
}

fn cell_pages(summary: &Summary) -> Vec<Page> {
    let caveats = context::caveats(summary.results);
    let setup = context::setup(std::slice::from_ref(summary));
    let page = |name: &str, title: &str, draw: &dyn Fn(&mut Canvas)| {
        let title = match summary.label().as_str() {
            "" => title.into(),
            label => format!("{title}, at {label}"),
        };
        Page::new(name, title, (&caveats, &setup), draw)
    };
    let charts = ALL.iter().map(|chart| {
        page(chart.name, chart.title, &|canvas| {
            (chart.draw)(summary, canvas)
        })
    });
    let mut pages: Vec<_> = charts.collect();
    let (mut slugs, mut first) = (Slugs::default(), true);
    for scenario in summary.measured().filter(|s| s.info.samples_faults()) {
        let name = format!("timeline-{}", slugs.of(&scenario.info.name));
        let title = format!("Offsets over time ({})", scenario.info.name);
        let mut page = page(&name, &title, &|canvas| timeline::draw(scenario, canvas));
        if page.has_data {
            page.names.extend(first.then(|| "timeline".into()));
            page.folded = !std::mem::take(&mut first);
            pages.push(page);
        }
    }
    pages
}
