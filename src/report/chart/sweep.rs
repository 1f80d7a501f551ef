//! Each main figure against one swept name, with a line for each strategy.

use bytesize::ByteSize;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, MARGIN, RIGHT, WIDTH};
use super::font::Font;
use super::frame::Frame;
use super::palette::Look;
use crate::judge::{Design, Summary, label};
use crate::stats::Estimate;
use commitbench_core::time::HumanDuration;

struct Figure {
    quantity: &'static str,
    unit: Unit,
    of: fn(Design) -> Option<Estimate>,
}

const FIGURES: [Figure; 4] = [
    Figure {
        quantity: "records per second, on a backlog",
        unit: Unit::Count,
        of: |design| design.throughput(),
    },
    Figure {
        quantity: "duplicates on a backlog, at worst",
        unit: Unit::Count,
        of: |design| Some(Estimate::exact(design.worst_duplicates()?.records as f64)),
    },
    Figure {
        quantity: "end-to-end p99, under paced",
        unit: Unit::Nanoseconds,
        of: |design| {
            design
                .p99()
                .filter(|p99| !design.falls_behind() && !p99.is_lower_bound())
        },
    },
    Figure {
        quantity: "commit requests per second",
        unit: Unit::Count,
        of: |design| design.commit_rate(),
    },
];
/// The most combinations of the other swept names that get plots.
const SLICES: usize = 4;
/// Beyond this ratio a linear axis flattens the smaller values.
const LINEAR_RATIO: f64 = 100.0;
const HEIGHT: f64 = 190.0;
const LABEL_WIDTH: f64 = 56.0;

/// Cells that differ only in the swept name, each with its value.
type Slice<'a> = Vec<(&'a str, &'a Summary<'a>)>;

pub fn draw<'a>(cells: &'a [Summary<'a>], name: &str, canvas: &mut Canvas) {
    let is_measured = |figure: &&Figure| {
        let mut designs = cells.iter().flat_map(Summary::designs);
        designs.any(|design| (figure.of)(design).is_some())
    };
    let figures = Vec::from_iter(FIGURES.iter().filter(is_measured));
    let slices = slices(cells, name);
    let Some(first) = cells.first().filter(|_| !figures.is_empty()) else {
        return;
    };
    let shown = slices.len().min(SLICES);
    let mut text = "Values are evenly spaced, whatever their size. Vertical lines are intervals. Markers differ in size only so that equal ones show. A design that falls behind has no p99, nor has one whose queue did not settle.".to_string();
    if shown < slices.len() {
        text += &format!(
            " {shown} of the {} combinations of the other settings are drawn; the tables hold all of them.",
            slices.len()
        );
    }
    canvas.paragraph(&text, Font::NOTE);
    legend(canvas, first);
    for place in 0..shown {
        let (others, slice) = &slices[place * (slices.len() - 1) / (shown - 1).max(1)];
        if !others.is_empty() {
            canvas.heading(&format!("At {others}"), "", (MARGIN, RIGHT));
        }
        for pair in figures.chunks(2) {
            let (top, mut bottom) = (canvas.y, canvas.y);
            for (figure, span) in pair
                .iter()
                .zip([(MARGIN, WIDTH / 2.0 - 14.0), (WIDTH / 2.0 + 14.0, RIGHT)])
            {
                canvas.y = top;
                panel(canvas, span, figure, name, slice);
                bottom = bottom.max(canvas.y);
            }
            canvas.y = bottom;
        }
    }
}

fn slices<'a>(cells: &'a [Summary<'a>], name: &str) -> Vec<(String, Slice<'a>)> {
    let mut slices: Vec<(String, Slice)> = Vec::new();
    for summary in cells {
        let (own, others): (Vec<_>, Vec<_>) =
            summary.cell.swept.iter().partition(|s| s.name == name);
        let (others, entry) = (
            label(others),
            own.first().map(|swept| (swept.value.as_str(), summary)),
        );
        match slices.iter_mut().find(|slice| slice.0 == others) {
            Some((_, slice)) => slice.extend(entry),
            None => slices.push((others, Vec::from_iter(entry))),
        }
    }
    for (_, slice) in &mut slices {
        if slice.iter().all(|(value, _)| size(value).is_some()) {
            let size = |value| size(value).unwrap_or_default();
            slice.sort_by(|a, b| size(a.0).total_cmp(&size(b.0)));
        }
    }
    slices
}

