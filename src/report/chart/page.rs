//! A chart, and the frame and files that it goes into.

use std::path::Path;

use anyhow::{Context, Result};

use super::canvas::Canvas;
use super::font::Font;
use super::paint;
use crate::judge::Summary;
use crate::os::file::write_file;

/// A chart of one cell.
pub struct Chart {
    /// The file's name, without its extension.
    pub name: &'static str,
    pub title: &'static str,
    /// Draws nothing when the run has no data for it.
    pub draw: fn(&Summary, &mut Canvas),
}

/// A chart in the frame that lets it stand alone.
pub struct Page {
    /// Paths under `charts/`, without their extension.
    pub names: Vec<String>,
    pub title: String,
    pub canvas: Canvas,
    pub has_data: bool,
    pub folded: bool,
    pub explains: bool,
}

/// A chart as the written report shows it.
pub struct Picture {
    /// From the report's folder.
    pub path: String,
    pub title: String,
    pub svg: String,
    /// Shown only on request, to keep the report short.
    pub folded: bool,
    /// Whether it explains the answer, and so stands ahead of the detail.
    pub explains: bool,
}

impl Page {
    pub fn new(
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
            explains: false,
        }
    }

    pub fn write(self, dir: &Path) -> Result<Option<Picture>> {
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
            explains: self.explains,
        }))
    }
}
