//! The changes between two runs, on scales centred on no change.

use anyhow::Result;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, GRID, MARGIN, RIGHT};
use super::font::{self, Font, INK};
use super::page::Page;
use super::palette::Look;
use super::rows::Rows;
use crate::report::compare::{Comparison, Panel};
use crate::report::format::number;
use commitbench_core::os::outputs::Outputs;
use commitbench_core::page::{Picture, Place};

const CAPTION_LEFT: f64 = RIGHT - 200.0;

pub fn add(comparison: &Comparison, outputs: &mut Outputs) -> Result<Option<Picture>> {
    font::register()?;
    page(comparison)
        .map(|page| page.add_to(outputs))
        .transpose()
}

pub(super) fn page(comparison: &Comparison) -> Option<Page> {
    let footer = (comparison.warnings.as_slice(), comparison.runs.as_slice());
    Page::new(
        "compare",
        "Change from A to B".into(),
        Place::Detail,
        footer,
        &|canvas| {
            canvas.paragraph(
                &format!("{} Lines are 95% intervals.", comparison.verdict()),
                Font::NOTE,
            );
            for figure in &comparison.panels {
                panel(canvas, figure);
            }
        },
    )
}

/// A longer panel keeps only its largest changes, regressions first.
const ROWS: usize = 40;

fn panel(canvas: &mut Canvas, panel: &Panel) {
    let mut shown = Vec::from_iter(&panel.rows);
    let mut note = String::new();
    if shown.len() > ROWS {
        shown.sort_by(|a, b| {
            let by_size = b.change.amount.abs().total_cmp(&a.change.amount.abs());
            b.regressed().cmp(&a.regressed()).then(by_size)
        });
        shown.truncate(ROWS);
        note = format!(
            "{ROWS} of {} rows: regressions first, then the largest changes.",
            panel.rows.len()
        );
    }
    canvas.heading(&panel.title, &note, (MARGIN, RIGHT));
    let rows = Rows::new(
        canvas,
        &Vec::from_iter(shown.iter().map(|row| row.name.clone())),
    );
    let ends = shown.iter().flat_map(|row| {
        let (low, high) = row.change.interval.unwrap_or_default();
        [low, high, row.change.amount]
    });
    let axis = Axis::linear(&Vec::from_iter(ends.map(f64::abs)), Unit::Count);
    let (left, right) = (rows.left + 20.0, CAPTION_LEFT - 44.0);
    let at = |share: f64| left.midpoint(right) + share * (right - left) / 2.0;
    let x = |value: f64| at(axis.share(value.abs()).copysign(value));
    let (top, bottom) = (
        rows.middle(0) - rows.height / 2.0,
        rows.middle(shown.len()) - rows.height / 2.0,
    );
    let reach = axis.ticks().pop().map_or(number(0.0), |tick| tick.1) + panel.unit;
    for (share, label) in [
        (-1.0, format!("−{reach}")),
        (0.0, "0".into()),
        (1.0, format!("+{reach}")),
    ] {
        canvas.line(
            (at(share), top),
            (at(share), bottom),
            1.0,
            if share == 0.0 { INK } else { GRID },
        );
        canvas.text(&label, (at(share), bottom + 12.0), HPos::Center, Font::NOTE);
    }
    for (place, row) in shown.iter().enumerate() {
        let (look, y) = (Look::of(&row.strategy), rows.middle(place));
        if let Some((low, high)) = row.change.interval {
            canvas.line((x(low), y), (x(high), y), 2.0, look.colour);
        }
        look.mark(canvas, (x(row.change.amount), y), 4.5);
        canvas.text(
            &panel.signed(row.change.amount),
            (CAPTION_LEFT, y - 7.0),
            HPos::Left,
            Font::BODY,
        );
        let font = if row.regressed() {
            Font::ALERT
        } else {
            Font::SMALL
        };
        canvas.text(
            row.change.outcome.label(),
            (CAPTION_LEFT, y + 7.0),
            HPos::Left,
            font,
        );
    }
}
