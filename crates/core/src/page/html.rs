//! `report.html`: the document as one file that needs no network.

use anyhow::Result;
use minijinja::{Environment, Value, context};

use super::{Block, Column, Document, Picture, Place, Section};
use crate::format::printable;

pub fn render(document: &Document) -> Result<String> {
    let blocks = blocks(&document.blocks);
    let page = context!(title => printable(&document.title), blocks => blocks);
    // The name's extension turns escaping on.
    Ok(Environment::new().render_named_str("report.html", include_str!("report.html"), page)?)
}

fn block(block: &Block) -> Value {
    match block {
        Block::Heading(text) => context!(kind => "heading", text => printable(text)),
        Block::Paragraph(text) => context!(kind => "paragraph", text => printable(text)),
        Block::List(items) => context!(kind => "list", items => texts(items)),
        Block::Code(_, text) => context!(kind => "code", text => text.clone()),
        Block::Table(section) => table(section),
        Block::Chart(picture) => chart(picture),
        Block::Lead(inner) => context!(kind => "lead", blocks => blocks(inner)),
        Block::Fold(title, inner) => {
            context!(kind => "fold", title => *title, blocks => blocks(inner))
        }
    }
}

fn blocks(all: &[Block]) -> Value {
    all.iter().map(block).collect()
}

/// The SVG writer has escaped the chart's text.
fn chart(picture: &Picture) -> Value {
    context!(
        kind => "chart",
        title => printable(&picture.title),
        folded => picture.place == Place::OnRequest,
        slide => picture.place == Place::Slide,
        svg => Value::from_safe_string(picture.svg.clone())
    )
}

fn table(section: &Section) -> Value {
    let column = |column: &Column| context!(heading => printable(column.heading()), figure => column.is_figure());
    context!(
        kind => "table",
        wordy => !section.columns.iter().any(Column::is_figure),
        columns => Vec::from_iter(section.columns.iter().map(column)),
        rows => Vec::from_iter(section.rows.iter().map(|row| texts(row)))
    )
}

fn texts(texts: &[String]) -> Value {
    texts.iter().map(|text| printable(text)).collect()
}
