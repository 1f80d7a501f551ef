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

use anyhow::{Context, Result};

use super::format::Slugs;
use super::summary::Summary;
use super::{context, write_file};
use canvas::Canvas;
use font::Font;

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

/// A chart of one cell.
struct Chart {
    /// The file's name, without its extension.
    name: &'static str,
    title: &'static str,
    /// Draws nothing when the run has no data for it.
    draw: fn(&Summary, &mut Canvas),
}

/// A chart in the frame that lets it stand alone.
struct Page {
    /// Paths under `charts/`, without their extension.
    names: Vec<String>,
    title: String,
    canvas: Canvas,
    has_data: bool,
    folded: bool,
}

/// A chart as the written report shows it.
pub struct Picture {
    /// From the report's folder.
    pub path: String,
    pub title: String,
    pub svg: String,
    /// Shown only on request, to keep the report short.
    pub folded: bool,
}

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
    for scenario in summary.measured().filter(|s| s.info.fault.is_some()) {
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

impl Page {
    fn new(
        name: &str,
        title: String,
        (alerts, notes): (&[String], &[String]),
        draw: &dyn Fn(&mut Canvas),
    ) -> Self {
        let mut canvas = Canvas::default();
        canvas.paragraph(&title, Font::TITLE);
        let top = canvas.y;
        draw(&mut canvas);
        let has_data = canvas.y > top;
        if !has_data {
            canvas.y += 16.0;
            canvas.paragraph("Not measured in this run.", Font::BODY);
        }
        canvas.rule();
        for (lines, font) in [(alerts, Font::ALERT), (notes, Font::NOTE)] {
            lines.iter().for_each(|line| canvas.paragraph(line, font));
        }
        Self {
            names: vec![name.into()],
            title,
            canvas,
            has_data,
            folded: false,
        }
    }

    fn write(self, dir: &Path) -> Result<Option<Picture>> {
        let svg = paint::svg(&self.canvas)?;
        let file = |name: &str, extension: &str| dir.join(format!("charts/{name}.{extension}"));
        let painted = file(&self.names[0], "png");
        for name in &self.names {
            write_file(&file(name, "svg"), svg.as_bytes())?;
            let png = file(name, "png");
            let written = if png == painted {
                paint::png(&self.canvas, &png)
            } else {
                std::fs::copy(&painted, &png).map(drop).map_err(Into::into)
            };
            written.with_context(|| format!("cannot write {}", png.display()))?;
        }
        let path = format!("charts/{}.svg", self.names[0]);
        Ok(self.has_data.then_some(Picture {
            path,
            title: self.title,
            svg,
            folded: self.folded,
        }))
    }
}
