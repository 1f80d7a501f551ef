//! Commit requests per second: the cost to the broker.

use super::canvas::{Canvas, RIGHT};
use super::font::Font;
use super::page::Chart;
use super::palette::Look;
use super::rows::{Rows, Sample};
use crate::judge::{Design, Summary};
use crate::report::words::name;

pub(super) const CHART: Chart = Chart {
    name: "commit-rate",
    title: "Commit requests per second",
    draw,
};

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let row = |design: Design| {
        let (values, between_crashes) = design.commit_rates().unwrap_or_default();
        let mark = if between_crashes { " *" } else { "" };
        let sample = Sample {
            look: Look::of(design.strategy),
            values,
            estimate: design.commit_rate(),
        };
        (name(design.strategy) + mark, sample)
    };
    let (names, samples): (Vec<_>, Vec<_>) = summary.designs().map(row).unzip();
    if samples.iter().all(|sample| sample.values.is_empty()) {
        return;
    }
    canvas.paragraph(
        "The load that the group puts on its coordinator; lower is better. Markers are the n steady \
         trials, counted over whole commit cycles. A * marks a strategy counted in the crash trials, \
         because no steady trial held a whole cycle. The figure is the median, above its 95% interval.",
        Font::NOTE,
    );
    let rows = Rows::new(canvas, &names);
    rows.samples(
        canvas,
        (rows.left, RIGHT),
        "commit requests per second",
        &samples,
    );
}
