//! The decision as a 16:9 slide: a headline, the workload, and a row of bars for each design.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, GRID, MARGIN, RIGHT, WIDTH};
use super::font::{Font, GREEN, INK, MUTED, RED};
use super::page::Page;
use crate::judge::choice::Choice;
use crate::judge::limits::Answer;
use crate::report::context;
use crate::report::format::{capitalised, counted};
use crate::report::section::decision::{self, Entry, Row};
use crate::report::section::{answer, warnings};
use commitbench_core::page::Place;

const HEIGHT: f64 = WIDTH * 9.0 / 16.0;
const LEFT: f64 = MARGIN + 8.0;
/// The left and right edges of the page's text, of the names, and of each column of figures.
const ACROSS: Span = (LEFT, RIGHT);
const NAMES: Span = (LEFT, 244.0);
const COLUMNS: [Span; 5] = [
    (254.0, 368.0),
    (374.0, 524.0),
    (530.0, 676.0),
    (682.0, 828.0),
    (834.0, RIGHT),
];
/// The longest bar of a column.
const BAR: f64 = 52.0;
/// The top and bottom of the rows, without any warnings.
const TOP: f64 = 168.0;
const BOTTOM: f64 = 506.0;
const MOST_WARNING_LINES: usize = 3;
const WARNING: Font = Font::bold(11.0, INK);
const MOST_ROWS: usize = 26;
/// The height of each line under a name. A row without room for them has none.
const NOTE_LINE: f64 = 15.0;
const NOTE: Font = Font::regular(11.0, MUTED);
pub(super) const CHOSEN: RGBColor = RGBColor(0x09, 0x69, 0xDA);
pub(super) const OTHER: RGBColor = RGBColor(0x8C, 0x95, 0x9F);
const HIGHLIGHT: RGBColor = RGBColor(0xDD, 0xF4, 0xFF);

type Span = (f64, f64);

/// One line, made to fit.
fn write(canvas: &mut Canvas, text: &str, (left, right): Span, y: f64, font: Font) {
    // A long headline may shrink further, so that its cadence is not cut off.
    let least = (0.6 * font.size).min(13.0);
    let (text, font) = font.squeeze(text, right - left, least);
    canvas.text(&text, (left, y), HPos::Left, font);
}

pub fn page(choice: &Choice) -> Option<Page> {
    let (mut rows, mut canvas) = (decision::rows(choice), Canvas::default());
    let first = rows.first()?.design;
    let results = first.summary.results;
    let hidden = rows.drain(MOST_ROWS.min(rows.len())..).count();
    let title = answer::headline(choice, &results.limits);
    let run_title = results.title.as_deref().unwrap_or_default();
    let workload = answer::at_environment(choice, context::in_a_sentence(first.summary));
    let mut caveats = Vec::from_iter(rows.iter().find_map(|row| row.design.share_caveat()));
    caveats.extend(context::caveats(results));
    caveats.extend(warnings::for_the_slide(first.summary));
    if hidden > 0 {
        let more = counted(hidden as u64, "more design");
        caveats.push(format!("The report has {more}."));
    }
    for (text, y, font) in [
        (run_title, 22.0, Font::regular(12.0, MUTED)),
        (&title, 48.0, Font::bold(26.0, INK)),
        (&workload, 81.0, Font::regular(15.0, INK)),
        (&context::source(results), 521.0, Font::NOTE),
    ] {
        write(&mut canvas, text, ACROSS, y, font);
    }
    let mut lines = WARNING.wrap(&caveats.join(" "), RIGHT - LEFT);
    if lines.len() > MOST_WARNING_LINES {
        let rest = lines.split_off(MOST_WARNING_LINES - 1).join(" ");
        lines.push(rest);
    }
    let bottom = BOTTOM - NOTE_LINE * lines.len() as f64;
    for (line, text) in lines.iter().enumerate() {
        write(
            &mut canvas,
            text,
            ACROSS,
            bottom + NOTE_LINE * (line as f64 + 0.8),
            WARNING,
        );
    }
    headings(&mut canvas, &rows);
    table(&mut canvas, &rows, bottom);
    canvas.y += HEIGHT - canvas.height();
    Some(Page {
        name: "summary".into(),
        title,
        canvas,
        place: Place::Slide,
    })
}

