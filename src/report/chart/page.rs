//! A chart, and the frame and files that it goes into.

use anyhow::Result;

use super::canvas::Canvas;
use super::font::Font;
use super::paint;
use crate::judge::Summary;
use commitbench_core::os::outputs::Outputs;
use commitbench_core::page::{Picture, Place};

/// A chart of one cell.
pub struct Chart {
    /// The file's name, without its extension.
    pub name: &'static str,
    pub title: &'static str,
    pub place: Place,
    /// Draws nothing when the run has no data for it.
    pub draw: fn(&Summary, &mut Canvas),
}

/// A chart with its title, caveats and set-up, so that it can be shown alone.
pub struct Page {
    /// Its path under `charts/`, without an extension.
    pub name: String,
    pub title: String,
    pub canvas: Canvas,
    pub place: Place,
}

impl Page {
    /// `None` if there is nothing to draw.
    pub fn new(
        name: &str,
        title: String,
        place: Place,
        (alerts, notes): (&[String], &[String]),
        draw: &dyn Fn(&mut Canvas),
    ) -> Option<Self> {
        let mut canvas = Canvas::default();
        canvas.paragraph(&title, Font::TITLE);
        let top = canvas.y;
        draw(&mut canvas);
        if canvas.y <= top {
            return None;
        }
        canvas.rule();
        for (lines, font) in [(alerts, Font::ALERT), (notes, Font::NOTE)] {
            lines.iter().for_each(|line| canvas.paragraph(line, font));
        }
        Some(Self {
            name: name.into(),
            title,
            canvas,
            place,
        })
    }

    pub fn add_to(self, outputs: &mut Outputs) -> Result<Picture> {
        let (path, svg) = (
            format!("charts/{}.svg", self.name),
            paint::svg(&self.canvas)?,
        );
        outputs.add(&path, svg.as_str());
        outputs.add(
            format!("charts/{}.png", self.name),
            paint::png(&self.canvas)?,
        );
        Ok(Picture {
            path,
            title: self.title,
            svg,
            place: self.place,
        })
    }
}
