//! The shape of each latency distribution, with a row for each strategy.

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, GRID, MARGIN, RIGHT};
use super::font::{Font, INK};
use super::page::Chart;
use super::palette::Look;
use super::rows::{Caption, Plot, Rows};
use crate::judge::Summary;
use crate::judge::latency::{Latency, P99};
use crate::report::format::{count, duration, or_unmeasured};
use crate::report::latency::{Comparison, comparisons};
use commitbench_core::page::Place;

pub(super) const CHART: Chart = Chart {
    name: "latency",
    title: "Latency histograms",
    place: Place::Answer,
    draw,
};

/// Up to this ratio of times the scale is linear, since a log scale turns a flat spread into a ramp.
const LINEAR_RATIO: f64 = 10.0;
const BINS: usize = 90;
/// The tail is the point of the chart, and would otherwise be thinner than a pixel.
const LEAST_HEIGHT: f64 = 2.0;

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let comparisons = comparisons(summary);
    if comparisons.is_empty() {
        return;
    }
    canvas.paragraph(
        "Further left is better, and the black line is the p99. Each row is scaled to its own tallest bar. \
        Very small bars are drawn larger, so that rare values are visible. On a log scale, bars further right cover more time.",
        Font::NOTE,
    );
    // End-to-end latency matters most, so it is drawn first.
    comparisons
        .iter()
        .rev()
        .for_each(|comparison| panel(canvas, comparison));
    if let Some(note) = comparisons.iter().find_map(Comparison::wire_note) {
        canvas.y += 10.0;
        canvas.paragraph(&note, Font::NOTE);
    }
}

fn panel(canvas: &mut Canvas, comparison: &Comparison) {
    canvas.heading(
        &comparison.title,
        comparison.measure.meaning,
        (MARGIN, RIGHT),
    );
    let times = comparison.latencies().flat_map(Latency::recorded);
    let times = Vec::from_iter(times.map(|(time, _)| time));
    let axis = Axis::fit(&times, Unit::Nanoseconds, LINEAR_RATIO);
    let named = comparison
        .rows
        .iter()
        .map(|(group, latency)| (group.name(), caption(latency.as_ref())));
    let (names, captions): (Vec<_>, Vec<_>) = named.unzip();
    let rows = Rows::new(canvas, &names);
    let plot = rows.plot(canvas, (rows.left, RIGHT), &axis, "time", &captions);
    for (row, (group, latency)) in comparison.rows.iter().enumerate() {
        let room = rows.height - 6.0;
        let base = rows.middle(row) + room / 2.0;
        canvas.line((plot.at(0.0), base), (plot.at(1.0), base), 0.5, GRID);
        let Some(latency) = latency else { continue };
        bars(
            canvas,
            &plot,
            (base, room),
            Look::of(group.strategy),
            latency,
        );
        if let Some(x) = latency.at(P99).map(|p99| plot.x(p99)) {
            canvas.line((x, base - room), (x, base), 1.0, INK);
        }
    }
}

fn caption(latency: Option<&Latency>) -> Caption {
    let p99 = |latency: &Latency| {
        latency.at(P99).map_or("too few for a p99".into(), |p99| {
            format!("p99 {}", duration(p99))
        })
    };
    Caption {
        figure: or_unmeasured(latency, p99),
        detail: latency
            .map(|latency| format!("n={}{}", count(latency.samples()), latency.seen.suffix())),
    }
}

/// A histogram that stands on `base` and is `room` high.
fn bars(canvas: &mut Canvas, plot: &Plot, (base, room): (f64, f64), look: Look, latency: &Latency) {
    let mut bins = [0.0; BINS];
    for (time, count) in latency.recorded() {
        bins[((plot.axis.share(time) * BINS as f64) as usize).min(BINS - 1)] += count as f64;
    }
    let tallest = bins.into_iter().fold(0.0, f64::max);
    let edge = |bin: usize| plot.at(bin as f64 / BINS as f64);
    for (bin, count) in bins
        .into_iter()
        .enumerate()
        .filter(|(_, count)| *count > 0.0)
    {
        let height = (room * count / tallest).max(LEAST_HEIGHT);
        canvas.rectangle(
            (edge(bin), base - height),
            (edge(bin + 1), base),
            look.colour,
        );
    }
}
