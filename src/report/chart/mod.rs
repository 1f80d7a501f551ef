//! The charts. Each lays itself out on a `Canvas`, which is then painted as SVG and as PNG.

mod axis;
mod canvas;
mod duplicates;
mod font;
mod histogram;
mod latency;
mod paint;
mod palette;
mod rows;
#[cfg(test)]
mod tests;
mod throughput;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::context;
use super::summary::Summary;
use canvas::Canvas;
use font::Font;

const ALL: [&Chart; 4] = [
    &throughput::CHART,
    &latency::CHART,
    &histogram::CHART,
    &duplicates::CHART,
];

pub struct Chart {
    /// The file's name, without its extension.
    pub name: &'static str,
    pub title: &'static str,
    /// Draws nothing when the run has no data for it.
    draw: fn(&Summary, &mut Canvas),
}

/// Writes every chart, and returns those that have data.
pub fn write_all(summary: &Summary, dir: &Path) -> Result<Vec<&'static Chart>> {
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    font::register()?;
    let mut measured = Vec::new();
    for chart in ALL {
        let (canvas, has_data) = chart.lay_out(summary);
        let path = dir.join(chart.name);
        super::write_file(&path.with_extension("svg"), paint::svg(&canvas)?.as_bytes())?;
        let png = path.with_extension("png");
        paint::png(&canvas, &png).with_context(|| format!("cannot write {}", png.display()))?;
        measured.extend(has_data.then_some(chart));
    }
    Ok(measured)
}

impl Chart {
    /// The chart in the frame that lets it stand alone, and whether it has data.
    fn lay_out(&self, summary: &Summary) -> (Canvas, bool) {
        let mut canvas = Canvas::default();
        canvas.paragraph(self.title, Font::TITLE);
        let top = canvas.y;
        (self.draw)(summary, &mut canvas);
        let has_data = canvas.y > top;
        if !has_data {
            canvas.y += 16.0;
            canvas.paragraph("Not measured in this run.", Font::BODY);
        }
        canvas.rule();
        for caveat in context::caveats(summary) {
            canvas.paragraph(&caveat, Font::ALERT);
        }
        for line in context::setup(summary) {
            canvas.paragraph(&line, Font::NOTE);
        }
        (canvas, has_data)
    }
}
