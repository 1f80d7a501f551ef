//! Throughput against the worst crash, with the limits and the demand.

use std::f64::consts::TAU;

use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, MARGIN, Point, RIGHT};
use super::font::{Font, INK, MUTED, RED};
use super::frame::Frame;
use super::palette::Look;
use super::rows::Plot;
use crate::judge::Design;
use crate::judge::choice::Choice;
use crate::model::kinds::Cadence;
use crate::report::format::{count, counted, number};
use crate::report::section::recommendation::described;

pub const TITLE: &str = "Throughput against the worst crash";
pub const KEY: &str = "Up and left is better. The ring marks the recommendation, and red shading what a limit or the demand rules out. \
    A red cross marks a design that can lose records, never commits or is a control. Markers that would \
    hide each other stand aside, joined to a dot at their true place.";

const MARKER: f64 = 5.0;
const APART: f64 = 21.0;

const SMALL_WIDTH: f64 = 520.0;

pub struct Marker<'a> {
    design: Design<'a>,
    is_chosen: bool,
    /// What rules it out whatever its figures.
    flaw: Option<String>,
}

impl<'a> Marker<'a> {
    pub fn of(design: Design<'a>, choice: &Choice) -> Self {
        let flaw = match design.worst_loss() {
            Some(lost @ 1..) => Some(format!("can lose {}", counted(lost, "record"))),
            _ if design.strategy.control => Some("wrong on purpose".into()),
            _ => (design.strategy.cadence == Cadence::Never).then(|| "never commits".into()),
        };
        Self {
            design,
            is_chosen: choice.best.first().is_some_and(|best| best.is(design)),
            flaw,
        }
    }

    /// Its repeats and its rate.
    fn figures(&self) -> Option<Point> {
        Some((
            self.design.worst_repeats()? as f64,
            self.design.throughput()?.value,
        ))
    }

    pub fn draw(&self, canvas: &mut Canvas, (x, y): Point) {
        if self.is_chosen {
            let ring = (0..=24).map(|step| TAU * f64::from(step) / 24.0);
            canvas.path(
                ring.map(|angle| (x + 9.5 * angle.cos(), y + 9.5 * angle.sin()))
                    .collect(),
                1.0,
                INK,
            );
        }
        Look::of(self.design.strategy).mark(canvas, (x, y), MARKER);
        for slope in [-7.0, 7.0].into_iter().filter(|_| self.flaw.is_some()) {
            canvas.line((x - 7.0, y - slope), (x + 7.0, y + slope), 1.0, RED);
        }
    }

    /// A line of the legend.
    fn label(&self, canvas: &mut Canvas, (left, right): (f64, f64)) {
        self.draw(canvas, (left + 10.0, canvas.y + 9.0));
        let font = if self.is_chosen {
            Font::ALERT
        } else {
            Font::BODY
        };
        canvas.column(&described(self.design), (left + 26.0, right), font);
    }
}

/// Those that have both figures.
fn markers<'a>(choice: &Choice<'a>) -> Vec<Marker<'a>> {
    let all = choice
        .rows()
        .into_iter()
        .map(|design| Marker::of(design, choice));
    all.filter(|marker| marker.figures().is_some()).collect()
}

pub fn draw(choice: &Choice, canvas: &mut Canvas) {
    let markers = markers(choice);
    if markers.is_empty() {
        return;
    }
    canvas.paragraph(KEY, Font::NOTE);
    let (top, left) = (canvas.y, RIGHT - 310.0);
    canvas.y += 34.0;
    for marker in &markers {
        marker.label(canvas, (left, RIGHT));
        let (repeats, rate) = marker.figures().unwrap_or_default();
        let flaw = marker
            .flaw
            .as_ref()
            .map(|flaw| format!(", {flaw}"))
            .unwrap_or_default();
        let text = format!(
            "{}/s, {}{flaw}",
            number(rate),
            counted(repeats as u64, "repeat")
        );
        canvas.column(&text, (left + 26.0, RIGHT), Font::SMALL);
        canvas.y += 6.0;
    }
    let end = std::mem::replace(&mut canvas.y, top);
    plot(
        choice,
        canvas,
        (MARGIN, left - 30.0),
        (end - top - 90.0).clamp(300.0, 600.0),
    );
    canvas.y = canvas.y.max(end);
    let missing = choice.rows().len() - markers.len();
    if missing > 0 {
        let text = format!(
            "Not shown, for want of steady or crash trials: {}.",
            counted(missing as u64, "strategy")
        );
        canvas.paragraph(&text, Font::NOTE);
    }
}

/// For the report's first screen.
pub fn small(choice: &Choice) -> Option<Canvas> {
    let (markers, mut canvas) = (
        markers(choice),
        Canvas {
            width: SMALL_WIDTH,
            ..Canvas::default()
        },
    );
    let span = (MARGIN, SMALL_WIDTH - MARGIN);
    canvas.paragraph(TITLE, Font::HEADING);
    plot(choice, &mut canvas, span, 270.0);
    for marker in &markers {
        marker.label(&mut canvas, span);
        canvas.y += 2.0;
    }
    canvas.y += 6.0;
    canvas.paragraph(KEY, Font::SMALL);
    (!markers.is_empty()).then_some(canvas)
}

