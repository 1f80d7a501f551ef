//! A plot of lines: its scales, its limit and its legend.

use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::canvas::{Canvas, GRID, MARGIN, Point, RIGHT};
use super::font::{Font, RED};
use super::palette::Look;
use crate::judge::Design;

/// For half of the last label of the horizontal scale.
const OVERHANG: f64 = 24.0;

pub struct Frame<'a> {
    axis: &'a Axis,
    title_y: f64,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

/// One strategy's line, which is broken wherever it has no point.
pub struct Series {
    pub look: Look,
    pub lines: Vec<Vec<Point>>,
    pub markers: Vec<Point>,
}

impl<'a> Frame<'a> {
    /// Draws the vertical scale and its title below `canvas.y`. `beyond` labels a row above the scale, for what has no value.
    pub fn new(
        canvas: &mut Canvas,
        (edge, right): (f64, f64),
        height: f64,
        (axis, quantity): (&'a Axis, &str),
        beyond: Option<&str>,
    ) -> Self {
        let (font, ticks) = (Font::NOTE, axis.ticks());
        let labels = ticks.iter().map(|tick| tick.1.as_str()).chain(beyond);
        let left = edge + font.widest(labels).max(40.0) + 10.0;
        let top = canvas.y + if beyond.is_some() { 66.0 } else { 44.0 };
        let frame = Self {
            axis,
            title_y: canvas.y + 18.0,
            left,
            right: right - OVERHANG,
            top,
            bottom: top + height,
        };
        canvas.text(
            &axis.title(quantity),
            (edge, frame.title_y),
            HPos::Left,
            Font::BODY,
        );
        let ticks = ticks
            .iter()
            .map(|(share, label)| (frame.bottom - share * height, label.as_str()));
        let mut last_label = f64::MAX;
        for (y, label) in ticks.chain(beyond.map(|label| (frame.beyond(), label))) {
            if y < last_label - font.line_spacing() {
                canvas.line((left, y), (frame.right, y), 1.0, GRID);
                canvas.text(label, (left - 10.0, y), HPos::Right, font);
                last_label = y;
            }
        }
        frame
    }

    /// Draws the horizontal scale, and moves `canvas.y` below it.
    pub fn label(&self, canvas: &mut Canvas, ticks: Vec<(f64, String)>, title: &str) {
        horizontal_scale(
            canvas,
            ticks,
            (self.left, self.right),
            (self.top, self.bottom),
            title,
        );
        canvas.y = self.bottom + 42.0;
    }

    /// `share` is how far along the horizontal scale it lies, from 0 to 1.
    pub fn x(&self, share: f64) -> f64 {
        self.left + share * (self.right - self.left)
    }

    pub fn y(&self, value: f64) -> f64 {
        self.bottom - self.axis.share(value) * (self.bottom - self.top)
    }

    /// The y of the row above the scale.
    pub fn beyond(&self) -> f64 {
        self.top - 26.0
    }

    /// The label stands in a key above the plot, where no line can cross it.
    pub fn limit(&self, canvas: &mut Canvas, value: f64, label: &str) {
        let y = self.y(value);
        canvas.line((self.left, y), (self.right, y), 1.5, RED);
        let (key, y) = (self.right - Font::HARM.width(label) - 6.0, self.title_y);
        canvas.line((key - 16.0, y), (key, y), 1.5, RED);
        canvas.text(label, (self.right, y), HPos::Right, Font::HARM);
    }
}

/// Grid lines, their labels and a title. Each tick is a share of the width, with its label.
pub fn horizontal_scale(
    canvas: &mut Canvas,
    ticks: Vec<(f64, String)>,
    (left, right): (f64, f64),
    (top, bottom): (f64, f64),
    title: &str,
) {
    let (font, mut last_label_end) = (Font::NOTE, f64::MIN);
    for (share, label) in ticks {
        let (x, half) = (left + share * (right - left), font.width(&label) / 2.0);
        if x - half > last_label_end + 8.0 {
            canvas.line((x, top), (x, bottom), 1.0, GRID);
            canvas.text(&label, (x, bottom + 12.0), HPos::Center, font);
            last_label_end = x + half;
        }
    }
    canvas.text(
        title,
        (left.midpoint(right), bottom + 30.0),
        HPos::Center,
        font,
    );
}

/// Each series is drawn thinner than the one before, so that equal ones all show.
pub fn draw_series(canvas: &mut Canvas, all: &[Series]) {
    let thinning = |place: usize| (place + 1) as f64 / all.len() as f64;
    for (place, series) in all.iter().enumerate() {
        for line in &series.lines {
            series.look.line(canvas, line, 3.5 - 2.5 * thinning(place));
        }
    }
    for (place, series) in all.iter().enumerate() {
        for &point in &series.markers {
            series.look.mark(canvas, point, 7.5 - 4.5 * thinning(place));
        }
    }
}

/// Each design's marker and name, with a note under it.
pub fn legend(canvas: &mut Canvas, entries: &[(Design, String)]) {
    let width = (RIGHT - MARGIN) / 3.0;
    for row in entries.chunks(3) {
        let (top, mut bottom) = (canvas.y + 6.0, canvas.y);
        for (column, (design, note)) in row.iter().enumerate() {
            let left = MARGIN + column as f64 * width;
            let span = (left + 18.0, left + width - 6.0);
            canvas.y = top;
            Look::of(design.strategy).mark(canvas, (left + 6.0, top + 9.0), 4.5);
            canvas.column(&design.name_with_threads(), span, Font::BODY);
            canvas.column(note, span, Font::NOTE);
            bottom = bottom.max(canvas.y);
        }
        canvas.y = bottom;
    }
}
