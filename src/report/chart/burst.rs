//! Lag over time, around a burst.

use plotters::style::Color;

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, MARGIN, RIGHT};
use super::font::{Font, MUTED};
use super::frame::{Frame, Series, draw_series, legend};
use super::page::Chart;
use super::palette::Look;
use crate::judge::{Design, Summary};
use crate::report::context;
use crate::report::section::burst::{MEANING, drain_in_words, peak_in_words};
use commitbench_core::page::Place;

pub(super) const CHART: Chart = Chart {
    name: "burst",
    title: "Lag in a burst",
    place: Place::Answer,
    draw,
};

const HEIGHT: f64 = 280.0;

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let (workload, groups) = (
        &summary.cell.workload,
        summary
            .burst()
            .into_iter()
            .flat_map(|scenario| &scenario.groups),
    );
    let trials = Vec::from_iter(groups.filter_map(|group| Some((group, group.lags().next()?))));
    let Some(burst) = workload.burst.filter(|_| !trials.is_empty()) else {
        return;
    };
    let has_repeats = trials.iter().any(|(group, _)| group.lags().count() > 1);
    canvas.paragraph(
        &format!(
            "The grey band is a burst of {burst}, on a load of {}. {MEANING} Markers show the peak, and where the lag had drained.{}",
            context::load(workload),
            if has_repeats { " Lines are the first trial, and figures the median." } else { "" }
        ),
        Font::NOTE,
    );
    let points = || trials.iter().flat_map(|(_, lag)| &lag.series);
    let first = points().map(|point| point.0).fold(0.0, f64::min);
    // The trial goes on for long after the lag has drained.
    let ends = trials
        .iter()
        .map(|(_, lag)| burst.seconds() + lag.drain_seconds.unwrap_or(lag.watched_seconds));
    let time = Axis::between(
        1e9 * first,
        1.02e9 * ends.fold(0.0, f64::max),
        Unit::Nanoseconds,
    );
    let axis = Axis::linear(
        &Vec::from_iter(points().map(|point| point.1 as f64)),
        Unit::Count,
    );
    let frame = Frame::new(
        canvas,
        (MARGIN, RIGHT),
        HEIGHT,
        (&axis, "lag in records"),
        None,
    );
    frame.label(canvas, time.ticks(), "time from the start of the burst");
    let x = |seconds: f64| frame.x(time.share(1e9 * seconds));
    canvas.rectangle(
        (x(0.0), frame.top),
        (x(burst.seconds()), frame.bottom),
        MUTED.mix(0.15),
    );
    let series = trials.iter().map(|(group, lag)| {
        let point = |&(seconds, records): &(f64, u64)| (x(seconds), frame.y(records as f64));
        let shown = lag
            .series
            .iter()
            .map(point)
            .filter(|point| point.0 <= frame.right);
        let peak = lag
            .series
            .iter()
            .find(|point| point.1 == lag.peak)
            .map(point);
        let drained = lag
            .drain_seconds
            .map(|after| (x(burst.seconds() + after), frame.y(lag.usual)));
        Series {
            look: Look::of(group.strategy),
            lines: vec![shown.collect()],
            markers: peak
                .into_iter()
                .chain(drained)
                .filter(|point| point.0 <= frame.right)
                .collect(),
        }
    });
    draw_series(canvas, &Vec::from_iter(series));
    let note = |design: Design| {
        let (peak, drain) = (peak_in_words(design), drain_in_words(design));
        format!("peak lag: {peak}; time to drain: {drain}")
    };
    legend(
        canvas,
        &Vec::from_iter(summary.designs().map(|design| (design, note(design)))),
    );
}
