//! A canvas painted through plotters' SVG and bitmap backends.

use std::convert::Infallible;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{Canvas, Point, Shape, WIDTH};
use super::font::{Font, LINE_HEIGHT};

/// plotters takes whole coordinates, so both formats are drawn finer than they are laid out.
pub const SCALE: f64 = 2.0;
/// plotters' SVG backend divides a font's size by this.
const SVG_FONT_FACTOR: f64 = 1.24;

pub fn svg(canvas: &Canvas) -> Result<String> {
    let mut svg = String::new();
    let (width, height) = size(canvas);
    let area = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
    paint(canvas, area, true, |area, text, at, anchor, font| {
        let style = font
            .face(font.size * SCALE * SVG_FONT_FACTOR)
            .color(&font.colour);
        Ok(area.draw_text(text, &style.pos(Pos::new(anchor, VPos::Center)), pixel(at))?)
    })?;
    // The view box keeps the fine coordinates, and the picture shows at its laid-out size.
    let drawn = format!(r#"width="{width}" height="{height}""#);
    let shown = format!(r#"width="{WIDTH}" height="{}""#, f64::from(height) / SCALE);
    Ok(svg.replacen(&drawn, &shown, 1))
}

pub fn png(canvas: &Canvas) -> Result<Vec<u8>> {
    let (width, height) = size(canvas);
    let (mut pixels, mut file) = (vec![0; 3 * width as usize * height as usize], Vec::new());
    let area = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
    paint(canvas, area, false, raster_text)?;
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_adaptive_filter(png::AdaptiveFilterType::Adaptive);
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(file)
}

/// The bitmap backend grows spikes at sharp corners, so it draws lines without `joins`.
fn paint<B: DrawingBackend<ErrorType: 'static>>(
    canvas: &Canvas,
    area: DrawingArea<B, Shift>,
    joins: bool,
    write: impl Fn(&DrawingArea<B, Shift>, &str, Point, HPos, Font) -> Result<()>,
) -> Result<()> {
    area.fill(&WHITE)?;
    for shape in &canvas.shapes {
        match shape {
            Shape::Text {
                text,
                at,
                anchor,
                font,
            } => write(&area, text, *at, *anchor, *font)?,
            Shape::Line {
                points,
                width,
                colour,
            } => {
                let style = colour.stroke_width((width * SCALE) as u32);
                let mut points: Vec<_> = points.iter().copied().map(pixel).collect();
                points.dedup();
                if joins {
                    area.draw(&PathElement::new(points, style))?;
                } else {
                    for ends in points.windows(2) {
                        area.draw(&PathElement::new(ends, style))?;
                    }
                }
            }
            Shape::Polygon { corners, colour } => {
                let corners: Vec<_> = corners.iter().copied().map(pixel).collect();
                area.draw(&Polygon::new(corners, colour.filled()))?;
            }
        }
    }
    Ok(area.present()?)
}

/// plotters drops each glyph's left bearing, which spaces letters unevenly. Centring each
/// glyph's ink in its advance puts it back.
fn raster_text(
    area: &DrawingArea<BitMapBackend, Shift>,
    text: &str,
    (x, y): Point,
    anchor: HPos,
    font: Font,
) -> Result<()> {
    let face = font.face(font.size * SCALE * LINE_HEIGHT);
    let left = match anchor {
        HPos::Left => x,
        HPos::Center => x - font.width(text) / 2.0,
        HPos::Right => x - font.width(text),
    };
    // plotters puts the baseline half a line below the point given; the SVG's is 0.27 em below.
    let top = y + font.size * (0.27 - LINE_HEIGHT / 2.0);
    for (at, letter) in text.char_indices() {
        let end = at + letter.len_utf8();
        let mut ink = Vec::new();
        face.draw(&text[at..end], (0, 0), |x, y, cover| {
            ink.push((x, y, cover));
            Ok::<_, Infallible>(())
        })??;
        let ink_width = ink.iter().map(|dot| dot.0 + 1).max().unwrap_or(0);
        let centre = left + font.width(&text[..end]) - font.width(&text[at..end]) / 2.0;
        let (x0, y0) = pixel((centre - f64::from(ink_width) / SCALE / 2.0, top));
        for (x, y, cover) in ink.into_iter().filter(|dot| dot.2 > 0.0) {
            area.draw_pixel((x0 + x, y0 + y), &font.colour.mix(cover.min(1.0).into()))?;
        }
    }
    Ok(())
}

fn size(canvas: &Canvas) -> (u32, u32) {
    ((WIDTH * SCALE) as u32, (canvas.height() * SCALE) as u32)
}

fn pixel((x, y): Point) -> (i32, i32) {
    ((x * SCALE).round() as i32, (y * SCALE).round() as i32)
}
