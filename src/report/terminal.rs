//! The sections as plain text.

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};

use super::context;
use super::format::{plain, wrap};
use super::section::{self, Section, across, answer, decision, guarantees, paste, recommendation};
use crate::judge::{Summary, choice};
use crate::saved::results::{Limits, Results};

const WIDTH: u16 = 100;

pub fn render(results: &Results) -> String {
    let cells = &Summary::of_cells(results);
    let choices = choice::choose(cells);
    let mut header = answer::paragraphs(results, cells, &choices);
    let warnings = decision::warnings(results, cells, &choices);
    header.extend(warnings.iter().map(|warning| format!("Warning: {warning}")));
    header.push(String::new());
    header.extend(context::setup(cells));

    let mut sections = Vec::from_iter(recommendation::by_environment(&choices));
    sections.extend(choices.first().map(decision::table));
    sections.extend(across(cells, |summary| {
        recommendation::against_limits(summary, cells)
    }));
    for part in [
        section::crashes::sections,
        section::figures,
        guarantees::in_brief,
        section::remarks,
    ] {
        sections.extend(
            across(cells, part)
                .into_iter()
                .filter(|section| !section.detail),
        );
    }
    let mut text = lay_out(&header, &sections);
    // Whoever sets limits is choosing, and will want the settings. The loop is left to the report.
    let snippets = paste::snippets(&choices);
    let settings = snippets
        .iter()
        .filter(|snippet| !snippet.is_loop && results.limits != Limits::default());
    text.extend(settings.map(|snippet| format!("\n{}\n", snippet.text)));
    text
}

pub fn lay_out(header: &[String], sections: &[Section]) -> String {
    let mut lines = Vec::from_iter(header.iter().map(|text| paragraph("", text).join("\n")));
    for section in sections {
        lines.push(String::new());
        lines.extend(paragraph("", &section.title));
        lines.extend(paragraph("", &section.intro));
        if !section.rows.is_empty() {
            lines.push(table(section));
        }
        lines.extend(
            section
                .notes
                .iter()
                .flat_map(|note| paragraph("  - ", note)),
        );
        lines.extend(
            section
                .command
                .iter()
                .map(|command| format!("      {}", plain(command))),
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
