//! A document as Markdown.

use super::{Block, Column, Document, Picture, Place, Section};
use crate::format::printable;

pub fn render(document: &Document) -> String {
    format!(
        "# {}\n\n{}\n",
        escape(&document.title),
        blocks(&document.blocks, "##")
    )
}

fn blocks(all: &[Block], level: &str) -> String {
    let texts = all.iter().map(|block| match block {
        Block::Heading(text) => format!("{level} {}", escape(text)),
        Block::Paragraph(text) => escape(text),
        Block::List(items) => list(items),
        Block::Table(section) => table(section),
        Block::Code(language, text) => code(language, text),
        Block::Chart(chart) => picture(chart),
        Block::Lead(inner) => blocks(inner, level),
        Block::Fold(title, inner) => {
            format!(
                "<details><summary>{title}</summary>\n\n{}\n\n</details>",
                blocks(inner, "###")
            )
        }
    });
    Vec::from_iter(texts).join("\n\n")
}

fn picture(chart: &Picture) -> String {
    let link = format!("[{}]({})", escape(&chart.title), chart.path);
    match chart.place {
        Place::OnRequest => link,
        _ => format!("!{link}"),
    }
}

fn table(section: &Section) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let heading = |column: &Column| escape(column.heading());
    let rule = |column: &Column| String::from(if column.is_figure() { "--:" } else { "---" });
    let mut lines = vec![
        line(section.columns.iter().map(heading).collect()),
        line(section.columns.iter().map(rule).collect()),
    ];
    for row in &section.rows {
        lines.push(line(row.iter().map(|cell| escape(cell)).collect()));
    }
    lines.join("\n")
}

fn list(items: &[String]) -> String {
    Vec::from_iter(items.iter().map(|item| format!("- {}", escape(item)))).join("\n")
}

fn code(language: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

fn escape(text: &str) -> String {
    let text = printable(text);
    let text = text.trim();
    // What would open a list or a rule at the start of a line: "-", "+", "=", "1. " or "1) ".
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = text.len() - rest.len();
    let opens_block = match digits {
        0 => rest.starts_with(['-', '+', '=']),
        _ => matches!(rest.split(' ').next(), Some("." | ")")),
    };
    let mut escaped = String::new();
    for (at, letter) in text.char_indices() {
        if "\\`*_[]<>|&#~$".contains(letter) || (opens_block && at == digits) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(escape("<b>a|b</b>\n[x](y)"), r"\<b\>a\|b\</b\> \[x\](y)");
        assert_eq!(
            ["- a", "1. a", "1.5 ms"].map(escape),
            [r"\- a", r"1\. a", "1.5 ms"]
        );
        assert_eq!(code("sh", "a ``` b"), "````sh\na ``` b\n````");
    }
}