/// A swept value as a number, to sort by. `None` for a word.
fn size(value: &str) -> Option<f64> {
    let duration = || Some(value.parse::<HumanDuration>().ok()?.0.as_secs_f64());
    let bytes = || Some(value.parse::<ByteSize>().ok()?.0 as f64);
    value.parse().ok().or_else(duration).or_else(bytes)
}

fn legend<'a>(canvas: &mut Canvas, summary: &'a Summary<'a>) {
    let width = (RIGHT - MARGIN) / 3.0;
    canvas.y += 8.0;
    for designs in Vec::from_iter(summary.designs()).chunks(3) {
        let (top, mut bottom) = (canvas.y, canvas.y);
        for (column, design) in designs.iter().enumerate() {
            let left = MARGIN + column as f64 * width;
            canvas.y = top;
            Look::of(design.strategy).mark(canvas, (left + 6.0, top + 9.0), 4.5);
            canvas.column(
                &design.name_with_threads(),
                (left + 18.0, left + width - 6.0),
                Font::BODY,
            );
            bottom = bottom.max(canvas.y);
        }
        canvas.y = bottom;
    }
}

fn panel(canvas: &mut Canvas, span: (f64, f64), figure: &Figure, name: &str, slice: &Slice) {
    let Figure { quantity, unit, of } = *figure;
    let columns = Vec::from_iter(slice.iter().map(|(_, summary)| {
        Vec::from_iter(summary.designs().map(|d| (Look::of(d.strategy), of(d))))
    }));
    let estimates = columns.iter().flatten().filter_map(|entry| entry.1);
    let ends = estimates.flat_map(|estimate| <[f64; 2]>::from(estimate.bounds()));
    let axis = Axis::fit(&Vec::from_iter(ends), unit, LINEAR_RATIO);
    let frame = Frame::new(canvas, span, HEIGHT, &axis, quantity);
    let slot = (frame.right - frame.left) / slice.len().max(1) as f64;
    let x = |place: usize| frame.left + (place as f64 + 0.5) * slot;
    let stride = (LABEL_WIDTH / slot).ceil() as usize;
    canvas.y = frame.bottom + 8.0;
    for (place, (value, _)) in slice.iter().enumerate().step_by(stride.max(1)) {
        for (line, text) in Font::SMALL
            .wrap(value, slot.max(LABEL_WIDTH) - 6.0)
            .iter()
            .enumerate()
        {
            let y = frame.bottom + 16.0 + 13.0 * line as f64;
            canvas.text(text, (x(place), y), HPos::Center, Font::SMALL);
            canvas.y = canvas.y.max(y + 8.0);
        }
    }
    let indent = ((frame.right - frame.left - Font::NOTE.width(name)) / 2.0).max(0.0);
    canvas.column(name, (frame.left + indent, frame.right), Font::NOTE);

    let strategies = columns.first().map_or(0, Vec::len);
    let mut markers = Vec::new();
    for row in 0..strategies {
        let (radius, mut previous) = (7.0 - 4.5 * (row + 1) as f64 / strategies as f64, None);
        for (place, column) in columns.iter().enumerate() {
            let ((look, estimate), x) = (column[row], x(place));
            let point = estimate.map(|estimate| (x, frame.y(estimate.value)));
            if let Some((from, to)) = previous.zip(point) {
                look.join(canvas, from, to);
            }
            if let Some((low, high)) = estimate.and_then(|estimate| estimate.interval) {
                canvas.line((x, frame.y(low)), (x, frame.y(high)), 1.0, look.colour);
            }
            markers.extend(point.map(|point| (look, point, radius)));
            previous = point;
        }
    }
    for (look, point, radius) in markers {
        look.mark(canvas, point, radius);
    }
}
