//! Each main figure against one swept name, with a line for each strategy.

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, MARGIN, RIGHT, WIDTH};
use super::font::Font;
use super::frame::{Frame, Series, draw_series, legend};
use super::palette::Look;
use crate::judge::limits::Answer;
use crate::judge::sweep::{LOAD, Quantity, Slice, loads_where, slices};
use crate::judge::{Design, Summary};
use crate::model::workload::LOAD_FLAGS;
use crate::report::format::{count, duration, number};
use crate::saved::results::Limits;
use crate::stats::Estimate;

struct Figure {
    quantity: &'static str,
    unit: Unit,
    /// Those of `LOAD_FLAGS` that change it. A figure that has any does not exist over capacity.
    load_flags: &'static [&'static str],
    of: fn(Design) -> Option<Estimate>,
    limit: fn(&Limits) -> Option<f64>,
}

/// The first that was measured gets the whole width.
const FIGURES: [Figure; 5] = [
    Figure {
        quantity: "end-to-end p99",
        unit: Unit::Nanoseconds,
        load_flags: &[LOAD, "arrivals"],
        of: |design| design.p99(),
        limit: |limits| limits.max_p99.map(|most| most.0.as_nanos() as f64),
    },
    Figure {
        quantity: "records per second, on a backlog",
        unit: Unit::Count,
        load_flags: &[],
        of: |design| design.throughput(),
        limit: |limits| limits.min_throughput,
    },
    Figure {
        quantity: "duplicates on a backlog, at worst",
        unit: Unit::Count,
        load_flags: &[],
        of: |design| Some(Estimate::exact(design.worst_duplicates()?.records as f64)),
        limit: |limits| limits.max_duplicates.map(|most| most as f64),
    },
    Figure {
        quantity: "commits per second, on a backlog",
        unit: Unit::Count,
        load_flags: &[],
        of: |design| design.commit_rate(),
        limit: |_| None,
    },
    Figure {
        quantity: "time to drain after the burst",
        unit: Unit::Nanoseconds,
        load_flags: &LOAD_FLAGS,
        of: |design| design.bursts()?.drain_time(),
        limit: |_| None,
    },
];
/// The most combinations of the other swept names that get plots.
const SLICES: usize = 4;
/// Beyond these ratios a linear axis flattens the smaller figures, or crowds the smaller swept values.
const LINEAR_RATIO: f64 = 100.0;
const LINEAR_RATIO_OF_VALUES: f64 = 50.0;
const ARROW: f64 = 30.0;

pub fn draw<'a>(cells: &'a [Summary<'a>], name: &str, canvas: &mut Canvas) {
    let is_measured = |figure: &&Figure| {
        let mut designs = cells.iter().flat_map(Summary::designs);
        (figure.load_flags.contains(&name) || !LOAD_FLAGS.contains(&name))
            && designs.any(|design| (figure.of)(design).is_some())
    };
    let (figures, slices) = (
        Vec::from_iter(FIGURES.iter().filter(is_measured)),
        slices(cells, name),
    );
    let Some((first, others)) = figures.split_first() else {
        return;
    };
    let shown = slices.len().min(SLICES);
    let mut text = "Vertical lines are 95% confidence intervals, or the range of the trials if there were few. An arrow means that the trial was too short, \
        so the true value may be far higher. Lines and markers differ in size only to keep overlapping ones visible."
        .to_string();
    if shown < slices.len() {
        text += &format!(
            " {shown} of the {} combinations of the other settings are drawn; the tables hold all of them.",
            slices.len()
        );
    }
    canvas.paragraph(&text, Font::NOTE);
    for place in 0..shown {
        let slice = &slices[place * (slices.len() - 1) / (shown - 1).max(1)];
        if !slice.others.is_empty() {
            canvas.heading(&format!("At {}", slice.others), "", (MARGIN, RIGHT));
        }
        panel(canvas, ((MARGIN, RIGHT), 280.0), first, name, slice);
        for pair in others.chunks(2) {
            let top = canvas.y;
            for (figure, span) in pair
                .iter()
                .zip([(MARGIN, WIDTH / 2.0), (WIDTH / 2.0, RIGHT)])
            {
                canvas.y = top;
                // Panels side by side end at the same height.
                let height = if has_behind(figure, slice) {
                    148.0
                } else {
                    170.0
                };
                panel(canvas, (span, height), figure, name, slice);
            }
        }
        let entries = slice.series().map(|series| {
            (
                series[0],
                highest_load(&series)
                    .filter(|_| name == LOAD)
                    .unwrap_or_default(),
            )
        });
        legend(canvas, &Vec::from_iter(entries));
    }
}

