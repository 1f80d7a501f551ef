//! The decision as a 16:9 slide: a headline, the workload, and a row of bars for each design.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, GRID, MARGIN, RIGHT, WIDTH};
use super::font::{Font, GREEN, INK, MUTED, RED};
use super::page::{Page, Place};
use crate::judge::choice::{Choice, split};
use crate::judge::{Design, label};
use crate::model::kinds::Cadence;
use crate::report::context;
use crate::report::format::{capitalised, count, counted, duration, number};
use crate::report::section::decision::{self, Entry, Outcome, Row};
use crate::report::section::{paste, verdict};
use crate::saved::results::Limits;

const HEIGHT: f64 = WIDTH * 9.0 / 16.0;
const LEFT: f64 = MARGIN + 8.0;
/// Where each column of figures starts.
const COLUMNS: [f64; 4] = [296.0, 466.0, 646.0, 830.0];
/// The longest bar of a column.
const BAR: f64 = 84.0;
const TOP: f64 = 172.0;
const BOTTOM: f64 = 492.0;
const MOST_ROWS: usize = 26;
/// The height of each line under a name. A row without room for them has none.
const NOTE_LINE: f64 = 15.0;
pub(super) const CHOSEN: RGBColor = RGBColor(0x09, 0x69, 0xDA);
pub(super) const OTHER: RGBColor = RGBColor(0x8C, 0x95, 0x9F);
const HIGHLIGHT: RGBColor = RGBColor(0xDD, 0xF4, 0xFF);

fn font(size: f64, colour: RGBColor, bold: bool) -> Font {
    Font { size, colour, bold }
}

/// One line, made to fit.
fn write(canvas: &mut Canvas, text: &str, (left, right): (f64, f64), y: f64, font: Font) {
    let (text, font) = font.squeeze(text, right - left, 0.6 * font.size);
    canvas.text(&text, (left, y), HPos::Left, font);
}

pub fn page(choice: &Choice) -> Option<Page> {
    let (mut rows, mut canvas, across) = (decision::rows(choice), Canvas::default(), (LEFT, RIGHT));
    let first = rows.first()?.design;
    let hidden = rows.drain(MOST_ROWS.min(rows.len())..).count();
    let (results, title) = (first.summary.results, headline(choice, first));
    write(
        &mut canvas,
        results.title.as_deref().unwrap_or_default(),
        across,
        22.0,
        font(12.0, MUTED, false),
    );
    write(&mut canvas, &title, across, 52.0, font(26.0, INK, true));
    let workload = match choice.environment.as_str() {
        "" => context::in_a_sentence(first.summary),
        environment => format!(
            "At {environment}: {}",
            context::in_a_sentence(first.summary)
        ),
    };
    write(&mut canvas, &workload, across, 88.0, font(15.0, INK, false));

    let height = ((BOTTOM - TOP) / rows.len() as f64).min(64.0);
    let middle = |place: usize| TOP + (place as f64 + 0.5) * height;
    for (place, row) in rows.iter().enumerate() {
        name(&mut canvas, row, middle(place), height);
    }
    for (column, left) in COLUMNS.into_iter().enumerate() {
        let entries = || rows.iter().map(|row| &row.entries[column]);
        heading(&mut canvas, column, first, &rows[0].entries[column]);
        let ends = entries().flat_map(|entry| entry.bounds.map(|(_, high)| high).or(entry.value));
        let longest = ends.fold(0.0, f64::max);
        let x = |value: f64| left + BAR * value / longest.max(f64::MIN_POSITIVE);
        for (place, row) in rows.iter().enumerate() {
            figure(&mut canvas, row, column, &x, (middle(place), height));
        }
    }

    let mut caveats = Vec::from_iter(rows.iter().find_map(|row| row.design.share_caveat()));
    caveats.extend(context::caveats(results));
    caveats.extend(
        (hidden > 0).then(|| format!("The report has {}.", counted(hidden as u64, "more design"))),
    );
    write(
        &mut canvas,
        &caveats.join(" "),
        across,
        504.0,
        font(11.0, INK, true),
    );
    let source = context::source(results);
    write(
        &mut canvas,
        &source,
        across,
        521.0,
        font(11.5, MUTED, false),
    );
    canvas.y += HEIGHT - canvas.height();
    Some(Page {
        name: "summary".into(),
        title,
        canvas,
        has_data: true,
        place: Place::Slide,
    })
}

fn headline(choice: &Choice, first: Design) -> String {
    let (results, name) = (first.summary.results, first.rated_name());
    let cadence = match first.strategy.cadence {
        Cadence::EachRecord => None,
        Cadence::ClientTimer => Some(format!(
            "every {}",
            first.cell().workload.auto_commit_interval
        )),
        Cadence::EachBatch if first.cell().workload.commit_interval.is_none() => Some(format!(
            "in batches of {}",
            count(first.cell().workload.batch_size)
        )),
        _ => paste::cadence(first),
    };
    match choice.best.first() {
        _ if results.gate.is_some() => verdict::paragraphs(first).remove(0),
        None if choice.is_too_close() => "Too close to call".into(),
        None if results.limits != Limits::default() => "No design meets the limits".into(),
        None => "No design can be recommended".into(),
        Some(best) if best.can_lose() == Some(true) && results.limits.max_lost.is_none() => {
            format!("{name} comes first, but can lose records")
        }
        Some(best) if best.kills().next().is_none() => {
            format!("{name} comes first, but was never crashed")
        }
        Some(best) if best.shares_partitions() => {
            format!("Ship {name}, if the order of records does not matter")
        }
        Some(_) => format!(
            "Ship {name}{}",
            cadence.map(|text| format!(", {text}")).unwrap_or_default()
        ),
    }
}

