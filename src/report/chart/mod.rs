//! The charts. Each lays itself out on a `Canvas`, which is then painted as SVG and as PNG.

mod axis;
mod burst;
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
mod percentiles;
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

const ALL: &[&Chart] = &[
    &percentiles::CHART,
    &latency::CHART,
    &burst::CHART,
    &throughput::CHART,
    &duplicates::CHART,
];

/// A longer sweep is read from its line charts and tables.
pub const DRAWN_CELLS: usize = 8;

/// Adds every chart to `outputs`, and returns those that belong in the report.
pub fn add_all<'a>(
    cells: &'a [Summary<'a>],
    choices: &[Choice<'a>],
    outputs: &mut Outputs,
) -> Result<Vec<Picture>> {
    font::register()?;
    let written = pages(cells, choices)
        .into_iter()
        .map(|page| page.add_to(outputs));
    written.collect()
}

/// One crash and one loss.
fn close_ups(choice: &Choice) -> Vec<Page> {
    let rows = Vec::from_iter(choice.rows().into_iter().map(|(design, _)| design));
    let close_up = |name, design: Design, title, draw: &dyn Fn(&mut Canvas)| {
        let caveats = context::caveats(design.summary.results);
        let setup = context::setup(std::slice::from_ref(design.summary));
        Page::new(name, title, Place::CloseUp, (&caveats, &setup), draw)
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
    [crash, loss].into_iter().flatten().collect()
}

fn pages<'a>(cells: &'a [Summary<'a>], choices: &[Choice<'a>]) -> Vec<Page> {
    let is_sweep = cells.len() > 1;
    let mut pages = Vec::from_iter(match is_sweep {
        true => slide::of_sweep(cells, choices),
        false => choices.first().and_then(slide::of_choice),
    });
    pages.extend(choices.iter().take(1).flat_map(close_ups));
    pages.extend(sweep_pages(cells));
    for summary in cells.iter().take(DRAWN_CELLS) {
        let own_slide = is_sweep.then(|| slide::of_choice(&Choice::in_one_cell(summary, cells)));
        for mut page in own_slide.flatten().into_iter().chain(cell_pages(summary)) {
            if page.place == Place::Slide {
                page.title = format!("The slide, at {}", summary.label());
            }
            if summary.index > 0 || page.place == Place::Slide {
                page.name = format!("cell-{}/{}", summary.index, page.name);
                page.place = Place::OnRequest;
            }
            pages.push(page);
        }
    }
    pages
}

fn sweep_pages<'a>(cells: &'a [Summary<'a>]) -> Vec<Page> {
    let Some(first) = cells.first() else {
        return Vec::new();
    };
    let (caveats, setup) = (context::caveats(first.results), context::setup(cells));
    let mut slugs = Slugs::default();
    let pages = first.cell.swept.iter().filter_map(|swept| {
        let (name, title) = (
            format!("sweep-{}", slugs.of(&swept.name)),
            format!("How the results change with {}", swept.name),
        );
        let draw = |canvas: &mut Canvas| sweep::draw(cells, &swept.name, canvas);
        Page::new(&name, title, Place::Answer, (&caveats, &setup), &draw)
    });
    pages.collect()
}

fn cell_pages(summary: &Summary) -> Vec<Page> {
    let caveats = context::caveats(summary.results);
    let setup = context::setup(std::slice::from_ref(summary));
    let charts = ALL.iter().filter_map(|chart| {
        let title = match summary.label().as_str() {
            "" => chart.title.into(),
            label => format!("{}, at {label}", chart.title),
        };
        let draw = |canvas: &mut Canvas| (chart.draw)(summary, canvas);
        Page::new(chart.name, title, chart.place, (&caveats, &setup), &draw)
    });
    charts.collect()
}