fn highest_load(series: &[Design]) -> Option<String> {
    series[0].summary.results.limits.max_p99?;
    Some(match loads_where(series, Answer::Held).last() {
        Some(&load) => format!("meets the limit at {} records/s", count(load)),
        None if loads_where(series, Answer::Unknown).is_empty() => {
            "misses the limit at every load".into()
        }
        None => "is not known to meet the limit at any of these".into(),
    })
}

fn is_behind(figure: &Figure, design: Design) -> bool {
    !figure.load_flags.is_empty() && design.falls_behind()
}

fn has_behind(figure: &Figure, slice: &Slice) -> bool {
    slice
        .series()
        .flatten()
        .any(|design| is_behind(figure, design))
}

/// Where each swept value lies, as a share of the width, with the ticks and the title of that scale. Words are evenly spaced.
fn scale_of_values(
    name: &str,
    slice: &Slice,
    width: f64,
) -> (Vec<f64>, Vec<(f64, String)>, String) {
    let values = || slice.cells.iter().map(|(value, _)| *value);
    let Some((numbers, quantity)) = slice.numbers() else {
        let slots = slice.cells.len() as f64;
        let shares =
            Vec::from_iter((0..slice.cells.len()).map(|place| (place as f64 + 0.5) / slots));
        let labels = values().map(|value| {
            Font::NOTE
                .squeeze(value, (width / slots - 10.0).max(40.0), f64::MAX)
                .0
        });
        return (
            shares.clone(),
            shares.into_iter().zip(labels).collect(),
            name.into(),
        );
    };
    let unit = match quantity {
        Quantity::Nanoseconds => Unit::Nanoseconds,
        _ => Unit::Count,
    };
    let axis = match Axis::spans(&numbers, LINEAR_RATIO_OF_VALUES) {
        true => Axis::log(&numbers, unit),
        false => Axis::between(numbers[0], numbers[numbers.len() - 1], unit),
    };
    let title = axis.title(&match quantity {
        _ if name == LOAD => "load in records/s (--throughput)".into(),
        Quantity::Percent => format!("{name}, in %"),
        _ => name.to_owned(),
    });
    (
        numbers.iter().map(|&number| axis.share(number)).collect(),
        axis.ticks(),
        title,
    )
}

fn panel(
    canvas: &mut Canvas,
    (span, height): ((f64, f64), f64),
    figure: &Figure,
    name: &str,
    slice: &Slice,
) {
    let of = |design: Design| (figure.of)(design).filter(|_| !is_behind(figure, design));
    let limit = (figure.limit)(&slice.cells[0].1.results.limits);
    let estimates = slice.series().flatten().filter_map(of);
    let ends =
        estimates.flat_map(|estimate| [estimate.bounds().0, estimate.value, estimate.bounds().1]);
    let axis = Axis::fit(
        &Vec::from_iter(ends.chain(limit)),
        figure.unit,
        LINEAR_RATIO,
    );
    let beyond = has_behind(figure, slice).then_some("falls behind");
    let frame = Frame::new(canvas, span, height, (&axis, figure.quantity), beyond);
    let width = frame.right - frame.left;
    let (shares, ticks, title) = scale_of_values(name, slice, width);
    frame.label(
        canvas,
        ticks,
        &Font::NOTE.squeeze(&title, width, f64::MAX).0,
    );
    if let Some(limit) = limit {
        let show = if matches!(figure.unit, Unit::Count) {
            number
        } else {
            duration
        };
        frame.limit(canvas, limit, &format!("limit {}", show(limit)));
    }
    let mut all = Vec::new();
    for designs in slice.series() {
        let look = Look::of(designs[0].strategy);
        let (mut lines, mut markers) = (vec![Vec::new()], Vec::new());
        for (design, x) in designs
            .into_iter()
            .zip(shares.iter().map(|&share| frame.x(share)))
        {
            let Some(estimate) = of(design) else {
                markers.extend(is_behind(figure, design).then_some((x, frame.beyond())));
                lines.push(Vec::new());
                continue;
            };
            let (y, (low, high)) = (frame.y(estimate.value), estimate.bounds());
            let top = if high.is_finite() {
                frame.y(high)
            } else {
                (y - ARROW).max(frame.top - 16.0)
            };
            canvas.line((x, frame.y(low)), (x, top), 1.0, look.colour);
            if estimate.is_lower_bound() {
                canvas.path(
                    vec![(x - 4.0, top + 7.0), (x, top), (x + 4.0, top + 7.0)],
                    1.5,
                    look.colour,
                );
            }
            lines
                .last_mut()
                .into_iter()
                .for_each(|line| line.push((x, y)));
            markers.push((x, y));
        }
        all.push(Series {
            look,
            lines,
            markers,
        });
    }
    draw_series(canvas, &all);
}
