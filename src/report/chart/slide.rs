//! The decision on one page, in the shape of a slide.

use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, GRID, MARGIN, RIGHT, WIDTH};
use super::font::Font;
use super::page::Page;
use super::trade_off::{self, Marker};
use crate::judge::Summary;
use crate::judge::choice::Choice;
use crate::report::section::{answer, decision, recommendation};

/// Where each column of the decision's table starts, and where the last ends.
const EDGES: [f64; 7] = [MARGIN + 24.0, 232.0, 304.0, 368.0, 436.0, 500.0, 600.0];
const HEIGHT: f64 = WIDTH * 9.0 / 16.0;
const GAP: f64 = 10.0;

/// It is 16:9 where its content fits, and otherwise taller.
pub fn page(cells: &[Summary], choice: &Choice, setup: &[String]) -> Page {
    let (results, mut canvas) = (cells[0].results, Canvas::default());
    canvas.paragraph(results.title.as_deref().unwrap_or_default(), Font::NOTE);
    canvas.paragraph(&answer::verdict(choice, results), Font::TITLE);
    canvas.y += 4.0;
    let limits =
        recommendation::limits_in_words(&results.limits).map(|limits| format!("Limits: {limits}."));
    for text in answer::reasons(choice).iter().chain(&limits) {
        canvas.paragraph(text, Font::BODY);
    }

    let top = canvas.y;
    trade_off::plot(
        choice,
        &mut canvas,
        (EDGES[6] + 16.0, RIGHT),
        (HEIGHT - top - 175.0).clamp(180.0, 280.0),
    );
    let plot_end = std::mem::replace(&mut canvas.y, top + 18.0);
    table(choice, &mut canvas);
    canvas.y += 4.0;
    canvas.column(trade_off::KEY, (MARGIN, EDGES[6]), Font::SMALL);
    canvas.y = canvas.y.max(plot_end);

    let warnings = decision::warnings(results, cells, std::slice::from_ref(choice));
    warnings
        .iter()
        .for_each(|warning| canvas.paragraph(warning, Font::ALERT));
    canvas.y += 6.0;
    canvas.paragraph(&setup.join(". "), Font::SMALL);
    canvas.y += (HEIGHT - canvas.height()).max(0.0);
    Page {
        names: vec!["summary".into()],
        title: "The decision on one page, for a slide".into(),
        canvas,
        has_data: true,
        folded: true,
        explains: false,
    }
}

fn table(choice: &Choice, canvas: &mut Canvas) {
    let section = decision::table(choice);
    let headings = Vec::from_iter(
        section
            .columns
            .iter()
            .map(|column| column.heading().to_owned()),
    );
    let markers = choice
        .rows()
        .into_iter()
        .map(|design| Some(Marker::of(design, choice)));
    for (cells, marker) in [(&headings, None)]
        .into_iter()
        .chain(section.rows.iter().zip(markers))
    {
        let font = if marker.is_some() {
            Font {
                size: 11.0,
                ..Font::BODY
            }
        } else {
            Font::SMALL
        };
        let (top, mut lines) = (canvas.y, 1);
        for ((cell, column), edges) in cells.iter().zip(&section.columns).zip(EDGES.windows(2)) {
            let (x, anchor) = if column.is_figure() {
                (edges[1] - GAP, HPos::Right)
            } else {
                (edges[0], HPos::Left)
            };
            let wrapped = font.wrap(cell, edges[1] - edges[0] - GAP);
            lines = lines.max(wrapped.len());
            for (line, text) in wrapped.iter().enumerate() {
                canvas.text(
                    text,
                    (x, top + (line as f64 + 0.5) * font.line_spacing()),
                    anchor,
                    font,
                );
            }
        }
        marker
            .iter()
            .for_each(|marker| marker.draw(canvas, (MARGIN + 10.0, top + 8.0)));
        canvas.y = top + lines as f64 * font.line_spacing() + 8.0;
        canvas.line(
            (MARGIN, canvas.y - 4.0),
            (EDGES[6], canvas.y - 4.0),
            0.5,
            GRID,
        );
    }
}
