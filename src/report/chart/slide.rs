//! The decision as a 16:9 slide: a headline, the workload, and a row of bars for each design, or for each combination of a sweep.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, GRID, MARGIN, RIGHT, WIDTH};
use super::font::{Font, GREEN, INK, MUTED, RED};
use super::page::Page;
use crate::judge::Summary;
use crate::judge::choice::Choice;
use crate::judge::limits::Answer;
use crate::report::context;
use crate::report::format::counted;
use crate::report::section::decision::{self, Entry, Row};
use crate::report::section::{answer, combinations, shortfall, warnings};
use commitbench_core::page::Place;

const HEIGHT: f64 = WIDTH * 9.0 / 16.0;
const LEFT: f64 = MARGIN + 8.0;
/// The left and right edges of the page's text, and of the names.
const ACROSS: Span = (LEFT, RIGHT);
const NAMES: Span = (LEFT, 244.0);
/// The edges of the columns of figures, and their longest bar: without a column for the month, and with one.
const FIVE_COLUMNS: (&[f64], f64) = (&[254.0, 384.0, 540.0, 690.0, 836.0, RIGHT + GUTTER], 52.0);
const SIX_COLUMNS: (&[f64], f64) = (
    &[250.0, 358.0, 494.0, 616.0, 736.0, 842.0, RIGHT + GUTTER],
    34.0,
);
const GUTTER: f64 = 6.0;
/// The top and bottom of the rows, without any warnings.
const TOP: f64 = 168.0;
const BOTTOM: f64 = 506.0;
/// Of the advice, and of the warnings.
const MOST_FOOTER_LINES: usize = 3;
const ADVICE: Font = Font::bold(12.0, CHOSEN);
const WARNING: Font = Font::bold(11.0, INK);
const MOST_ROWS: usize = 26;
/// The height of each line under a name. A row without room for them has none.
const NOTE_LINE: f64 = 15.0;
const TWO_LINES: f64 = 2.0 * NOTE_LINE;
const NOTE: Font = Font::regular(11.0, MUTED);
pub(super) const CHOSEN: RGBColor = RGBColor(0x09, 0x69, 0xDA);
pub(super) const OTHER: RGBColor = RGBColor(0x8C, 0x95, 0x9F);
const HIGHLIGHT: RGBColor = RGBColor(0xDD, 0xF4, 0xFF);

type Span = (f64, f64);

/// One line, made to fit.
fn write(canvas: &mut Canvas, text: &str, (left, right): Span, y: f64, font: Font) {
    if text.is_empty() {
        return;
    }
    // A long headline may shrink further, so that its cadence is not cut off.
    let least = (0.6 * font.size).min(13.0);
    let (text, font) = font.squeeze(text, right - left, least);
    canvas.text(&text, (left, y), HPos::Left, font);
}

pub fn of_choice<'a>(choice: &Choice<'a>) -> Option<Page> {
    let rows = decision::rows(choice);
    let summary = rows.first()?.design.summary;
    let cells = std::slice::from_ref(summary);
    let workload = answer::at_environment(choice, context::in_a_sentence(cells));
    let headline = answer::headline(choice, &summary.results.limits);
    Some(page(
        cells,
        rows,
        [headline, workload, advice(choice).unwrap_or_default()],
    ))
}

pub fn of_sweep<'a>(cells: &'a [Summary<'a>], choices: &[Choice<'a>]) -> Option<Page> {
    let rows = Some(combinations::rows(cells, choices)).filter(|rows| !rows.is_empty())?;
    let advice = choices
        .iter()
        .find_map(|choice| Some(answer::at_environment(choice, advice(choice)?)));
    let texts = [
        combinations::headline(cells, choices),
        context::in_a_sentence(cells),
        advice.unwrap_or_default(),
    ];
    Some(page(cells, rows, texts))
}

/// `None` if there is a recommendation.
fn advice(choice: &Choice) -> Option<String> {
    choice
        .recommended()
        .is_none()
        .then(|| shortfall::advice(choice).join(" "))
}