/// The axes, the limits and the markers, in the canvas's free space.
pub fn plot(choice: &Choice, canvas: &mut Canvas, span: (f64, f64), height: f64) {
    let markers = markers(choice);
    let Some(summary) = markers.first().map(|marker| marker.design.summary) else {
        return;
    };
    let limits = &summary.results.limits;
    let most = limits.max_duplicates.map(|most| most as f64);
    let demand = summary.cell.workload.demand.map(|rate| rate as f64);
    // With room around the values, so that no marker lies on the frame.
    let axis = |figure: fn(Point) -> f64, lines: &[Option<f64>]| {
        let values = markers
            .iter()
            .filter_map(Marker::figures)
            .map(figure)
            .chain(lines.iter().copied().flatten());
        Axis::fit(
            &Vec::from_iter(values.flat_map(|value| [value, 1.1 * value])),
            Unit::Count,
        )
    };
    let (repeats, rates) = (
        axis(|(x, _)| x, &[most]),
        axis(|(_, y)| y, &[demand, limits.min_throughput]),
    );
    let frame = Frame::new(
        canvas,
        (span.0, span.1 - 16.0),
        height,
        &rates,
        "records per second",
    );
    let plot = Plot::new(
        canvas,
        &repeats,
        (frame.left, frame.right),
        (frame.top, frame.bottom),
        "records repeated at worst",
    );
    canvas.y = frame.bottom + 48.0;

    let wall = most.map(|most| plot.x(most));
    if let Some(x) = wall {
        canvas.rectangle((x, frame.top), (frame.right, frame.bottom), RED.mix(0.06));
        canvas.line((x, frame.top), (x, frame.bottom), 1.0, RED);
        let text = format!("limit: {}", count(limits.max_duplicates.unwrap_or(0)));
        let anchor = if x > frame.left.midpoint(frame.right) {
            HPos::Right
        } else {
            HPos::Left
        };
        canvas.text(
            &text,
            (x, frame.top - 8.0),
            anchor,
            Font {
                colour: RED,
                ..Font::SMALL
            },
        );
    }
    let mut floors = Vec::from_iter(
        [(demand, "demand"), (limits.min_throughput, "limit")]
            .into_iter()
            .filter_map(|(rate, what)| Some((rate?, what))),
    );
    floors.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut taken: Vec<Point> = Vec::new();
    for (&(rate, what), offset) in floors.iter().zip([-8.0, 9.0]) {
        let y = frame.y(rate);
        canvas.rectangle((frame.left, y), (frame.right, frame.bottom), RED.mix(0.06));
        canvas.line((frame.left, y), (frame.right, y), 1.0, RED);
        let at = (
            frame.right - 4.0,
            (y + offset).clamp(frame.top + 7.0, frame.bottom - 1.0),
        );
        taken.extend([10.0, 30.0, 50.0, 70.0].map(|along| (at.0 - along, at.1)));
        canvas.text(
            &format!("{what}: {}/s", number(rate)),
            at,
            HPos::Right,
            Font {
                colour: RED,
                ..Font::SMALL
            },
        );
    }

    // A marker that stands aside must not seem to cross a limit.
    let side = |(x, y): Point| {
        (
            wall.map(|wall| x > wall),
            Vec::from_iter(floors.iter().map(|floor| y > frame.y(floor.0))),
        )
    };
    let is_inside = |(x, y): Point| {
        (frame.left..=frame.right).contains(&x) && (frame.top..=frame.bottom).contains(&y)
    };
    let homes = Vec::from_iter(
        markers
            .iter()
            .filter_map(Marker::figures)
            .map(|(repeats, rate)| (plot.x(repeats), frame.y(rate))),
    );
    let near = |points: &[Point], at: Point| {
        points
            .iter()
            .filter(|other| (other.0 - at.0).hypot(other.1 - at.1) < APART - 1.0)
            .count()
    };
    let mut places: Vec<Point> = Vec::new();
    for &home in &homes {
        let mut at = home;
        if near(&homes, home) > 1 {
            let free = || {
                around(home).filter(|&at| {
                    is_inside(at) && near(&places, at) + near(&homes, at) + near(&taken, at) == 0
                })
            };
            // Above its true place, a marker would flatter its design.
            let is_fair = |at: &Point| side(*at) == side(home) && at.1 > home.1;
            at = free()
                .find(is_fair)
                .or_else(|| free().find(|&at| side(at) == side(home)))
                .or(free().next())
                .unwrap_or(home);
            canvas.line(home, at, 0.5, MUTED);
            canvas.rectangle(
                (home.0 - 2.0, home.1 - 2.0),
                (home.0 + 2.0, home.1 + 2.0),
                INK,
            );
        }
        places.push(at);
    }
    markers
        .iter()
        .zip(places)
        .for_each(|(marker, at)| marker.draw(canvas, at));
}

/// Places on ever wider rings, each starting straight below it.
fn around((x, y): Point) -> impl Iterator<Item = Point> {
    let ring = move |ring: u32| {
        let (radius, places) = (APART * f64::from(ring), 6 * ring);
        (0..places)
            .map(move |place| TAU * f64::from(place) / f64::from(places))
            .map(move |angle| (x + radius * angle.sin(), y + radius * angle.cos()))
    };
    (2..9).flat_map(ring)
}
