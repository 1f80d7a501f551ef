//! One real kill in close-up, to show a newcomer where its duplicates came from.

use std::ops::Range;

use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, GRID, MARGIN, Point, RIGHT};
use super::font::{Font, INK, MUTED, RED};
use super::palette::Look;
use crate::judge::{Design, Group};
use crate::report::format::{count, counted, duration};
use crate::saved::timeline::Killed;
use crate::saved::trial::FaultOutcome;

const HEIGHT: f64 = 240.0;
/// The x of the edges of three periods: before the kill, without a worker, and after the recovery.
const EDGES: [f64; 4] = [MARGIN + 64.0, 390.0, 530.0, RIGHT - 104.0];
/// Instants are saved to a tenth of a millisecond.
const RESOLUTION: f64 = 1e-4;

pub struct Crash<'a> {
    pub design: Design<'a>,
    group: &'a Group<'a>,
    kill: &'a FaultOutcome,
    seconds: &'a [f64],
    records: &'a Killed,
    /// The index in `seconds` of the kill.
    struck: usize,
    /// The second at which the group was back at work.
    recovered: f64,
    /// The seconds that are shown before the kill.
    span: f64,
}

impl<'a> Crash<'a> {
    /// Prefers a kill that repeated several records, then the best design, then a random instant.
    pub fn choose(designs: &[Design<'a>]) -> Option<Self> {
        // A share group neither waits nor goes back to a commit, so this picture would be false.
        let owners = designs.iter().filter(|design| !design.shares_partitions());
        let all = owners.enumerate().flat_map(|(place, &design)| {
            design
                .groups()
                .filter_map(move |group| Some((place, Self::of(design, group)?)))
        });
        let best = all.min_by_key(|(place, crash)| {
            (
                crash.kill.own_duplicates() < 2,
                *place,
                !crash.group.is_random_crashes(),
            )
        });
        best.map(|(_, crash)| crash)
    }

    /// `None` unless the picture would agree with the count.
    fn of(design: Design<'a>, group: &'a Group) -> Option<Self> {
        let (trial, timeline) = group.timeline()?;
        let (kill, records) = (trial.worst_kill()?, timeline.killed.as_ref()?);
        let struck = timeline
            .seconds
            .iter()
            .rposition(|&second| second <= kill.at_seconds)?;
        let gap = records
            .handled
            .get(struck)?
            .checked_sub(*records.committed.get(struck)?)?;
        (gap == kill.own_duplicates() && gap > 0).then_some(Self {
            design,
            group,
            kill,
            seconds: &timeline.seconds,
            records,
            struck,
            recovered: kill.at_seconds + kill.recovery_seconds?,
            span: timeline
                .close_up_seconds
                .unwrap_or(kill.at_seconds)
                .max(RESOLUTION),
        })
    }

    pub fn title(&self) -> String {
        format!(
            "One crash of {} duplicated {}",
            self.group.name(),
            counted(self.kill.own_duplicates(), "record")
        )
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let survivors = self
            .kill
            .survivors_duplicates
            .filter(|&records| records > 0);
        let survivors = survivors.map(|records| {
            format!(
                " In the rebalance, the other consumers duplicated {} of their own.",
                count(records)
            )
        });
        canvas.paragraph(
            &format!(
                "The coloured line shows how many records one consumer has processed. The black line shows how many it has committed. \
             After a crash, the records between the two lines are processed again. \
             In step 3, the coloured line shows only the records that are processed again.{}",
                survivors.unwrap_or_default()
            ),
            Font::NOTE,
        );
        captions(canvas);
        let (at, Killed { handled, committed }) = (self.kill.at_seconds, self.records);
        let (high, kept) = (handled[self.struck], committed[self.struck]);
        let after = self.struck + 1;
        // Other partitions may come first, so the replay can outlast the span.
        let again = self
            .seconds
            .iter()
            .zip(handled)
            .skip(after)
            .find(|&(_, &records)| records >= high);
        let replay = again
            .map_or(0.0, |(second, _)| second - self.recovered)
            .max(self.span);
        let before = self.stretch(committed, (at - self.span, self.span), 0..after);
        let low = before
            .iter()
            .map(|&(_, records)| records)
            .fold(kept, u64::min);
        let (top, bottom) = (canvas.y + 12.0, canvas.y + 12.0 + HEIGHT);
        let y =
            |records: u64| bottom - (records as f64 - low as f64) / (high - low) as f64 * HEIGHT;
        for records in [low, high] {
            canvas.line((EDGES[0], y(records)), (EDGES[3], y(records)), 1.0, GRID);
            canvas.text(
                &count(records),
                (EDGES[0] - 8.0, y(records)),
                HPos::Right,
                Font::SMALL,
            );
        }
        canvas.text(
            "records",
            (EDGES[0] - 8.0, top.midpoint(bottom)),
            HPos::Right,
            Font::SMALL,
        );
        canvas.rectangle((EDGES[1], top), (EDGES[2], bottom), MUTED.mix(0.08));
        canvas.rectangle((EDGES[0], y(high)), (EDGES[3], y(kept)), RED.mix(0.1));
        canvas.line((EDGES[1], top), (EDGES[1], bottom), 1.5, RED);
        canvas.line((EDGES[1], y(kept)), (EDGES[2], y(kept)), 1.5, INK);
        let place = |points: Vec<(f64, u64)>, edges: &[f64]| {
            let point = |(share, records)| (edges[0] + share * (edges[1] - edges[0]), y(records));
            Vec::from_iter(points.into_iter().map(point))
        };
        let colour = Look::of(self.group.strategy).colour;
        canvas.path(stepped(place(before, &EDGES[..2])), 1.5, INK);
        let first_time = self.stretch(handled, (at - self.span, self.span), 0..after);
        let second_time = self.stretch(handled, (self.recovered, replay), after..usize::MAX);
        canvas.path(place(first_time, &EDGES[..2]), 2.5, colour);
        canvas.path(place(second_time, &EDGES[2..]), 2.5, colour);

        let worked = |seconds: f64| format!("{} of work", duration(seconds * 1e9));
        let waited = format!("{} (not to scale)", duration((self.recovered - at) * 1e9));
        for (label, edges) in [worked(self.span), waited, worked(replay)]
            .iter()
            .zip(EDGES.windows(2))
        {
            canvas.text(
                label,
                (edges[0].midpoint(edges[1]), bottom + 13.0),
                HPos::Center,
                Font::SMALL,
            );
        }
        canvas.y = (y(high).midpoint(y(kept)) - 16.0).max(top);
        let text = format!("{} processed twice", count(high - kept));
        canvas.column(&text, (EDGES[3] + 8.0, RIGHT), Font::HARM);
        canvas.y = bottom + 26.0;
    }

    /// The points of `series` at the `instants` that lie within `span` seconds of `from`. Each time
    /// is given as a share of the span.
    fn stretch(
        &self,
        series: &[u64],
        (from, span): (f64, f64),
        instants: Range<usize>,
    ) -> Vec<(f64, u64)> {
        let points = self
            .seconds
            .iter()
            .zip(series)
            .take(instants.end)
            .skip(instants.start);
        let shown = points.filter(|&(&second, _)| {
            (from - 3.0 * RESOLUTION..=from + span + RESOLUTION).contains(&second)
        });
        Vec::from_iter(shown.map(|(second, &records)| (((second - from) / span).max(0.0), records)))
    }
}

fn captions(canvas: &mut Canvas) {
    let steps = [
        "1. A consumer processes records, and commits now and then.",
        "2. It is killed. The group waits.",
        "3. The group resumes from the last commit.",
    ];
    let (top, mut bottom) = (canvas.y + 12.0, canvas.y);
    for (step, edges) in steps.iter().zip(EDGES.windows(2)) {
        canvas.y = top;
        canvas.column(step, (edges[0], edges[1] - 12.0), Font::ALERT);
        bottom = bottom.max(canvas.y);
    }
    canvas.y = bottom;
}

/// Each value holds until the next.
fn stepped(points: Vec<Point>) -> Vec<Point> {
    let corners = points
        .windows(2)
        .flat_map(|pair| [pair[0], (pair[1].0, pair[0].1)]);
    corners.chain(points.last().copied()).collect()
}
