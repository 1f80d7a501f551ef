//! One real fault in close-up, to show a newcomer where its duplicates came from.

use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, GRID, MARGIN, Point, RIGHT};
use super::font::{Font, INK, MUTED, RED};
use super::palette::Look;
use crate::judge::{Design, Group, Summary};
use crate::report::format::{count, counted, duration, number};
use crate::saved::timeline::{PartitionTimeline, Timeline};
use crate::saved::trial::FaultOutcome;

const HEIGHT: f64 = 240.0;

/// The stretches before the fault, without a worker, and after the recovery.
const EDGES: [f64; 4] = [MARGIN + 64.0, 390.0, 530.0, RIGHT - 104.0];

pub struct Story<'a> {
    pub group: &'a Group<'a>,
    timeline: &'a Timeline,
    fault: &'a FaultOutcome,
    recovered: f64,
    /// The last instant before the recovery.
    resumed: usize,
    partitions: Vec<&'a PartitionTimeline>,
}

fn committed(partition: &PartitionTimeline, index: usize) -> f64 {
    let series = if partition.standing.is_empty() {
        &partition.committed
    } else {
        &partition.standing
    };
    series
        .get(index)
        .copied()
        .flatten()
        .unwrap_or(partition.start) as f64
}

fn position(partition: &PartitionTimeline, index: usize) -> f64 {
    partition
        .position
        .get(index)
        .copied()
        .flatten()
        .unwrap_or(partition.start) as f64
}

impl<'a> Story<'a> {
    /// A fault with something to show: a crash if possible, and the recommended design's.
    pub fn choose(summary: &'a Summary, chosen: Option<Design>) -> Option<Self> {
        let stories = summary
            .groups()
            .filter_map(|group| Self::of(group, summary));
        stories.max_by_key(|story| {
            let is_chosen =
                chosen.is_some_and(|design| std::ptr::eq(design.strategy, story.group.strategy));
            (
                story.fault.duplicates > 1,
                story.group.is_random_crashes(),
                is_chosen,
                story.fault.duplicates,
            )
        })
    }

    fn of(group: &'a Group, summary: &Summary) -> Option<Self> {
        let (trial, timeline) = group.timeline()?;
        let fault = trial.faults.iter().max_by_key(|fault| fault.duplicates)?;
        let recovered = fault.at_seconds + fault.recovery_seconds?;
        let resumed = timeline
            .seconds
            .iter()
            .rposition(|&second| second < recovered - 1e-4)?;
        let (workload, mut partitions) =
            (&summary.cell.workload, Vec::from_iter(&timeline.partitions));
        // The offsets of other workers' partitions would blur the picture.
        if workload.consumers > 1 || partitions.len() < workload.partitions as usize {
            let struck = timeline
                .seconds
                .iter()
                .rposition(|&second| second <= fault.at_seconds)?;
            let rank = |partition| {
                let gap = position(partition, resumed) - committed(partition, resumed);
                // One that moved on meanwhile was a survivor's.
                (
                    gap > 0.0,
                    position(partition, resumed) <= position(partition, struck) + 1.0,
                    gap as i64,
                )
            };
            partitions = Vec::from_iter(
                partitions
                    .into_iter()
                    .max_by_key(|&partition| rank(partition)),
            );
        }
        (!partitions.is_empty()).then_some(Self {
            group,
            timeline,
            fault,
            recovered,
            resumed,
            partitions,
        })
    }

    fn noun(&self) -> &str {
        self.group.scenario.fault.as_deref().unwrap_or("fault")
    }

    pub fn title(&self) -> String {
        format!(
            "One {} of {}: {}",
            self.noun(),
            self.group.name(),
            counted(self.fault.duplicates, "duplicate")
        )
    }

