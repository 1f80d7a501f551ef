//! End-to-end latency by percentile, in HdrHistogram's manner: each step to the right is ten times rarer.

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, MARGIN, RIGHT};
use super::font::Font;
use super::frame::{Frame, Series, draw_series, legend};
use super::page::Chart;
use super::palette::Look;
use crate::judge::latency::Latency;
use crate::judge::{Design, Summary};
use crate::report::context;
use crate::report::format::{count, duration, duration_with_bounds};
use crate::report::latency::end_to_end;
use commitbench_core::page::Place;

pub(super) const CHART: Chart = Chart {
    name: "percentiles",
    title: "End-to-end latency by percentile",
    place: Place::Answer,
    draw,
};

const HEIGHT: f64 = 300.0;
/// Points of a line in each power of ten.
const STEPS: f64 = 30.0;
/// If the strategies' longest times differ by more than this ratio, a linear scale would flatten some.
const LINEAR_RATIO: f64 = 20.0;

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let Some(comparison) = end_to_end(summary).filter(|found| found.latencies().count() > 0) else {
        return;
    };
    canvas.paragraph(
        &format!(
            "The time from producing a record until it is processed, at {}. Lower is better. Each line ends where its samples run out. \
             Its right end comes from only a few slow moments, so it is uncertain.",
            context::load(&summary.cell.workload)
        ),
        Font::NOTE,
    );
    let limit = summary
        .results
        .limits
        .max_p99
        .map(|most| most.0.as_nanos() as f64);
    let mut times = Vec::from_iter(comparison.latencies().map(Latency::max).chain(limit));
    let axis = match Axis::spans(&times, LINEAR_RATIO) {
        true => {
            times.extend(
                comparison
                    .latencies()
                    .map(|latency| latency.exceeded_by_one_in(1.0)),
            );
            Axis::log(&times, Unit::Nanoseconds)
        }
        false => Axis::linear(&times, Unit::Nanoseconds),
    };
    let nines = |latency: &Latency| (latency.samples() as f64).log10();
    let most_nines = comparison.latencies().map(nines).fold(2.0, f64::max).ceil();
    let labelled = Vec::from_iter(
        [2_f64.log10()]
            .into_iter()
            .chain((1..=most_nines as u32).map(f64::from)),
    );
    let frame = Frame::new(canvas, (MARGIN, RIGHT), HEIGHT, (&axis, "latency"), None);
    let ticks = labelled.iter().map(|&nines| {
        let (percent, decimals) = (
            100.0 - 100.0 / 10_f64.powf(nines),
            (nines as usize).saturating_sub(2),
        );
        (nines / most_nines, format!("{percent:.decimals$}%"))
    });
    frame.label(canvas, ticks.collect(), "percentile");
    if let Some(limit) = limit {
        frame.limit(
            canvas,
            limit,
            &format!("limit on the p99: {}", duration(limit)),
        );
    }
    let series = comparison.rows.iter().filter_map(|(group, latency)| {
        let latency = latency.as_ref()?;
        let point = |nines: f64| {
            (
                frame.x(nines / most_nines),
                frame.y(latency.exceeded_by_one_in(10_f64.powf(nines))),
            )
        };
        let up_to_the_end = |all: &mut dyn Iterator<Item = f64>| {
            Vec::from_iter(
                all.take_while(|&at| at < nines(latency))
                    .chain([nines(latency)])
                    .map(point),
            )
        };
        Some(Series {
            look: Look::of(group.strategy),
            lines: vec![up_to_the_end(
                &mut (0..).map(|step| f64::from(step) / STEPS),
            )],
            markers: up_to_the_end(&mut labelled.iter().copied()),
        })
    });
    draw_series(canvas, &Vec::from_iter(series));
    let entries = summary.designs().zip(&comparison.rows);
    legend(
        canvas,
        &Vec::from_iter(
            entries.map(|(design, (_, latency))| (design, note(design, latency.as_ref()))),
        ),
    );
}

fn note(design: Design, latency: Option<&Latency>) -> String {
    let Some(samples) = latency.map(|latency| count(latency.samples())) else {
        return if design.falls_behind() {
            "falls behind, so it has no line"
        } else {
            "not measured"
        }
        .into();
    };
    match design.p99() {
        Some(p99) if p99.is_lower_bound() => "short trial: the true line may be higher".into(),
        Some(p99) => format!("p99 {}, {samples} samples", duration_with_bounds(p99)),
        None => format!("{samples} samples: too short for a p99"),
    }
}
