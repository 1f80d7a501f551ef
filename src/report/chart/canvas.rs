//! A page of fixed width that grows downwards, so that its height follows from its content.

use plotters::style::text_anchor::HPos;
use plotters::style::{Color, RGBAColor, RGBColor};

use super::font::Font;
use crate::report::format::printable;

pub const WIDTH: f64 = 960.0;
pub const MARGIN: f64 = 28.0;
pub const RIGHT: f64 = WIDTH - MARGIN;
pub const GRID: RGBColor = RGBColor(0xE1, 0xE4, 0xE8);

pub type Point = (f64, f64);

pub enum Shape {
    /// `at` is the text's left edge, centre or right edge, at half its height.
    Text {
        text: String,
        at: Point,
        anchor: HPos,
        font: Font,
    },
    Line {
        points: Vec<Point>,
        width: f64,
        colour: RGBColor,
    },
    Polygon {
        corners: Vec<Point>,
        colour: RGBAColor,
    },
}

pub struct Canvas {
    pub shapes: Vec<Shape>,
    /// Where the free space starts.
    pub y: f64,
}

impl Default for Canvas {
    fn default() -> Self {
        Self {
            shapes: Vec::new(),
            y: MARGIN - 6.0,
        }
    }
}

impl Canvas {
    pub fn height(&self) -> f64 {
        self.y + MARGIN - 6.0
    }

    pub fn text(&mut self, text: &str, at: Point, anchor: HPos, font: Font) {
        self.shapes.push(Shape::Text {
            text: printable(text),
            at,
            anchor,
            font,
        });
    }

    pub fn line(&mut self, from: Point, to: Point, width: f64, colour: RGBColor) {
        self.path(vec![from, to], width, colour);
    }

    pub fn path(&mut self, points: Vec<Point>, width: f64, colour: RGBColor) {
        // A level stretch needs only its ends.
        let level = |i: usize| {
            i > 0
                && points
                    .get(i + 1)
                    .is_some_and(|next| next.1 == points[i].1 && points[i - 1].1 == next.1)
        };
        let points = Vec::from_iter((0..points.len()).filter(|&i| !level(i)).map(|i| points[i]));
        if points.len() > 1 {
            self.shapes.push(Shape::Line {
                points,
                width,
                colour,
            });
        }
    }

    pub fn polygon(&mut self, corners: Vec<Point>, colour: impl Color) {
        self.shapes.push(Shape::Polygon {
            corners,
            colour: colour.to_rgba(),
        });
    }

    pub fn rectangle(&mut self, (left, top): Point, (right, bottom): Point, colour: impl Color) {
        self.polygon(
            vec![(left, top), (right, top), (right, bottom), (left, bottom)],
            colour,
        );
    }

    /// Wrapped text across the page, below what is already drawn.
    pub fn paragraph(&mut self, text: &str, font: Font) {
        self.column(text, (MARGIN, RIGHT), font);
    }

    pub fn column(&mut self, text: &str, (left, right): (f64, f64), font: Font) {
        for line in font.wrap(text, right - left) {
            self.text(
                &line,
                (left, self.y + font.line_spacing() / 2.0),
                HPos::Left,
                font,
            );
            self.y += font.line_spacing();
        }
    }

    pub fn heading(&mut self, title: &str, explanation: &str, span: (f64, f64)) {
        self.y += 18.0;
        self.column(title, span, Font::HEADING);
        self.column(explanation, span, Font::NOTE);
    }

    pub fn rule(&mut self) {
        self.line((MARGIN, self.y + 14.0), (RIGHT, self.y + 14.0), 1.0, GRID);
        self.y += 22.0;
    }
}