    /// Each instant's time, with the offsets that were handled and committed by then.
    fn series(&self) -> Vec<(f64, [f64; 2])> {
        // A partition that the next worker has yet to read from stands at its committed offset.
        let mut is_read = vec![false; self.partitions.len()];
        let sums = |(index, &second): (usize, &f64)| {
            let mut sums = [0.0; 2];
            for (&partition, is_read) in self.partitions.iter().zip(&mut is_read) {
                *is_read |= index > self.resumed
                    && position(partition, index) != position(partition, self.resumed);
                sums[0] += if index <= self.resumed || *is_read {
                    position(partition, index)
                } else {
                    committed(partition, self.resumed)
                };
                sums[1] += committed(partition, index);
            }
            (second, sums)
        };
        self.timeline.seconds.iter().enumerate().map(sums).collect()
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let (series, at, colour) = (
            self.series(),
            self.fault.at_seconds,
            Look::of(self.group.strategy).colour,
        );
        let span = self.timeline.close_up_seconds.unwrap_or(at).max(1e-4);
        let [handled, kept] = series[self.resumed].1;
        let within = |from: f64| {
            series
                .iter()
                .copied()
                .filter(move |(second, _)| (from - 1e-4..=from + span).contains(second))
        };
        let before = Vec::from_iter(within(at - span));
        let after = Vec::from_iter(
            [(self.recovered, [kept; 2])]
                .into_iter()
                .chain(within(self.recovered).filter(|point| point.0 > self.recovered)),
        );
        let offsets = || {
            before
                .iter()
                .chain(&after)
                .flat_map(|point| point.1)
                .chain([handled])
        };
        let low = offsets().fold(kept, f64::min);
        let high = offsets().fold(low + 1.0, f64::max);

        let whose = match self.partitions[..] {
            [partition] => format!("partition {}", partition.partition),
            _ => "all partitions, added up".into(),
        };
        let rest = match self
            .fault
            .duplicates
            .saturating_sub((handled - kept) as u64)
        {
            rest @ 1.. if self.partitions.len() == 1 => {
                format!(" Other partitions had {} more.", count(rest))
            }
            _ => String::new(),
        };
        canvas.paragraph(
            &format!(
                "The coloured line is how far the handler has got, and the black line is the committed offset, for {whose}. \
                 Kafka remembers only the black line, so whatever lies between the two is handled again.{rest}"
            ),
            Font::NOTE,
        );
        self.steps(canvas);
        let (top, bottom) = (canvas.y + 12.0, canvas.y + 12.0 + HEIGHT);
        let y = |offset: f64| bottom - (offset - low) / (high - low) * HEIGHT;
        for offset in [low, high] {
            canvas.line((EDGES[0], y(offset)), (EDGES[3], y(offset)), 1.0, GRID);
            canvas.text(
                &number(offset),
                (EDGES[0] - 8.0, y(offset)),
                HPos::Right,
                Font::SMALL,
            );
        }
        canvas.text(
            "offset",
            (EDGES[0] - 8.0, top.midpoint(bottom)),
            HPos::Right,
            Font::SMALL,
        );
        canvas.rectangle((EDGES[1], top), (EDGES[2], bottom), MUTED.mix(0.08));
        canvas.rectangle((EDGES[0], y(handled)), (EDGES[3], y(kept)), RED.mix(0.1));
        canvas.line((EDGES[1], top), (EDGES[1], bottom), 1.5, RED);
        canvas.line((EDGES[1], y(kept)), (EDGES[2], y(kept)), 1.5, INK);
        for (points, from, edges) in [
            (&before, at - span, &EDGES[..2]),
            (&after, self.recovered, &EDGES[2..]),
        ] {
            let x = |second: f64| {
                edges[0] + ((second - from) / span).clamp(0.0, 1.0) * (edges[1] - edges[0])
            };
            let line = |which: usize| {
                Vec::from_iter(
                    points
                        .iter()
                        .map(|&(second, offsets)| (x(second), y(offsets[which]))),
                )
            };
            canvas.path(stepped(line(1)), 1.5, INK);
            canvas.path(line(0), 2.5, colour);
            let label = format!("{} of work", duration(span * 1e9));
            canvas.text(
                &label,
                (edges[0].midpoint(edges[1]), bottom + 13.0),
                HPos::Center,
                Font::SMALL,
            );
        }
        let waited = format!("{}, shortened", duration((self.recovered - at) * 1e9));
        canvas.text(
            &waited,
            (EDGES[1].midpoint(EDGES[2]), bottom + 13.0),
            HPos::Center,
            Font::SMALL,
        );
        let fate = if handled < kept {
            "never handled"
        } else {
            "handled twice"
        };
        canvas.y = (y(handled.midpoint(kept)) - 16.0).max(top);
        let text = format!("{} {fate}", count((handled - kept).abs() as u64));
        canvas.column(
            &text,
            (EDGES[3] + 8.0, RIGHT),
            Font {
                colour: RED,
                ..Font::ALERT
            },
        );
        canvas.y = bottom + 26.0;
    }

    fn steps(&self, canvas: &mut Canvas) {
        let steps = [
            "1. The worker handles records, and commits now and then.".into(),
            format!("2. The {} comes. The group waits.", self.noun()),
            "3. The next worker starts from the committed offset.".into(),
        ];
        let (top, mut bottom) = (canvas.y + 12.0, canvas.y);
        for (step, edges) in steps.iter().zip(EDGES.windows(2)) {
            canvas.y = top;
            canvas.column(step, (edges[0], edges[1] - 12.0), Font::ALERT);
            bottom = bottom.max(canvas.y);
        }
        canvas.y = bottom;
    }
}

/// Each value holds until the next.
fn stepped(points: Vec<Point>) -> Vec<Point> {
    let corners = points
        .windows(2)
        .flat_map(|pair| [pair[0], (pair[1].0, pair[0].1)]);
    corners.chain(points.last().copied()).collect()
}
