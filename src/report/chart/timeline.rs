//! One trial of each strategy over time, to show where its duplicates came from.

use plotters::style::text_anchor::HPos;
use plotters::style::{Color, RGBColor};

use super::canvas::{Canvas, GRID, MARGIN, RIGHT};
use super::font::{Font, INK, MUTED};
use super::palette::Look;
use crate::report::format::{count, counted, number};
use crate::report::summary::{Group, Scenario};
use crate::saved::timeline::{PartitionTimeline, Timeline};
use crate::saved::trial::Trial;

const COLUMNS: usize = 3;
const PLOT_HEIGHT: f64 = 72.0;
const FAULT: RGBColor = RGBColor(0xCF, 0x22, 0x2E);
const LISTED_FAULTS: usize = 12;
/// How far above the other offsets the log end may stretch their scale.
const HEADROOM: f64 = 0.5;

type Series = Vec<Option<f64>>;

pub fn draw(scenario: &Scenario, canvas: &mut Canvas) {
    let rows: Vec<_> = scenario
        .groups
        .iter()
        .filter_map(|g| Some((g, g.timeline()?)))
        .collect();
    if rows.is_empty() {
        return;
    }
    canvas.paragraph(
        &format!(
            "{}. One trial of each strategy. For each partition, the coloured line is the position, \
             the black one the committed offset and the grey one the log end. Where the position \
             falls back, records are handled again. Exposure is what has been handled and not yet \
             committed. Red lines are faults, and grey bands are rebalances. Each plot has its own scale.",
            scenario.info.summary.trim_end_matches('.')
        ),
        Font::NOTE,
    );
    for (group, (trial, timeline)) in rows {
        Row {
            trial,
            timeline,
            look: Look::of(group.strategy),
        }
        .draw(canvas, group);
    }
}

struct Row<'a> {
    trial: &'a Trial,
    timeline: &'a Timeline,
    look: Look,
}

