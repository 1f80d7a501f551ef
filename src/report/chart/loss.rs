//! One real loss: the events that led to it, and where the records lie in their partitions.

use plotters::style::WHITE;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, GRID, MARGIN, RIGHT};
use super::font::{Font, RED};
use crate::judge::Design;
use crate::report::format::count;
use crate::report::words::name;
use crate::saved::trial::{LostRange, Witness};

const LEFT: f64 = MARGIN + 104.0;
const MOST_STRIPS: usize = 6;
/// More records than this are not drawn one by one.
const MOST_CELLS: i64 = 120;

pub struct Loss<'a> {
    pub design: Design<'a>,
    witness: &'a Witness,
    /// An aimed kill stalls the handler unless a chance of loss opens by itself. The results do not
    /// say which it was, except in the events of a user's program.
    may_have_stalled: bool,
}

impl<'a> Loss<'a> {
    /// The loss of the first of these designs that really lost records.
    pub fn choose(designs: &[Design<'a>]) -> Option<Self> {
        designs.iter().find_map(|&design| {
            let (group, trial) = design.witness().filter(|(_, trial)| !trial.lines_missing)?;
            let witness = trial.witness.as_ref()?;
            let is_real = witness.is_loss && witness.happened && !witness.records.is_empty();
            let is_aimed_kill = group.scenario.is_aimed && trial.worst_kill().is_some();
            is_real.then_some(Self {
                design,
                witness,
                may_have_stalled: is_aimed_kill && !design.is_program(),
            })
        })
    }

    pub fn title(&self) -> String {
        format!("How {} lost records", name(self.design.strategy))
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        canvas.paragraph("The red records were never processed. The group resumed after them, so they will not be delivered again.", Font::NOTE);
        if self.may_have_stalled {
            canvas.paragraph("The kill was timed on purpose. commitbench waited for a commit that included an unprocessed record, and then killed the consumer. If no such commit came by itself, commitbench paused a record's processing until one did.", Font::NOTE);
        }
        canvas.y += 10.0;
        for (step, event) in (1..).zip(&self.witness.events) {
            canvas.paragraph(&format!("{step}. {event}"), Font::BODY);
        }
        let strips = self
            .witness
            .records
            .chunk_by(|a, b| a.partition == b.partition);
        strips
            .take(MOST_STRIPS)
            .for_each(|ranges| strip(canvas, ranges));
    }
}

/// One partition, around what was lost in it.
fn strip(canvas: &mut Canvas, ranges: &[LostRange]) {
    let offsets = || {
        ranges
            .iter()
            .flat_map(|range| [range.first_offset, range.last_offset])
    };
    let (first, last) = (
        offsets().fold(i64::MAX, i64::min),
        offsets().fold(0, i64::max),
    );
    let margin = (last.saturating_sub(first) / 2).max(8);
    let (from, to) = (
        first.saturating_sub(margin).max(0),
        last.saturating_add(margin),
    );
    let x =
        |offset: f64| LEFT + (offset - from as f64) / ((to - from) as f64 + 1.0) * (RIGHT - LEFT);
    let (top, bottom) = (canvas.y + 36.0, canvas.y + 68.0);
    canvas.text(
        &format!("partition {}", ranges[0].partition),
        (MARGIN, top.midpoint(bottom)),
        HPos::Left,
        Font::BODY,
    );
    canvas.rectangle((LEFT, top), (RIGHT, bottom), GRID);
    let mut lost = 0.0;
    for range in ranges {
        let (start, end) = (range.first_offset as f64, range.last_offset as f64 + 1.0);
        canvas.rectangle((x(start), top), (x(end), bottom), RED);
        lost += end - start;
    }
    if to - from < MOST_CELLS {
        for edge in (from..=to).skip(1).map(|offset| x(offset as f64)) {
            canvas.line((edge, top), (edge, bottom), 1.0, WHITE);
        }
    }
    let middle = x((first as f64).midpoint(last as f64 + 1.0)).clamp(LEFT + 40.0, RIGHT - 40.0);
    let label = format!("{} lost", count(lost as u64));
    canvas.text(&label, (middle, top - 11.0), HPos::Center, Font::HARM);
    for (offset, at, anchor) in [(from, LEFT, HPos::Left), (to, RIGHT, HPos::Right)] {
        canvas.text(
            &format!("offset {offset}"),
            (at, bottom + 12.0),
            anchor,
            Font::SMALL,
        );
    }
    canvas.y = bottom + 22.0;
}
