//! The shape of each latency distribution, with a row for each strategy.

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, GRID, MARGIN, RIGHT};
use super::font::Font;
use super::latency::{sample_size, wire_note};
use super::page::Chart;
use super::palette::Look;
use super::rows::{Caption, Plot, Rows};
use crate::judge::Summary;
use crate::judge::latency::Latency;
use crate::report::latency::{Comparison, comparisons};

pub(super) const CHART: Chart = Chart {
    name: "latency-histogram",
    title: "Latency histograms",
    draw,
};

const BINS: usize = 90;
/// The tail is the point of the chart, and would otherwise be thinner than a pixel.
const LEAST_HEIGHT: f64 = 2.0;

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let comparisons = comparisons(summary);
    if comparisons.is_empty() {
        return;
    }
    canvas.paragraph(
        "Further left is better. Each row pools n samples over its trials and is scaled to its \
         own tallest bar. A bin with any sample gets at least a sliver, so that rare times show.",
        Font::NOTE,
    );
    for comparison in &comparisons {
        panel(canvas, comparison);
    }
    wire_note(canvas, &comparisons);
}

fn panel(canvas: &mut Canvas, comparison: &Comparison) {
    canvas.heading(
        &comparison.title,
        comparison.measure.meaning,
        (MARGIN, RIGHT),
    );
    let times: Vec<_> = comparison
        .latencies()
        .flat_map(Latency::recorded)
        .map(|(time, _)| time)
        .collect();
    let axis = Axis::log(&times, Unit::Nanoseconds);
    let (names, captions): (Vec<_>, Vec<_>) = comparison
        .rows
        .iter()
        .map(|(group, latency)| {
            (
                group.name(),
                Caption {
                    figure: sample_size(latency.as_ref()),
                    detail: None,
                },
            )
        })
        .unzip();
    let rows = Rows::new(canvas, &names);
    let plot = rows.plot(canvas, (rows.left, RIGHT), &axis, "time", &captions);
    for (row, (group, latency)) in comparison.rows.iter().enumerate() {
        let room = rows.height - 6.0;
        let recorded = latency.iter().flat_map(Latency::recorded);
        bars(
            canvas,
            &plot,
            (rows.middle(row) + room / 2.0, room),
            Look::of(group.strategy),
            recorded,
        );
    }
}

/// Values with their counts, in bars that stand on `base`.
pub fn bars(
    canvas: &mut Canvas,
    plot: &Plot,
    (base, room): (f64, f64),
    look: Look,
    recorded: impl Iterator<Item = (f64, u64)>,
) {
    let mut bins = [0.0; BINS];
    for (value, count) in recorded {
        bins[((plot.axis.share(value) * BINS as f64) as usize).min(BINS - 1)] += count as f64;
    }
    let tallest = bins.into_iter().fold(0.0, f64::max);
    let edge = |bin: usize| plot.at(bin as f64 / BINS as f64);
    canvas.line((edge(0), base), (edge(BINS), base), 0.5, GRID);
    for (bin, count) in bins
        .into_iter()
        .enumerate()
        .filter(|(_, count)| *count > 0.0)
    {
        let height = (room * count / tallest).max(LEAST_HEIGHT);
        canvas.rectangle(
            (edge(bin), base - height),
            (edge(bin + 1) - 1.0, base),
            look.colour,
        );
    }
}
