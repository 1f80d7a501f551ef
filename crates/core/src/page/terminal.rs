//! Paragraphs and sections as plain text.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width, presets};

use super::{Column, Section};
use crate::format::{printable, wrap};

const WIDTH: u16 = 100;
const GUTTER: usize = 2;
/// In any table that has the room, a name or a word up to this length is not broken. Nor is a short phrase.
const LONGEST_NAME: usize = 32;
const LONGEST_PHRASE: usize = 12;

pub fn lay_out(header: &[String], sections: &[Section]) -> String {
    let mut lines = Vec::from_iter(header.iter().map(|text| paragraph("", text).join("\n")));
    for section in sections {
        lines.push(String::new());
        lines.extend(paragraph("", &section.title));
        lines.extend(paragraph("", &section.intro));
        if !section.rows.is_empty() {
            lines.push(table(section));
        }
        for note in &section.notes {
            lines.extend(paragraph("  - ", note));
        }
        if let Some(command) = &section.command {
            lines.push(format!("      {}", printable(command)));
        }
    }
    lines.join("\n") + "\n"
}

fn paragraph(bullet: &str, text: &str) -> Vec<String> {
    let indent = " ".repeat(bullet.len().max(2));
    let lines = wrap(text, |line| {
        indent.len() + line.chars().count() <= WIDTH.into()
    });
    let prefixes = std::iter::once(bullet).chain(std::iter::repeat(indent.as_str()));
    prefixes
        .zip(lines)
        .map(|(prefix, line)| format!("{prefix}{line}"))
        .collect()
}

/// For each column, the width that it needs with its gutter. A heading may be broken between its words, but a figure may not.
fn least_widths(section: &Section, rows: &[Vec<String>]) -> Vec<usize> {
    let width = |text: &str| text.chars().count();
    let longest_word = |text: &str| {
        text.split(' ')
            .map(width)
            .fold(0, usize::max)
            .min(LONGEST_NAME)
    };
    let of_column = |(index, column): (usize, &Column)| {
        let needed = |line: &str| match width(line) {
            whole if column.is_figure() || index == 0 && whole <= LONGEST_NAME => whole,
            whole => longest_word(line).max(whole.min(LONGEST_PHRASE)),
        };
        let lines = rows.iter().flat_map(|row| row[index].lines());
        GUTTER
            + lines
                .map(needed)
                .fold(longest_word(column.heading()), usize::max)
    };
    section.columns.iter().enumerate().map(of_column).collect()
}

fn table(section: &Section) -> String {
    let cells = |row: &Vec<String>| Vec::from_iter(row.iter().map(|cell| printable(cell)));
    let mut rows = Vec::from_iter(section.rows.iter().map(cells));
    // In a table that is too wide, what stands in brackets goes on a second line.
    for bracket in ["[", "("] {
        let has_long_name = rows
            .iter()
            .flat_map(|row| row[0].lines())
            .any(|name| name.len() > LONGEST_NAME && name.ends_with([']', ')']));
        if has_long_name || least_widths(section, &rows).iter().sum::<usize>() > WIDTH.into() {
            for cell in rows.iter_mut().flatten() {
                *cell = cell.replace(&format!(" {bracket}"), &format!("\n{bracket}"));
            }
        }
    }
    let mut widths = least_widths(section, &rows);
    // If that is not enough, the longest words are broken too.
    for _ in usize::from(WIDTH)..widths.iter().sum::<usize>() {
        let texts = widths
            .iter_mut()
            .zip(&section.columns)
            .filter(|(_, column)| !column.is_figure());
        if let Some(widest) = texts.map(|(width, _)| width).max() {
            *widest -= usize::from(*widest > GUTTER + 1);
        }
    }
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH)
        .set_header(section.columns.iter().map(|c| printable(c.heading())))
        .add_rows(rows);
    for (column, kind) in table.column_iter_mut().zip(&section.columns) {
        column.set_padding((GUTTER as u16, 0));
        let least = Width::Fixed(widths[column.index] as u16);
        column.set_constraint(ColumnConstraint::LowerBoundary(least));
        if kind.is_figure() {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
