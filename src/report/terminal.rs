//! The sections as plain text.

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};

use super::context;
use super::format::{plain, wrap};
use super::section::{self, Section};
use super::summary::Summary;

const WIDTH: u16 = 100;

pub fn render(cells: &[Summary]) -> String {
    let mut header = context::setup(cells);
    header.extend(
        cells
            .iter()
            .take(1)
            .flat_map(|cell| context::caveats(cell.results)),
    );
    let mut lines: Vec<_> = header.iter().flat_map(|line| paragraph("", line)).collect();
    let parts = [
        section::figures,
        section::guarantees::in_brief,
        section::remarks,
    ];
    for section in parts
        .iter()
        .flat_map(|part| section::across(cells, part))
        .filter(|section| !section.detail)
    {
        lines.push(String::new());
        lines.extend(paragraph("", &section.title));
        lines.extend(paragraph("", &section.intro));
        if !section.rows.is_empty() {
            lines.push(table(&section));
        }
        lines.extend(
            section
                .notes
                .iter()
                .flat_map(|note| paragraph("  - ", note)),
        );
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
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH)
        .set_header(section.columns.iter().map(|column| plain(column.heading())))
        .add_rows(
            section
                .rows
                .iter()
                .map(|row| row.iter().map(|cell| plain(cell))),
        );
    for (column, kind) in table.column_iter_mut().zip(&section.columns) {
        column.set_padding((2, 0));
        if kind.is_figure() {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