fn headings(canvas: &mut Canvas, rows: &[Row]) {
    let entries = || rows.iter().flat_map(|row| &row.entries);
    // A limit takes a fourth line.
    let has_limits = entries().any(|entry| entry.limit.is_some());
    let top = if has_limits { 113.0 } else { 125.0 };
    let ranged = entries().find(|entry| entry.is_range);
    let key = [
        (entries().any(|entry| entry.bounds.is_some()))
            .then(|| "Black lines are 95% intervals.".into()),
        (entries().any(|entry| entry.is_logarithmic && entry.value.is_some()))
            .then(|| "Duplicates are on a log scale.".into()),
        ranged.map(|entry| format!("{} has only its trials' range.", entry.title)),
    ];
    for (line, text) in key.iter().flatten().rev().enumerate() {
        let y = top + 31.0 - NOTE_LINE * line as f64;
        write(canvas, text, NAMES, y, NOTE);
    }
    for (entry, span) in rows[0].entries.iter().zip(COLUMNS) {
        write(canvas, entry.title, span, top, Font::HEADING);
        write(canvas, &entry.unit[0], span, top + 17.0, NOTE);
        write(canvas, &entry.unit[1], span, top + 31.0, NOTE);
        if let Some(limit) = &entry.limit {
            let text = format!("limit {}", limit.text);
            write(canvas, &text, span, top + 45.0, Font::regular(11.0, RED));
        }
    }
}

fn table(canvas: &mut Canvas, rows: &[Row], bottom: f64) {
    let height = ((bottom - TOP) / rows.len() as f64).min(64.0);
    let middle = |place: usize| TOP + (place as f64 + 0.5) * height;
    for (place, row) in rows.iter().enumerate() {
        name(canvas, row, middle(place), height);
    }
    for (column, span) in COLUMNS.into_iter().enumerate() {
        // Both columns of duplicates have one scale.
        let entries = rows.iter().flat_map(|row| &row.entries);
        let entries = entries.filter(|entry| entry.title == rows[0].entries[column].title);
        let ends = entries.filter_map(|entry| entry.bounds.map(|(_, high)| high).or(entry.value));
        let longest = ends.fold(f64::MIN_POSITIVE, f64::max);
        for (place, row) in rows.iter().enumerate() {
            let (entry, y) = (&row.entries[column], middle(place));
            let colour = if row.is_chosen { CHOSEN } else { OTHER };
            bar(canvas, entry, (span.0, longest), (y, height), colour);
            figure(canvas, entry, span, (y, height));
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
    let (name, settings) = (row.design.name_with_threads(), row.design.swept_settings());
    let mut notes = vec![capitalised(&row.remark)];
    notes.extend((!settings.is_empty()).then(|| settings.clone()));
    let room = NOTE_LINE * notes.len() as f64;
    if height < room + 22.0 {
        return write(canvas, &format!("{name} {settings}"), NAMES, y, font);
    }
    write(canvas, &name, NAMES, y - room / 2.0, font);
    for (line, note) in notes.iter().enumerate() {
        let y = y - room / 2.0 + 2.0 + NOTE_LINE * (line + 1) as f64;
        write(canvas, note, NAMES, y, NOTE);
    }
}

/// A bar from zero, a red line at the limit and a black line for the interval. `longest` is the
/// value that fills the column.
fn bar(
    canvas: &mut Canvas,
    entry: &Entry,
    (left, longest): (f64, f64),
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
    let x = |value: f64| left + BAR * scale(value) / scale(longest);
    let half = (0.3 * height).min(11.0);
    canvas.line((left, y - half), (left, y + half), 0.5, MUTED);
    canvas.rectangle((left, y - half), (x(value), y + half), colour);
    // A limit beyond every bar is not drawn, as the bars would have to shrink for it.
    let limit = entry.limit.as_ref().map(|limit| x(limit.value));
    if let Some(at) = limit.filter(|&at| at <= left + BAR) {
        canvas.line((at, y - height / 2.0), (at, y + height / 2.0), 1.0, RED);
    }
    if let Some((low, high)) = entry.bounds {
        canvas.line((x(low), y), (x(high), y), 1.5, INK);
    }
}

/// The entry's text, beside its bar if it has one.
fn figure(canvas: &mut Canvas, entry: &Entry, (left, right): Span, (y, height): (f64, f64)) {
    let answer = entry.answer().or(entry.without_limit);
    let colour = match answer {
        Some(Answer::Held) => GREEN,
        Some(Answer::Failed) => RED,
        _ => INK,
    };
    let left = entry.value.map_or(left, |_| left + BAR + 6.0);
    let text = decision::marked(&entry.text, answer);
    let font = Font::regular(text_size(height), colour);
    match entry.detail.as_ref().filter(|_| height >= 2.0 * NOTE_LINE) {
        None => write(canvas, &text, (left, right), y, font),
        Some(detail) => {
            write(canvas, &text, (left, right), y - 7.0, font);
            write(canvas, detail, (left, right), y + 9.0, NOTE);
        }
    }
}
