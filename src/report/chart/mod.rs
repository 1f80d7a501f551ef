//! The charts. Each lays itself out on a `Canvas`, which is then painted as SVG and as PNG.

mod axis;
mod canvas;
pub mod change;
mod duplicates;
mod font;
mod frame;
mod latency;
mod loss;
mod page;
mod paint;
mod palette;
mod rows;
mod slide;
mod sweep;
#[cfg(test)]
mod tests;
mod throughput;
mod timeline;

use anyhow::Result;

use super::context;
use super::format::Slugs;
use crate::judge::choice::Choice;
use crate::judge::{Design, Summary};
use canvas::Canvas;
use commitbench_core::os::outputs::Outputs;
use commitbench_core::page::{Picture, Place};
use page::{Chart, Page};

const ALL: &[&Chart] = &[&throughput::CHART, &latency::CHART, &duplicates::CHART];

/// A longer sweep is read from its line charts and tables.
pub const DRAWN_CELLS: usize = 8;

/// Adds every chart to `outputs`, and returns those that belong in the report.
pub fn add_all(
    cells: &[Summary],
    choices: &[Choice],
    outputs: &mut Outputs,
) -> Result<Vec<Picture>> {
    font::register()?;
    let written = pages(cells, choices)
        .into_iter()
        .map(|page| page.add_to(outputs));
    written.collect()
}

/// The slide, and the close-ups of one crash and one loss.
fn choice_pages(choice: &Choice) -> Vec<Page> {
    let rows = Vec::from_iter(choice.rows().into_iter().map(|(design, _)| design));
    let close_up = |name, design: Design, title, draw: &dyn Fn(&mut Canvas)| {
        let caveats = context::caveats(design.summary.results);
        let setup = context::setup(std::slice::from_ref(design.summary));
        Some(Page {
            place: Place::CloseUp,
            ..Page::new(name, title, (&caveats, &setup), draw)?
        })
    };
    let crash = timeline::Crash::choose(&rows).and_then(|crash| {
        close_up("timeline", crash.design, crash.title(), &|canvas| {
            crash.draw(canvas)
        })
    });
    let loss = loss::Loss::choose(&rows).and_then(|loss| {
        close_up("loss", loss.design, loss.title(), &|canvas| {
            loss.draw(canvas)
        })
    });
    [slide::page(choice), crash, loss]
        .into_iter()
        .flatten()
        .collect()
}

fn pages(cells: &[Summary], choices: &[Choice]) -> Vec<Page> {
    let mut pages = Vec::from_iter(choices.iter().take(1).flat_map(choice_pages));
    pages.extend(sweep_pages(cells));
    for summary in cells.iter().take(DRAWN_CELLS) {
        for mut page in cell_pages(summary) {
            if summary.index > 0 {
                page.name = format!("cell-{}/{}", summary.index, page.name);
                page.place = Place::OnRequest;
            }
            pages.push(page);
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
    let pages = first.cell.swept.iter().filter_map(|swept| {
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
    let charts = ALL.iter().filter_map(|chart| {
        page(chart.name, chart.title, &|canvas| {
            (chart.draw)(summary, canvas)
        })
    });
    charts.collect()
}
