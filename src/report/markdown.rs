//! `report.md`: the sections with the charts, the method and the way to repeat the run.

use super::chart::Picture;
use super::context;
use super::format::plain;
use super::section::{self, Column, Section};
use super::summary::Summary;

const METHOD: [&str; 6] = [
    "Throughput is the median of the trials. Its 95% interval lies between two order statistics, assumes no distribution, and needs 6 trials.",
    "Two strategies differ only if a two-sided Mann-Whitney test says so at 5% and their medians are more than 1% apart. Each is tested against the highest median, with no correction for the number of tests. Otherwise there is no clear difference, which does not show that they are equal.",
    "Duplicates and losses per fault are means with a 95% Student's t interval, cut off at 0. It treats faults as independent, and is rough when they are few or when most cost nothing.",
    "\"None seen\" holds for the faults that were tried. It is not a guarantee.",
    "A commit that was neither acknowledged (acked) nor failed was in flight when its worker died.",
    "Unsupported and inconclusive trials count towards no figure. \"n/a\" means not measured.",
];

pub fn render(cells: &[Summary], charts: &[Picture]) -> String {
    let Some(summary) = cells.first() else {
        return String::new();
    };
    let results = summary.results;
    let mut blocks = vec![
        "# Kafka offset-commit strategies compared".into(),
        list(&context::setup(cells)),
    ];
    let warnings = [context::caveats(results), results.warnings.clone()].concat();
    if !warnings.is_empty() {
        blocks.extend(["## Warnings".into(), list(&warnings)]);
    }
    blocks.extend((!charts.is_empty()).then(|| "## Charts".into()));
    blocks.extend(
        charts
            .iter()
            .map(|chart| format!("![{}]({})", escape(&chart.title), chart.path)),
    );
    let parts = [
        section::guarantees::in_words,
        section::figures,
        section::remarks,
    ];
    let sections = Vec::from_iter(parts.iter().flat_map(|part| section::across(cells, part)));
    for section in sections.iter().chain([&strategies(summary)]) {
        let title = format!("## {}", escape(&section.title));
        blocks.extend([
            title,
            escape(&section.intro),
            table(section),
            list(&section.notes),
        ]);
    }
    blocks.extend([
        "## Method".into(),
        list(&METHOD),
        "## Repeating the run".into(),
    ]);
    blocks.push(escape(&format!(
        "Started at {} with seed {}, on commitbench {} and librdkafka {}.",
        results.started_at, results.seed, results.versions.commitbench, results.versions.librdkafka
    )));
    blocks.push(code(&results.command));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn strategies(summary: &Summary) -> Section {
    let rows = summary.results.strategies.iter().map(|strategy| {
        let control = if strategy.control {
            "A control, wrong on purpose. "
        } else {
            ""
        };
        vec![
            super::summary::name(strategy),
            strategy.claims.label().into(),
            format!("{control}{}", strategy.summary),
        ]
    });
    Section {
        title: "Strategies".into(),
        columns: ["Strategy", "Claims", "What it does"]
            .map(Column::Text)
            .into(),
        rows: rows.collect(),
        ..Section::default()
    }
}

fn table(section: &Section) -> String {
    if section.rows.is_empty() {
        return String::new();
    }
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = |column: &Column| match column {
        Column::Text(_) | Column::Named(_) => "---".into(),
        Column::Figure(_) => "--:".into(),
    };
    let mut lines = vec![
        line(
            section
                .columns
                .iter()
                .map(|column| escape(column.heading()))
                .collect(),
        ),
        line(section.columns.iter().map(rule).collect()),
    ];
    lines.extend(
        section
            .rows
            .iter()
            .map(|row| line(row.iter().map(|cell| escape(cell)).collect())),
    );
    lines.join("\n")
}

fn list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<_> = items
        .iter()
        .map(|item| format!("- {}", escape(item.as_ref())))
        .collect();
    items.join("\n")
}

fn code(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}sh\n{text}\n{fence}")
}

fn escape(text: &str) -> String {
    let text = plain(text);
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
        assert_eq!(code("a ``` b"), "````sh\na ``` b\n````");
    }
}