fn page<'a>(
    cells: &'a [Summary<'a>],
    mut rows: Vec<Row>,
    [title, workload, advice]: [String; 3],
) -> Page {
    let (results, mut canvas) = (cells[0].results, Canvas::default());
    let hidden = rows.drain(MOST_ROWS.min(rows.len())..).count();
    let mut caveats = Vec::from_iter(results.month.map(|month| {
        format!(
            "Monthly figures assume {}, and use averages, not worst cases.",
            context::month(month)
        )
    }));
    let burst = cells[0].cell.workload.burst;
    let shared = burst.filter(|_| cells.iter().all(|other| other.cell.workload.burst == burst));
    caveats.extend(shared.map(|burst| format!("The burst is {burst}.")));
    caveats.extend(rows.iter().find_map(|row| row.design.share_caveat()));
    caveats.extend(
        (hidden > 0).then(|| format!("The report has {}.", counted(hidden as u64, "more row"))),
    );
    caveats.extend(context::caveats(results));
    caveats.extend(warnings::for_the_slide(cells));
    for (text, y, font) in [
        (
            results.title.as_deref().unwrap_or_default(),
            22.0,
            Font::regular(12.0, MUTED),
        ),
        (&title, 48.0, Font::bold(26.0, INK)),
        (&workload, 81.0, Font::regular(15.0, INK)),
        (&context::source(results), 521.0, Font::NOTE),
    ] {
        write(&mut canvas, text, ACROSS, y, font);
    }
    let footer = [(advice, ADVICE), (caveats.join(" "), WARNING)].map(|(text, font)| {
        let mut lines = font.wrap(&text, RIGHT - LEFT);
        if lines.len() > MOST_FOOTER_LINES {
            let rest = lines.split_off(MOST_FOOTER_LINES - 1).join(" ");
            lines.push(rest);
        }
        lines.into_iter().map(move |line| (line, font))
    });
    let footer = Vec::from_iter(footer.into_iter().flatten());
    let bottom = BOTTOM - NOTE_LINE * footer.len() as f64;
    for (line, (text, font)) in footer.iter().enumerate() {
        write(
            &mut canvas,
            text,
            ACROSS,
            bottom + NOTE_LINE * (line as f64 + 0.8),
            *font,
        );
    }
    let (edges, longest_bar) = if results.month.is_some() {
        SIX_COLUMNS
    } else {
        FIVE_COLUMNS
    };
    let columns = Vec::from_iter(
        edges
            .array_windows()
            .map(|[left, next]| (*left, next - GUTTER)),
    );
    headings(&mut canvas, &rows, &columns);
    table(&mut canvas, &rows, (&columns, longest_bar), bottom);
    canvas.y += HEIGHT - canvas.height();
    Page {
        name: "summary".into(),
        title,
        canvas,
        place: Place::Slide,
    }
}

fn headings(canvas: &mut Canvas, rows: &[Row], columns: &[Span]) {
    let entries = || rows.iter().flat_map(|row| &row.entries);
    // A limit takes a fourth line.
    let has_limits = entries().any(|entry| entry.limit.is_some());
    let top = if has_limits { 113.0 } else { 125.0 };
    let ranged = entries().find(|entry| entry.is_range);
    let key = [
        (entries().any(|entry| entry.bounds.is_some()))
            .then(|| "Black lines: 95% confidence.".into()),
        (entries().any(|entry| entry.is_logarithmic && entry.value.is_some()))
            .then(|| "Duplicates are on a log scale.".into()),
        ranged.map(|entry| format!("{}: the range of the trials.", entry.title)),
    ];
    for (line, text) in key.iter().flatten().rev().enumerate() {
        let y = top + 31.0 - NOTE_LINE * line as f64;
        write(canvas, text, NAMES, y, NOTE);
    }
    for (column, (entry, &span)) in rows[0].entries.iter().zip(columns).enumerate() {
        // A sweep of the load changes a column's load and its limit from row to row.
        let others = || rows.iter().map(|row| &row.entries[column]);
        let has_one_load = others().all(|other| other.unit == entry.unit);
        let load = if has_one_load {
            &entry.unit[1]
        } else {
            "at the row's load"
        };
        write(canvas, entry.title, span, top, Font::HEADING);
        write(canvas, &entry.unit[0], span, top + 17.0, NOTE);
        write(canvas, load, span, top + 31.0, NOTE);
        if let Some(limit) = &entry.limit
            && others().all(|other| {
                other
                    .limit
                    .as_ref()
                    .is_some_and(|own| own.text == limit.text)
            })
        {
            let text = format!("limit {}", limit.text);
            write(canvas, &text, span, top + 45.0, Font::regular(11.0, RED));
        }
    }
}

