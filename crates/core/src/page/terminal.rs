//! Paragraphs and sections as plain text.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width, presets};

use super::Section;
use crate::format::{printable, wrap};

const WIDTH: u16 = 100;
const LONGEST_NAME: usize = 32;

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

fn table(section: &Section) -> String {
    let headings = section.columns.iter().map(|c| printable(c.heading()));
    let cells = |row: &Vec<String>| Vec::from_iter(row.iter().map(|cell| printable(cell)));
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH)
        .set_header(headings)
        .add_rows(section.rows.iter().map(cells));
    for (column, kind) in table.column_iter_mut().zip(&section.columns) {
        column.set_padding((2, 0));
        if kind.is_figure() {
            // A heading may be broken between its words, but a figure may not.
            let figures = section.rows.iter().map(|row| row[column.index].as_str());
            let widest = figures
                .chain(kind.heading().split(' '))
                .map(|text| text.chars().count())
                .max();
            column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(
                2 + widest.unwrap_or(0) as u16,
            )));
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    // A name is not broken unless it is very long.
    if section.rows.iter().all(|row| row[0].len() <= LONGEST_NAME) {
        table.set_constraints([ColumnConstraint::ContentWidth]);
    }
    table.trim_fmt()
}
