//! Latency by percentile, with a panel for each measure and a line for each strategy.

use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, GRID, MARGIN, RIGHT};
use super::font::Font;
use super::page::Chart;
use super::palette::Look;
use crate::judge::Summary;
use crate::judge::latency::{Latency, P50, P90, P99, P999, Percentile};
use crate::report::format::{count, or_unmeasured};
use crate::report::latency::{Comparison, SUPPORT_NOTE, WIRE_NOTE, comparisons};

pub(super) const CHART: Chart = Chart {
    name: "latency",
    title: "Latency by percentile",
    draw,
};

const PERCENTILES: [Percentile; 4] = [P50, P90, P99, P999];
const LEGEND_LEFT: f64 = RIGHT - 330.0;
const PLOT_LEFT: f64 = MARGIN + 64.0;
const PLOT_RIGHT: f64 = LEGEND_LEFT - 28.0;
const LEAST_HEIGHT: f64 = 170.0;

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let comparisons = comparisons(summary);
    if comparisons.is_empty() {
        return;
    }
    canvas.paragraph(
        &format!("Lower is better. {SUPPORT_NOTE} A line stops where its n samples run out; the maximum is always shown."),
        Font::NOTE,
    );
    for comparison in &comparisons {
        panel(canvas, comparison);
    }
    wire_note(canvas, &comparisons);
}

fn panel(canvas: &mut Canvas, comparison: &Comparison) {
    let times: Vec<_> = comparison.latencies().flat_map(points).flatten().collect();
    let axis = Axis::log(&times, Unit::Nanoseconds);
    let explanation = format!("{} Log scale.", comparison.measure.meaning);
    canvas.heading(&comparison.title, &explanation, (MARGIN, RIGHT));
    canvas.y += 14.0;
    let top = canvas.y;
    legend(canvas, comparison);
    let ticks = axis.ticks();
    let bottom = canvas
        .y
        .max(top + LEAST_HEIGHT.max(ticks.len() as f64 * 20.0));
    canvas.y = bottom + 24.0;

    let y = |share: f64| bottom - share * (bottom - top);
    for (share, label) in ticks {
        canvas.line((PLOT_LEFT, y(share)), (PLOT_RIGHT, y(share)), 1.0, GRID);
        canvas.text(&label, (PLOT_LEFT - 8.0, y(share)), HPos::Right, Font::NOTE);
    }
    let slot = (PLOT_RIGHT - PLOT_LEFT) / (PERCENTILES.len() + 1) as f64;
    let x = |place: usize| PLOT_LEFT + (place as f64 + 0.5) * slot;
    for (place, label) in PERCENTILES
        .iter()
        .map(|p| p.label)
        .chain(["max"])
        .enumerate()
    {
        canvas.text(label, (x(place), bottom + 16.0), HPos::Center, Font::NOTE);
    }

    // Strategies stand side by side at each percentile, because equal times are common.
    let strategies = comparison.rows.len() as f64;
    let step = (0.7 * slot / strategies).min(8.0);
    let mut markers = Vec::new();
    for (row, (group, latency)) in comparison.rows.iter().enumerate() {
        let (look, shift) = (
            Look::of(group.strategy),
            (row as f64 - (strategies - 1.0) / 2.0) * step,
        );
        let mut previous = None;
        for (place, time) in latency.iter().flat_map(points).enumerate() {
            let point = time.map(|time| (x(place) + shift, y(axis.share(time))));
            if let Some((from, to)) = previous.zip(point) {
                look.join(canvas, from, to);
            }
            markers.extend(point.map(|point| (look, point)));
            previous = point;
        }
    }
    for (look, point) in markers {
        look.mark(canvas, point, 3.8);
    }
}

/// The time at each percentile, then the maximum.
fn points(latency: &Latency) -> impl Iterator<Item = Option<f64>> {
    PERCENTILES
        .map(|p| latency.at(p))
        .into_iter()
        .chain([Some(latency.max())])
}

fn legend(canvas: &mut Canvas, comparison: &Comparison) {
    for (group, latency) in &comparison.rows {
        let middle = canvas.y + Font::BODY.line_spacing() / 2.0;
        let size = sample_size(latency.as_ref());
        Look::of(group.strategy).mark(canvas, (LEGEND_LEFT + 5.0, middle), 4.5);
        canvas.text(&size, (RIGHT, middle), HPos::Right, Font::NOTE);
        let span = (LEGEND_LEFT + 18.0, RIGHT - Font::NOTE.width(&size) - 10.0);
        canvas.column(&group.name(), span, Font::BODY);
        canvas.y += 3.0;
    }
}

pub fn sample_size(latency: Option<&Latency>) -> String {
    or_unmeasured(latency, |latency| {
        format!("n={}{}", count(latency.samples()), latency.seen.suffix())
    })
}

pub fn wire_note(canvas: &mut Canvas, comparisons: &[Comparison]) {
    if comparisons.iter().any(Comparison::uses_wire) {
        canvas.y += 10.0;
        canvas.paragraph(WIRE_NOTE, Font::NOTE);
    }
}
