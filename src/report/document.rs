//! The written report's content and order, which Markdown and HTML share.

use commitbench_core::page::{Block, Document, Picture, Place};

use super::chart::DRAWN_CELLS;
use super::context;
use super::section::{
    self, Section, across, answer, background, combinations, decision, paste, warnings,
};
use crate::judge::Summary;
use crate::judge::choice::Choice;
use crate::saved::results::Results;

/// These words tell a run's report from any other page.
pub fn started(results: &Results) -> String {
    format!(
        "Started at {} with seed {}",
        results.started_at, results.seed
    )
}

pub fn build<'a>(
    results: &Results,
    cells: &'a [Summary<'a>],
    choices: &[Choice<'a>],
    mut charts: Vec<Picture>,
) -> Document {
    let title = results
        .title
        .as_deref()
        .unwrap_or("Kafka offset-commit strategies compared");
    let mut take = |place| {
        Vec::from_iter(
            charts
                .extract_if(.., |chart| chart.place == place)
                .map(Block::Chart),
        )
    };
    let mut page = Document {
        title: title.into(),
        blocks: Vec::new(),
    };
    let slide = take(Place::Slide).into_iter();
    let (tables, longer_tables) = section::answers(cells, choices);
    page.blocks.push(Block::Lead(
        slide.chain(lead(results, cells, choices, tables)).collect(),
    ));
    let answers = take(Place::Answer);
    if !answers.is_empty() {
        page.heading("Charts");
        page.blocks.extend(answers);
    }
    let snippets = paste::snippets(choices);
    if !snippets.is_empty() {
        page.heading("Settings and code to copy");
        for snippet in snippets {
            let code = Block::Code(snippet.language, snippet.text);
            page.blocks.push(match snippet.title {
                Some(title) => Block::Fold(title, vec![code]),
                None => code,
            });
        }
    }
    let close_ups = take(Place::CloseUp);
    if !close_ups.is_empty() {
        page.heading("What happens in one crash");
        page.blocks.extend(close_ups);
    }

    page.heading("Details");
    page.fold("More charts", |part| add_charts(part, charts, cells.len()));
    page.fold("What a crash can duplicate or lose", |part| {
        part.sections(across(cells, section::crashes::sections));
    });
    page.fold("More figures", |part| {
        part.sections(combinations::every_strategy(cells));
        part.sections(longer_tables);
        part.sections(across(cells, section::figures));
        part.sections([decision::tuning(results)]);
        part.paragraphs(vec![
            "summary.csv has all the other figures, such as commit latency, confidence intervals and CPU time."
                .into(),
        ]);
    });
    page.fold("Notes on the trials", |part| {
        part.sections(across(cells, section::remarks))
    });
    page.fold("Strategies and scenarios", |part| {
        part.sections(background::glossary(results))
    });
    page.fold("Settings, and repeating the run", |part| {
        part.sections([background::settings(results)]);
        part.heading("Repeating the run");
        part.blocks.push(Block::Paragraph(format!(
            "{}, on commitbench {}.",
            started(results),
            results.versions.commitbench
        )));
        part.blocks.push(match results.lacks_private_values {
            true => Block::Paragraph(section::crashes::own_command(results)),
            false => Block::Code("sh".into(), results.command.clone()),
        });
        if !results.lacks_private_values {
            part.blocks.extend([
                Block::Paragraph("Or, from the run's folder:".into()),
                Block::Code(
                    "sh".into(),
                    "commitbench run --config experiment.toml".into(),
                ),
            ]);
        }
    });
    page.fold("Method", |part| {
        part.blocks
            .push(Block::List(background::METHOD.map(String::from).into()))
    });
    // Never folded, so that any browser prints them.
    let clients = context::clients(results).map(|client| format!("Client: {client}"));
    page.list(
        "Set-up",
        context::setup(cells).into_iter().chain(clients).collect(),
    );
    page.list("Caveats", background::CAVEATS.map(String::from).into());
    page
}

fn add_charts(page: &mut Document, mut charts: Vec<Picture>, cells: usize) {
    if cells > DRAWN_CELLS {
        let text = format!(
            "The first {DRAWN_CELLS} of the {cells} combinations have charts of their own. The tables cover all of them."
        );
        page.blocks.push(Block::Paragraph(text));
    }
    charts.sort_by_key(|chart| chart.place == Place::OnRequest);
    page.blocks.extend(charts.into_iter().map(Block::Chart));
}

/// The first screen: the answer, the table that it is read from, and what to be wary of.
fn lead<'a>(
    results: &Results,
    cells: &'a [Summary<'a>],
    choices: &[Choice<'a>],
    tables: Vec<Section>,
) -> Vec<Block> {
    let mut part = Document::default();
    part.paragraphs(answer::paragraphs(results, cells, choices, true));
    part.sections(tables);
    let warnings = warnings::all(results, cells, choices);
    part.blocks
        .extend((!warnings.is_empty()).then_some(Block::List(warnings)));
    part.blocks
        .push(Block::Paragraph(answer::provenance(results)));
    part.blocks
}