fn table(canvas: &mut Canvas, rows: &[Row], (columns, longest_bar): (&[Span], f64), bottom: f64) {
    let height = ((bottom - TOP) / rows.len() as f64).min(64.0);
    let middle = |place: usize| TOP + (place as f64 + 0.5) * height;
    for (place, row) in rows.iter().enumerate() {
        name(canvas, row, middle(place), height);
    }
    for (column, &span) in columns.iter().enumerate() {
        // The columns of duplicates have one scale.
        let entries = rows.iter().flat_map(|row| &row.entries);
        let entries = entries.filter(|entry| entry.title == rows[0].entries[column].title);
        let ends = entries.filter_map(|entry| entry.bounds.map(|(_, high)| high).or(entry.value));
        let longest = ends.fold(f64::MIN_POSITIVE, f64::max);
        for (place, row) in rows.iter().enumerate() {
            let (entry, mut y, mut height) = (&row.entries[column], middle(place), height);
            // The details share a second line.
            if height >= TWO_LINES && row.entries.iter().any(|entry| entry.detail.is_some()) {
                write(
                    canvas,
                    entry.detail.as_deref().unwrap_or_default(),
                    span,
                    y + 9.0,
                    NOTE,
                );
                (y, height) = (y - 7.0, 20.0);
            }
            let colour = if row.is_chosen { CHOSEN } else { OTHER };
            bar(
                canvas,
                entry,
                ((span.0, span.0 + longest_bar), longest),
                (y, height),
                colour,
            );
            let left = entry
                .value
                .map_or(span.0, |_| span.0 + longest_bar + GUTTER);
            figure(canvas, entry, (left, span.1), (y, height));
        }
    }
}

fn text_size(row_height: f64) -> f64 {
    (0.75 * row_height).min(14.0)
}

fn name(canvas: &mut Canvas, row: &Row, y: f64, height: f64) {
    let (top, bottom) = (y - height / 2.0, y + height / 2.0);
    let mut font = Font::regular(text_size(height), INK);
    if row.is_chosen {
        canvas.rectangle((MARGIN, top), (RIGHT, bottom), HIGHLIGHT);
        font.bold = true;
    }
    canvas.line((MARGIN, bottom), (RIGHT, bottom), 0.5, GRID);
    let room = NOTE_LINE * row.notes.len() as f64;
    if height < room + NOTE_LINE {
        return write(canvas, &row.one_line, NAMES, y, font);
    }
    write(canvas, &row.name, NAMES, y - room / 2.0, font);
    for (line, note) in row.notes.iter().enumerate() {
        let y = y - room / 2.0 + 1.0 + NOTE_LINE * (line + 1) as f64;
        write(canvas, note, NAMES, y, NOTE);
    }
}

/// A bar from zero, a red line at the limit and a black line for the interval. `longest` is the
/// value that fills the span.
fn bar(
    canvas: &mut Canvas,
    entry: &Entry,
    ((left, right), longest): (Span, f64),
    (y, height): (f64, f64),
    colour: RGBColor,
) {
    let Some(value) = entry.value else { return };
    let scale = |value: f64| {
        if entry.is_logarithmic {
            value.ln_1p()
        } else {
            value
        }
    };
    let x = |value: f64| left + (right - left) * scale(value) / scale(longest);
    let half = (0.3 * height).min(11.0);
    canvas.line((left, y - half), (left, y + half), 0.5, MUTED);
    canvas.rectangle((left, y - half), (x(value), y + half), colour);
    // A limit beyond every bar is not drawn, as the bars would have to shrink for it.
    let limit = entry.limit.as_ref().map(|limit| x(limit.value));
    if let Some(at) = limit.filter(|&at| at <= right) {
        canvas.line((at, y - height / 2.0), (at, y + height / 2.0), 1.0, RED);
    }
    if let Some((low, high)) = entry.bounds {
        canvas.line((x(low), y), (x(high), y), 1.5, INK);
    }
}

fn figure(canvas: &mut Canvas, entry: &Entry, span: Span, (y, height): (f64, f64)) {
    let answer = entry.answer().or(entry.without_limit);
    let colour = match answer {
        Some(Answer::Held) => GREEN,
        Some(Answer::Failed) => RED,
        _ => INK,
    };
    let font = Font::regular(text_size(height), colour);
    write(
        canvas,
        &decision::marked(&entry.text, answer),
        span,
        y,
        font,
    );
}
