//! A plot area with a vertical scale.

use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::canvas::{Canvas, GRID};
use super::font::Font;

pub struct Frame<'a> {
    axis: &'a Axis,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

impl<'a> Frame<'a> {
    /// Draws the scale and its title below `canvas.y`. The caller then advances `canvas.y`.
    pub fn new(
        canvas: &mut Canvas,
        (edge, right): (f64, f64),
        height: f64,
        axis: &'a Axis,
        quantity: &str,
    ) -> Self {
        let (font, ticks, top) = (Font::NOTE, axis.ticks(), canvas.y + 40.0);
        let left = edge + font.widest(ticks.iter().map(|tick| &tick.1)).max(40.0) + 10.0;
        let frame = Self {
            axis,
            left,
            right,
            top,
            bottom: top + height,
        };
        canvas.text(
            &axis.title(quantity),
            (edge, top - 22.0),
            HPos::Left,
            Font::BODY,
        );
        let mut last_label = f64::MAX;
        for (share, label) in ticks {
            let y = frame.bottom - share * height;
            if y < last_label - font.line_spacing() {
                canvas.line((left, y), (right, y), 1.0, GRID);
                canvas.text(&label, (left - 10.0, y), HPos::Right, font);
                last_label = y;
            }
        }
        frame
    }

    pub fn y(&self, value: f64) -> f64 {
        self.bottom - self.axis.share(value) * (self.bottom - self.top)
    }
}