impl Row<'_> {
    fn draw(&self, canvas: &mut Canvas, group: &Group) {
        canvas.heading(&group.name(), &self.faults_in_words(), (MARGIN, RIGHT));
        for partitions in self.timeline.partitions.chunks(COLUMNS) {
            for (column, partition) in partitions.iter().enumerate() {
                self.offsets(canvas, span(column, 1), partition);
            }
            canvas.y += PLOT_HEIGHT + 46.0;
        }
        let exposure = self
            .timeline
            .exposure
            .iter()
            .map(|&records| Some(records as f64));
        let lag = self
            .timeline
            .lag
            .iter()
            .map(|lag| lag.map(|records| records as f64));
        for (span, title, series) in [
            (
                span(0, 2),
                "Exposure (peak between samples), all partitions",
                Series::from_iter(exposure),
            ),
            (span(2, 1), "Lag, all partitions", Series::from_iter(lag)),
        ] {
            let top = series.iter().flatten().copied().fold(1.0, f64::max);
            self.plot(
                canvas,
                span,
                title,
                (0.0, top),
                &[(series, self.look.colour, false)],
            );
        }
        canvas.y += PLOT_HEIGHT + 40.0;
    }

    fn faults_in_words(&self) -> String {
        let faults = &self.trial.faults;
        let repeat = if self.trial.effects.is_some() {
            "repeated handler run"
        } else {
            "duplicate"
        };
        let listed = faults.iter().take(LISTED_FAULTS).map(|fault| {
            let (at, duplicates) = (number(fault.at_seconds), counted(fault.duplicates, repeat));
            format!(
                "{} at {at} s: {duplicates}, {} lost.",
                fault.action,
                count(fault.lost)
            )
        });
        let more = faults
            .len()
            .checked_sub(LISTED_FAULTS)
            .filter(|&more| more > 0);
        let effects = self.trial.effects.map(|e| {
            format!(
                "Effects: {} repeated, {} lost.",
                count(e.duplicates),
                count(e.lost)
            )
        });
        Vec::from_iter(
            listed
                .chain(more.map(|more| format!("And {more} more.")))
                .chain(effects),
        )
        .join(" ")
    }

    fn offsets(&self, canvas: &mut Canvas, span: (f64, f64), partition: &PartitionTimeline) {
        let [end, position, committed] = [
            &partition.log_end,
            &partition.position,
            &partition.committed,
        ]
        .map(|offsets| Series::from_iter(offsets.iter().map(|o| o.map(|offset| offset as f64))));
        let known = || position.iter().chain(&committed).flatten().copied();
        let low = known().reduce(f64::min).unwrap_or(0.0);
        let mut high = known().fold(low + 1.0, f64::max);
        let mut title = format!("Partition {}", partition.partition);
        match end.iter().flatten().copied().reduce(f64::max) {
            Some(end) if end <= high + HEADROOM * (high - low) => high = high.max(end),
            Some(end) => title += &format!(" (log end ↑ {})", number(end)),
            None => {}
        }
        let lines = [
            (end, RGBColor(0xA8, 0xB0, 0xB8), false),
            (position, self.look.colour, false),
            (committed, INK, true),
        ];
        self.plot(canvas, span, &title, (low, high), &lines);
    }

    /// Each line is its values, its colour and whether it holds a value until the next.
    fn plot(
        &self,
        canvas: &mut Canvas,
        (edge, right): (f64, f64),
        title: &str,
        (low, high): (f64, f64),
        lines: &[(Series, RGBColor, bool)],
    ) {
        let seconds = &self.timeline.seconds;
        let labels = [number(low), number(high)];
        let left = edge + Font::SMALL.widest(&labels).max(44.0) + 6.0;
        let (top, bottom) = (canvas.y + 28.0, canvas.y + 28.0 + PLOT_HEIGHT);
        let end = seconds.iter().copied().fold(0.001, f64::max);
        let x = |second: f64| left + (second / end).clamp(0.0, 1.0) * (right - left);
        let y = |value: f64| bottom - (value - low) / (high - low).max(1.0) * PLOT_HEIGHT;
        canvas.text(title, (left, top - 14.0), HPos::Left, Font::NOTE);
        for (label, y) in labels.iter().zip([bottom, top]) {
            canvas.line((left, y), (right, y), 1.0, GRID);
            canvas.text(label, (left - 6.0, y), HPos::Right, Font::SMALL);
        }
        for (second, anchor) in [
            (0.0, HPos::Left),
            (end / 2.0, HPos::Center),
            (end, HPos::Right),
        ] {
            canvas.text(
                &format!("{} s", number(second)),
                (x(second), bottom + 11.0),
                anchor,
                Font::SMALL,
            );
        }
        for &[from, to] in &self.timeline.rebalances {
            canvas.rectangle(
                (x(from), top),
                (x(to).max(x(from) + 1.5), bottom),
                MUTED.mix(0.16),
            );
        }
        for fault in &self.trial.faults {
            let x = x(fault.at_seconds);
            canvas.line((x, top), (x, bottom), 0.5, FAULT);
            canvas.polygon(
                vec![(x - 3.0, top - 5.0), (x + 3.0, top - 5.0), (x, top)],
                FAULT,
            );
        }
        for (series, colour, stepped) in lines {
            let width = if *colour == self.look.colour {
                2.0
            } else {
                1.0
            };
            let mut points: Vec<(f64, f64)> = Vec::new();
            for (&second, value) in seconds.iter().zip(series) {
                let Some(value) = value.filter(|value| (low..=high).contains(value)) else {
                    canvas.path(std::mem::take(&mut points), width, *colour);
                    continue;
                };
                let held = points
                    .last()
                    .filter(|_| *stepped)
                    .map(|last| (x(second), last.1));
                points.extend(held.into_iter().chain([(x(second), y(value))]));
            }
            canvas.path(points, width, *colour);
        }
    }
}

fn span(column: usize, columns: usize) -> (f64, f64) {
    let edge = |column: usize| MARGIN + column as f64 * (RIGHT - MARGIN + 12.0) / COLUMNS as f64;
    (edge(column), edge(column + columns) - 12.0)
}
