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
mod slide;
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
use crate::judge::Summary;
use crate::judge::choice::Choice;
use canvas::Canvas;
pub use page::Picture;
use page::{Chart, Page};

const ALL: &[&Chart] = &[
    &throughput::CHART,
    &duplicates::CHART,
    &exposure::CHART,
    &commit_rate::CHART,
    &latency::CHART,
    &histogram::CHART,
];

/// A longer sweep is read from its line charts and tables.
pub const DRAWN_CELLS: usize = 8;

#[derive(Default)]
pub struct Charts {
    /// The trade-off, drawn small to stand beside the answer.
    pub lead: Option<Picture>,
    pub all: Vec<Picture>,
}

/// Writes every chart under `dir`, and returns those that belong in the report.
pub fn write_all(cells: &[Summary], choices: &[Choice], dir: &Path) -> Result<Charts> {
    font::register()?;
    let mut charts = Charts::default();
    for page in pages(cells, choices) {
        charts.all.extend(page.write(dir)?);
    }
    if let Some(canvas) = choices.first().and_then(trade_off::small) {
        charts.lead = Some(Picture {
            path: "charts/trade-off.svg".into(),
            title: trade_off::TITLE.into(),
            svg: paint::svg(&canvas)?,
            folded: false,
            explains: false,
        });
    }
    Ok(charts)
}

/// Those that show the choice in the first environment.
fn choice_pages(cells: &[Summary], choice: &Choice) -> Vec<Page> {
    let (results, rows) = (cells[0].results, choice.rows());
    let shown = choice
        .best
        .first()
        .or(rows.first())
        .map_or(&cells[0], |design| design.summary);
    let own_cells = if choice.all.len() > rows.len() {
        cells
    } else {
        std::slice::from_ref(shown)
    };
    let (caveats, setup) = (context::caveats(results), context::setup(own_cells));
    let notes = (caveats.as_slice(), setup.as_slice());
    let title = match choice.environment.as_str() {
        "" => trade_off::TITLE.into(),
        environment => format!("{}, at {environment}", trade_off::TITLE),
    };
    let mut pages = vec![
        slide::page(cells, choice, &setup),
        Page::new("trade-off", title, notes, &|canvas| {
            trade_off::draw(choice, canvas)
        }),
    ];
    if let Some(story) = timeline::Story::choose(shown, choice.best.first().copied()) {
        let setup = context::setup(std::slice::from_ref(shown));
        let mut page = Page::new("timeline", story.title(), (&caveats, &setup), &|canvas| {
            story.draw(canvas)
        });
        page.names.push(format!(
            "timeline-{}",
            Slugs::default().of(&story.group.scenario.name)
        ));
        pages.push(Page {
            explains: true,
            ..page
        });
    }
    pages
}

fn pages(cells: &[Summary], choices: &[Choice]) -> Vec<Page> {
    let mut pages = Vec::from_iter(
        choices
            .iter()
            .take(1)
            .flat_map(|choice| choice_pages(cells, choice)),
    );
    pages.extend(sweep_pages(cells));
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
    charts.collect()
}
