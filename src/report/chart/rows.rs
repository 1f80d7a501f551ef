//! The layout with a row for each strategy: its name, a horizontal scale, and a figure in words.

use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, MARGIN};
use super::font::{Font, INK};
use super::frame::horizontal_scale;
use super::palette::Look;
use crate::report::format::{self, or_unmeasured};
use crate::stats::Estimate;

const NAME_WIDTH: f64 = 290.0;
const GAP: f64 = 22.0;

/// Rows that start at the canvas's free space. Several plots can stand side by side in them.
pub struct Rows {
    top: f64,
    count: usize,
    pub height: f64,
    /// Where the names end.
    pub left: f64,
}

pub struct Plot<'a> {
    pub axis: &'a Axis,
    left: f64,
    right: f64,
}

pub struct Caption {
    pub figure: String,
    pub detail: Option<String>,
}

/// Single observations, and the estimate made from them.
pub struct Sample {
    pub look: Look,
    pub values: Vec<f64>,
    pub estimate: Option<Estimate>,
}

impl Rows {
    pub fn new(canvas: &mut Canvas, names: &[String]) -> Self {
        let font = Font::BODY;
        let names: Vec<_> = names
            .iter()
            .map(|name| font.wrap(name, NAME_WIDTH))
            .collect();
        let most_lines = names.iter().map(Vec::len).max().unwrap_or(1);
        let rows = Self {
            top: canvas.y + 10.0,
            count: names.len(),
            height: most_lines as f64 * font.line_spacing() + 20.0,
            left: MARGIN + font.widest(names.iter().flatten()) + GAP,
        };
        for (row, lines) in names.iter().enumerate() {
            for (i, line) in lines.iter().enumerate() {
                let offset = (i as f64 - (lines.len() - 1) as f64 / 2.0) * font.line_spacing();
                canvas.text(
                    line,
                    (rows.left - GAP, rows.middle(row) + offset),
                    HPos::Right,
                    font,
                );
            }
        }
        canvas.y = rows.bottom() + 40.0;
        rows
    }

    pub fn middle(&self, row: usize) -> f64 {
        self.top + (row as f64 + 0.5) * self.height
    }

    fn bottom(&self) -> f64 {
        self.top + self.count as f64 * self.height
    }

    /// Draws a scale within `span`, with a caption to the right of each row.
    pub fn plot<'a>(
        &self,
        canvas: &mut Canvas,
        (left, end): (f64, f64),
        axis: &'a Axis,
        quantity: &str,
        captions: &[Caption],
    ) -> Plot<'a> {
        let figures = Font::BODY.widest(captions.iter().map(|caption| &caption.figure));
        let details = Font::SMALL.widest(captions.iter().flat_map(|caption| &caption.detail));
        let caption_left = end - figures.max(details).max(GAP);
        let right = (caption_left - GAP).max(left + GAP);
        for (row, Caption { figure, detail }) in captions.iter().enumerate() {
            let y = self.middle(row) - if detail.is_some() { 7.0 } else { 0.0 };
            canvas.text(figure, (caption_left, y), HPos::Left, Font::BODY);
            if let Some(detail) = detail {
                canvas.text(detail, (caption_left, y + 14.0), HPos::Left, Font::SMALL);
            }
        }
        horizontal_scale(
            canvas,
            axis.ticks(),
            (left, right),
            (self.top, self.bottom()),
            &axis.title(quantity),
        );
        Plot { axis, left, right }
    }

    /// A marker for each value, and a black line and whiskers for the estimate and its interval.
    /// `kind` says what the estimate is, such as a mean. Estimates that differ by over `ratio` get a log scale.
    pub fn samples(
        &self,
        canvas: &mut Canvas,
        span: (f64, f64),
        (kind, quantity): (&str, &str),
        ratio: f64,
        samples: &[Sample],
    ) {
        let mut extent: Vec<f64> = samples.iter().flat_map(|s| s.values.clone()).collect();
        extent.extend(
            samples
                .iter()
                .filter_map(|sample| sample.estimate)
                .map(|estimate| estimate.bounds().1),
        );
        let means = Vec::from_iter(
            samples
                .iter()
                .filter_map(|sample| Some(sample.estimate?.value)),
        );
        let axis = match Axis::spans(&means, ratio) {
            true => Axis::log(&extent, Unit::Count),
            false => Axis::linear(&extent, Unit::Count),
        };
        let captions: Vec<_> = samples.iter().map(|sample| sample.caption(kind)).collect();
        let plot = self.plot(canvas, span, &axis, quantity, &captions);
        for (row, sample) in samples.iter().enumerate() {
            let Some(estimate) = sample.estimate else {
                continue;
            };
            let (x, y) = (plot.x(estimate.value), self.middle(row));
            if estimate.value > 0.0 {
                canvas.rectangle(
                    (plot.left, y - 10.0),
                    (x, y + 10.0),
                    sample.look.colour.mix(0.2),
                );
            }
            if estimate.min == estimate.max {
                sample.look.mark(canvas, (x, y), 5.0);
                continue;
            }
            for (i, &value) in sample.values.iter().enumerate() {
                // Spread down the row, so that equal values do not hide each other.
                let offset = 22.0 * ((i as f64 + 0.5) / sample.values.len() as f64 - 0.5);
                sample.look.dot(canvas, (plot.x(value), y + offset));
            }
            if let Some((low, high)) = estimate.interval {
                let ends = [plot.x(low).max(plot.left), plot.x(high)];
                canvas.line((ends[0], y), (ends[1], y), 1.0, INK);
                for end in ends {
                    canvas.line((end, y - 4.0), (end, y + 4.0), 1.0, INK);
                }
            }
            canvas.line((x, y - 12.0), (x, y + 12.0), 1.0, INK);
        }
    }
}

impl Plot<'_> {
    pub fn x(&self, value: f64) -> f64 {
        self.at(self.axis.share(value))
    }

    pub fn at(&self, share: f64) -> f64 {
        self.left + share * (self.right - self.left)
    }
}

impl Sample {
    fn caption(&self, kind: &str) -> Caption {
        Caption {
            figure: or_unmeasured(self.estimate, |estimate| {
                format!("{kind} {}", format::number(estimate.value))
            }),
            detail: self
                .estimate
                .map(|e| format!("{}, n={}", format::interval_or_range(e), e.samples)),
        }
    }
}
