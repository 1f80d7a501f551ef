//! A strategy's colour and marker, the same in every chart of every run.

use std::f64::consts::TAU;

use plotters::style::{Color, RGBColor, WHITE};

use super::canvas::{Canvas, Point};
use crate::saved::results::StrategyInfo;

/// Okabe and Ito's colour-blind-safe set, without the yellow that fades on white, and with
/// purple for the black that charts use for their own marks.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xD5, 0x5E, 0x00),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x56, 0xB4, 0xE9),
    RGBColor(0x6A, 0x3D, 0x9A),
];

/// Corners, turn and relative radius of a circle, square, triangle, diamond and inverted triangle.
/// Five of these against seven colours give 35 strategies a pair of their own.
const MARKERS: [(u32, f64, f64); 5] = [
    (16, 0.0, 1.0),
    (4, 0.125, 1.25),
    (3, 0.75, 1.35),
    (4, 0.0, 1.3),
    (3, 0.25, 1.35),
];

#[derive(Clone, Copy)]
pub struct Look {
    pub colour: RGBColor,
    marker: (u32, f64, f64),
    is_hollow: bool,
    has_dot: bool,
}

impl Look {
    pub fn of(strategy: &StrategyInfo) -> Self {
        Self {
            colour: COLOURS[strategy.index % COLOURS.len()],
            marker: MARKERS[strategy.index % MARKERS.len()],
            is_hollow: strategy.client_label.is_some(),
            has_dot: strategy.cadence.is_program(),
        }
    }

    /// A marker with a white edge, so that markers that touch can still be counted.
    pub fn mark(self, canvas: &mut Canvas, at: Point, radius: f64) {
        canvas.polygon(self.outline(at, radius + 0.9), WHITE.mix(0.9));
        canvas.polygon(self.outline(at, radius), self.colour);
        self.draw_centre(canvas, at, radius);
    }

    /// Dashed for the clients whose markers are hollow.
    pub fn line(self, canvas: &mut Canvas, points: &[Point], width: f64) {
        if !self.is_hollow {
            return canvas.path(points.into(), width, self.colour);
        }
        let pixels = Vec::from_iter(points.array_windows().flat_map(|&[from, to]| {
            let steps = (to.0 - from.0).hypot(to.1 - from.1).ceil();
            (0..steps as u32).map(move |step| {
                let share = f64::from(step) / steps;
                (
                    from.0 + share * (to.0 - from.0),
                    from.1 + share * (to.1 - from.1),
                )
            })
        }));
        for dash in pixels.chunks(6).step_by(2) {
            canvas.line(dash[0], dash[dash.len() - 1], width, self.colour);
        }
    }

    /// Only the default client's markers are solid, and a user's own program has a dot.
    fn draw_centre(self, canvas: &mut Canvas, at: Point, radius: f64) {
        if self.is_hollow {
            canvas.polygon(self.outline(at, radius * 0.6), WHITE);
        }
        if self.has_dot {
            canvas.polygon(self.outline(at, radius * 0.25), self.colour);
        }
    }

    /// A small marker, translucent so that a crowd shows darker.
    pub fn dot(self, canvas: &mut Canvas, at: Point) {
        canvas.polygon(self.outline(at, 3.0), self.colour.mix(0.75));
        self.draw_centre(canvas, at, 3.0);
    }

    fn outline(self, (x, y): Point, radius: f64) -> Vec<Point> {
        let (corners, turn, stretch) = self.marker;
        let angles =
            (0..corners).map(|corner| TAU * (turn + f64::from(corner) / f64::from(corners)));
        let reach = radius * stretch;
        angles
            .map(|angle| (x + reach * angle.cos(), y + reach * angle.sin()))
            .collect()
    }
}