fn heading(canvas: &mut Canvas, column: usize, design: Design, entry: &Entry) {
    let offered = count(design.cell().workload.throughput);
    let (title, unit, sign, show): (_, _, _, fn(f64) -> String) = match column {
        0 => ("Throughput", "records/s on a backlog".into(), "≥", number),
        1 => ("Latency", format!("p99 at {offered}/s"), "≤", duration),
        2 => ("Repeats", "in one fault, at worst".into(), "≤", number),
        _ => ("Can it lose?", "at worst".to_owned(), "≤", number),
    };
    let span = (COLUMNS[column], column_end(column));
    let limit = entry
        .limit
        .map(|(limit, _)| format!("limit {sign} {}", show(limit)));
    let top = if design.summary.results.limits == Limits::default()
        && design.summary.cell.workload.demand.is_none()
    {
        137.0
    } else {
        125.0
    };
    write(canvas, title, span, top, font(14.0, INK, true));
    write(canvas, &unit, span, top + 19.0, font(11.0, MUTED, false));
    write(
        canvas,
        &limit.unwrap_or_default(),
        span,
        top + 34.0,
        font(11.0, RED, false),
    );
}

fn column_end(column: usize) -> f64 {
    COLUMNS.get(column + 1).map_or(RIGHT, |next| next - 8.0)
}

fn text_size(row_height: f64) -> f64 {
    (0.75 * row_height).min(14.0)
}

fn name(canvas: &mut Canvas, row: &Row, y: f64, height: f64) {
    let (top, bottom, span) = (
        y - height / 2.0,
        y + height / 2.0,
        (LEFT, COLUMNS[0] - 12.0),
    );
    if row.is_chosen {
        canvas.rectangle((MARGIN, top), (RIGHT, bottom), HIGHLIGHT);
    }
    canvas.line((MARGIN, bottom), (RIGHT, bottom), 0.5, GRID);
    let (name, bold) = (
        row.design.rated_name(),
        font(text_size(height), INK, row.is_chosen),
    );
    let cadence = label(split(row.design.cell()).0);
    let mut notes = vec![capitalised(&row.remark)];
    notes.extend((!cadence.is_empty()).then(|| cadence.clone()));
    let room = NOTE_LINE * notes.len() as f64;
    if height < room + 22.0 {
        return write(canvas, &format!("{name} {cadence}"), span, y, bold);
    }
    write(canvas, &name, span, y - room / 2.0, bold);
    for (line, note) in notes.iter().enumerate() {
        let y = y - room / 2.0 + 2.0 + NOTE_LINE * (line + 1) as f64;
        write(canvas, note, span, y, font(11.0, MUTED, false));
    }
}

/// A bar from zero, a line for its interval, and its figure.
fn figure(
    canvas: &mut Canvas,
    row: &Row,
    column: usize,
    x: &dyn Fn(f64) -> f64,
    (y, height): (f64, f64),
) {
    let (entry, half) = (&row.entries[column], (0.3 * height).min(11.0));
    let mut left = COLUMNS[column];
    if let Some(value) = entry.value {
        canvas.line((left, y - half), (left, y + half), 0.5, MUTED);
        canvas.rectangle(
            (left, y - half),
            (x(value), y + half),
            if row.is_chosen { CHOSEN } else { OTHER },
        );
        // A limit that lies beyond every bar would only shrink them.
        if let Some(limit) = entry
            .limit
            .map(|(limit, _)| x(limit))
            .filter(|&limit| limit <= left + BAR)
        {
            canvas.line(
                (limit, y - height / 2.0),
                (limit, y + height / 2.0),
                1.0,
                RED,
            );
        }
        left += BAR + 6.0;
    }
    if let Some((low, high)) = entry.bounds {
        canvas.line((x(low), y), (x(high), y), 1.5, INK);
    }
    let can_lose = row
        .design
        .can_lose()
        .filter(|&can| column == COLUMNS.len() - 1 && (can || !row.design.shares_partitions()));
    let outcome = entry.limit.map(|(_, outcome)| outcome);
    let outcome = outcome.or(can_lose.map(|can| if can { Outcome::Missed } else { Outcome::Met }));
    let colour = match outcome {
        Some(Outcome::Met) => GREEN,
        Some(Outcome::Missed) => RED,
        _ => INK,
    };
    let text = outcome.map_or(entry.text.clone(), |outcome| {
        format!("{} {}", entry.text, outcome.sign())
    });
    write(
        canvas,
        &text,
        (left, column_end(column)),
        y,
        font(text_size(height), colour, false),
    );
}
