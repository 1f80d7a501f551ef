//! Records per second in the steady scenario.

use super::canvas::{Canvas, RIGHT};
use super::font::Font;
use super::page::Chart;
use super::palette::Look;
use super::rows::{Rows, Sample};
use crate::judge::{Design, Group, Summary};

pub(super) const CHART: Chart = Chart {
    name: "throughput",
    title: "Throughput by commit strategy",
    draw,
};

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let Some(steady) = summary.steady() else {
        return;
    };
    let sample = |group: &Group| Sample {
        look: Look::of(group.strategy),
        values: group.rates(),
        estimate: group.rate(),
    };
    let samples: Vec<_> = steady.groups.iter().map(sample).collect();
    canvas.paragraph(
        "Draining a backlog (steady); higher is better. Markers are the n trials. The black line \
         and the figure are the median. The whiskers and the numbers below the figure are its 95% \
         interval, which needs 6 trials.",
        Font::NOTE,
    );
    canvas.y += 6.0;
    let rows = Rows::new(
        canvas,
        &Vec::from_iter(summary.designs().map(Design::rated_name)),
    );
    rows.samples(
        canvas,
        (rows.left, RIGHT),
        "distinct records per second",
        &samples,
    );
}
