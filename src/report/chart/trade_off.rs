//! Throughput against duplicates per crash. Points often coincide, so their labels stand in a
//! column of their own.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, MARGIN, RIGHT};
use super::font::{Font, INK};
use super::frame::Frame;
use super::page::Chart;
use super::palette::Look;
use super::rows::Plot;
use crate::model::kinds::Cadence;
use crate::report::format::{averaged, counted, number};
use crate::report::summary::{CRASH, Design, Harm, Summary};
use crate::stats::Estimate;

pub(super) const CHART: Chart = Chart {
    name: "trade-off",
    title: "Throughput against duplicates per crash",
    draw,
};

/// Figures this close are equal, so that noise does not decide the front.
const SAME_RATE: f64 = 0.01;
const SAME_DUPLICATES: f64 = 0.1;
const MARKER: f64 = 5.0;
const LABELS_LEFT: f64 = RIGHT - 310.0;
const LEADER: RGBColor = RGBColor(0xC4, 0xCA, 0xD1);
const CROSS: RGBColor = RGBColor(0xCF, 0x22, 0x2E);

struct Point<'a> {
    design: Design<'a>,
    rate: Estimate,
    duplicates: Estimate,
    /// Why it cannot be on the front.
    apart: Option<String>,
}

impl<'a> Point<'a> {
    fn of(design: Design<'a>) -> Option<Self> {
        let apart = match design.worst_loss() {
            Some(lost @ 1..) => Some(format!("can lose {}", counted(lost, "record"))),
            _ if design.strategy.control => Some("wrong on purpose".into()),
            _ => (design.strategy.cadence == Cadence::Never).then(|| "never commits".into()),
        };
        let duplicates = design.under(CRASH)?.judged_per_fault(Harm::Duplicates)?;
        Some(Self {
            design,
            rate: design.throughput()?,
            duplicates,
            apart,
        })
    }

    fn on_front(&self, all: &[Self]) -> bool {
        let own = (self.rate.value, self.duplicates.value);
        let mut rivals = all
            .iter()
            .filter(|p| p.apart.is_none())
            .map(|p| (p.rate.value, p.duplicates.value));
        self.apart.is_none()
            && !rivals.any(|rival| {
                rival.0 >= own.0 * (1.0 - SAME_RATE) && rival.1 < own.1 * (1.0 - SAME_DUPLICATES)
                    || rival.0 > own.0 * (1.0 + SAME_RATE) && rival.1 <= own.1
            })
    }

    fn label(&self, canvas: &mut Canvas, on_front: bool) {
        let by_effects = self
            .design
            .under(CRASH)
            .is_some_and(|group| group.effects().is_some());
        let unit = if by_effects {
            "repeated effects"
        } else {
            "duplicates"
        };
        let remark = self.apart.as_deref().or(on_front.then_some("on the front"));
        let remark = remark
            .map(|remark| format!(", {remark}"))
            .unwrap_or_default();
        let (rate, duplicates) = (
            number(self.rate.value),
            averaged(self.duplicates.value, unit),
        );
        let span = (LABELS_LEFT + 14.0, RIGHT);
        canvas.column(
            &self.design.rated_name(),
            span,
            if on_front { Font::ALERT } else { Font::BODY },
        );
        canvas.column(
            &format!("{rate}/s, {duplicates}{remark}"),
            span,
            Font::SMALL,
        );
        canvas.y += 6.0;
    }

    fn mark(&self, canvas: &mut Canvas, (x, y): (f64, f64), size: f64) {
        Look::of(self.design.strategy).mark(canvas, (x, y), size);
        for slope in [-7.0, 7.0].into_iter().filter(|_| self.apart.is_some()) {
            canvas.line((x - 7.0, y - slope), (x + 7.0, y + slope), 1.0, CROSS);
        }
    }
}

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let mut points = Vec::from_iter(summary.designs().filter_map(Point::of));
    if points.is_empty() {
        return;
    }
    let fewest = |samples: fn(&Point) -> usize, noun: &str| {
        let (least, most) = (
            points.iter().map(samples).min(),
            points.iter().map(samples).max(),
        );
        format!(
            "{}{}",
            if least == most { "" } else { "at least " },
            counted(least.unwrap_or(0) as u64, noun)
        )
    };
    let (trials, crashes) = (
        fewest(|p| p.rate.samples, "trial"),
        fewest(|p| p.duplicates.samples, "crash"),
    );
    points.sort_by(|a, b| b.rate.value.total_cmp(&a.rate.value));
    canvas.paragraph(
        &format!("Up and left is better. Points are the median of {trials} and the mean of {crashes}, with 95% intervals. \
         The black line is the Pareto front: nothing else measured as fast (within 1%) with over 10% fewer duplicates, \
         though points whose intervals overlap may be equal. Crossed points can lose records, never commit \
         or are controls, and cannot be on it."),
        Font::NOTE,
    );
    let axis =
        |figure: fn(&Point) -> Estimate| Axis::around(points.iter().map(figure), Unit::Count);
    let (rates, duplicates) = (axis(|p| p.rate), axis(|p| p.duplicates));
    let start = canvas.y;
    canvas.y += 30.0;
    let mut anchors = Vec::new();
    for point in &points {
        anchors.push((LABELS_LEFT, canvas.y + 9.0));
        point.label(canvas, point.on_front(&points));
    }
    let end = std::mem::replace(&mut canvas.y, start);
    let height = (end - start - 60.0).max(320.0);
    let frame = Frame::new(
        canvas,
        (MARGIN, LABELS_LEFT - 70.0),
        height,
        &rates,
        "records per second",
    );
    let plot = Plot::new(
        canvas,
        &duplicates,
        (frame.left, frame.right),
        (frame.top, frame.bottom),
        "duplicates per crash",
    );
    canvas.y = end.max(frame.bottom + 44.0);

    let at = |point: &Point| (plot.x(point.duplicates.value), frame.y(point.rate.value));
    for (point, &(x, y)) in points.iter().zip(&anchors) {
        canvas.path(
            vec![at(point), (frame.right + 8.0, at(point).1), (x - 10.0, y)],
            0.5,
            LEADER,
        );
    }
    canvas.path(
        points
            .iter()
            .filter(|p| p.on_front(&points))
            .map(at)
            .collect(),
        1.0,
        INK,
    );
    for point in &points {
        let ((x, y), colour) = (at(point), Look::of(point.design.strategy).colour);
        if let Some((low, high)) = point.duplicates.interval {
            canvas.line((plot.x(low), y), (plot.x(high), y), 1.5, colour);
        }
        if let Some((low, high)) = point.rate.interval {
            canvas.line((x, frame.y(low)), (x, frame.y(high)), 1.5, colour);
        }
    }
    for (index, (point, &anchor)) in points.iter().zip(&anchors).enumerate() {
        // A marker that later ones would hide is drawn larger, to show around them.
        let (x, y) = at(point);
        let above = points[index + 1..]
            .iter()
            .map(at)
            .filter(|other| (other.0 - x).hypot(other.1 - y) < MARKER);
        point.mark(canvas, (x, y), MARKER + 3.0 * above.count().min(3) as f64);
        point.mark(canvas, anchor, MARKER);
    }
    let missing = summary.results.strategies.len() - points.len();
    if missing > 0 {
        let text = format!(
            "Not shown, for want of steady or crash trials: {}.",
            counted(missing as u64, "strategy")
        );
        canvas.text(&text, (MARGIN, canvas.y + 8.0), HPos::Left, Font::NOTE);
        canvas.y += 16.0;
    }
}
