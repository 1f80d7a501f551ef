//! The embedded typeface and its measurements, so that no system font is needed.

use anyhow::{Result, anyhow};
use plotters::style::{FontDesc, FontFamily, FontStyle, RGBColor, register_font};

use crate::report::format;

/// Also the SVG's `font-family`. The fallbacks are about as wide as DejaVu Sans, or narrower.
const FAMILY: &str = "DejaVu Sans, Verdana, Arial, sans-serif";
/// plotters sizes a raster font by its line height, which for DejaVu Sans is this many em.
pub const LINE_HEIGHT: f64 = 1.164;

pub const INK: RGBColor = RGBColor(0x1F, 0x23, 0x28);
pub const MUTED: RGBColor = RGBColor(0x57, 0x60, 0x6A);
pub const RED: RGBColor = RGBColor(0xCF, 0x22, 0x2E);
pub const GREEN: RGBColor = RGBColor(0x1A, 0x7F, 0x37);

pub fn register() -> Result<()> {
    register_font(FAMILY, FontStyle::Normal, dejavu::sans::regular())
        .and_then(|()| register_font(FAMILY, FontStyle::Bold, dejavu::sans::bold()))
        .map_err(|_| anyhow!("the embedded chart font is damaged; rebuild commitbench"))
}

#[derive(Clone, Copy)]
pub struct Font {
    /// Pixels per em.
    pub size: f64,
    pub colour: RGBColor,
    pub bold: bool,
}

impl Font {
    pub const TITLE: Self = Self::bold(20.0, INK);
    pub const HEADING: Self = Self::bold(14.0, INK);
    pub const BODY: Self = Self::regular(12.5, INK);
    pub const NOTE: Self = Self::regular(11.5, MUTED);
    pub const SMALL: Self = Self::regular(10.5, MUTED);
    pub const ALERT: Self = Self::bold(11.5, INK);
    /// For a count of lost or repeated records.
    pub const HARM: Self = Self::bold(11.5, RED);

    pub const fn regular(size: f64, colour: RGBColor) -> Self {
        let bold = false;
        Self { size, colour, bold }
    }

    pub const fn bold(size: f64, colour: RGBColor) -> Self {
        let bold = true;
        Self { size, colour, bold }
    }

    pub fn face(self, size: f64) -> FontDesc<'static> {
        let style = if self.bold {
            FontStyle::Bold
        } else {
            FontStyle::Normal
        };
        FontDesc::new(FontFamily::Name(FAMILY), size, style)
    }

    pub fn line_spacing(self) -> f64 {
        (self.size * 1.45).round()
    }

    pub fn width(self, text: &str) -> f64 {
        // plotters measures in whole pixels, so measure large and scale down.
        const ZOOM: f64 = 64.0;
        let measured = self.face(self.size * LINE_HEIGHT * ZOOM).box_size(text);
        measured.map_or(self.size * text.chars().count() as f64, |(width, _)| {
            f64::from(width) / ZOOM
        })
    }

    pub fn widest(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
        texts
            .into_iter()
            .map(|text| self.width(text.as_ref()))
            .fold(0.0, f64::max)
    }

    /// Fits the text into `width`. The font shrinks down to the size `least`, and then the text is cut.
    pub fn squeeze(self, text: &str, width: f64, least: f64) -> (String, Self) {
        let size =
            (0.99 * self.size * width / self.width(text)).clamp(least.min(self.size), self.size);
        let (font, mut kept) = (
            Self { size, ..self },
            String::from_iter(text.chars().take(300)),
        );
        if font.width(text) <= width {
            return (text.into(), font);
        }
        while font.width(&format!("{kept}…")) > width && kept.pop().is_some() {}
        (kept + "…", font)
    }

    pub fn wrap(self, text: &str, width: f64) -> Vec<String> {
        format::wrap(text, |line| self.width(line) <= width)
    }
}
