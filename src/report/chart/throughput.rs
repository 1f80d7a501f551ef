//! Records per second in the steady scenario.

use super::canvas::{Canvas, RIGHT};
use super::font::Font;
use super::page::Chart;
use super::palette::Look;
use super::rows::{Rows, Sample};
use crate::judge::{Design, Group, Summary};
use commitbench_core::page::Place;

pub(super) const CHART: Chart = Chart {
    name: "throughput",
    title: "Throughput on a backlog",
    place: Place::Detail,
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
        "Higher is better. Each marker is a trial. The whiskers are the 95% confidence interval of the median, shown from 6 trials up.",
        Font::NOTE,
    );
    canvas.y += 6.0;
    let rows = Rows::new(
        canvas,
        &Vec::from_iter(summary.designs().map(Design::name_with_threads)),
    );
    rows.samples(
        canvas,
        (rows.left, RIGHT),
        ("median", "distinct records per second"),
        f64::INFINITY,
        &samples,
    );
}
