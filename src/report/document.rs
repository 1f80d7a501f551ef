//! The written report's content and order, which Markdown and HTML share.

use super::chart::{Charts, DRAWN_CELLS, Picture};
use super::context;
use super::section::{
    self, Section, across, answer, background, decision, guarantees, paste, recommendation, verdict,
};
use crate::judge::Summary;
use crate::judge::choice::Choice;
use crate::saved::results::Results;

#[derive(Default)]
pub struct Document {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Heading(String),
    Paragraph(String),
    List(Vec<String>),
    Table(Section),
    /// The language, and the text.
    Code(String, String),
    Chart(Picture),
    /// A chart, and the text that stands beside it on a wide screen.
    Lead(Vec<Block>, Option<Picture>),
    /// Shown on request, under its title.
    Fold(&'static str, Vec<Block>),
}

impl Document {
    pub fn new(results: &Results, cells: &[Summary], choices: &[Choice], charts: Charts) -> Self {
        let title = results
            .title
            .as_deref()
            .unwrap_or("Kafka offset-commit strategies compared");
        let mut page = Self {
            title: title.into(),
            blocks: vec![Block::Lead(lead(results, cells, choices), charts.lead)],
        };
        let snippets = paste::snippets(choices);
        if !snippets.is_empty() {
            page.heading("What to paste");
            for snippet in snippets {
                let (is_loop, code) =
                    (snippet.is_loop, Block::Code(snippet.language, snippet.text));
                page.blocks.push(if is_loop {
                    Block::Fold("The loop that was measured", vec![code])
                } else {
                    code
                });
            }
        }
        let (timeline, others): (Vec<_>, Vec<_>) =
            charts.all.into_iter().partition(|chart| chart.explains);
        if !timeline.is_empty() {
            page.heading("Why a crash repeats records");
            page.blocks.extend(timeline.into_iter().map(Block::Chart));
        }

        page.heading("The detail");
        page.fold("Limits and tuning", |part| {
            part.sections(across(cells, |summary| {
                recommendation::against_limits(summary, cells)
            }));
            part.sections([decision::tuning(results)]);
        });
        page.fold("Crashes, losses and their evidence", |part| {
            part.sections(across(cells, section::crashes::sections));
            part.sections(across(cells, guarantees::in_brief));
        });
        page.fold("Charts", |part| part.charts(others, cells.len()));
        page.fold("Throughput, latency and the other figures", |part| {
            part.sections(across(cells, section::figures))
        });
        page.fold("Findings, and trials left out", |part| {
            part.sections(across(cells, section::remarks))
        });
        page.fold("Words and method", |part| {
            part.sections(background::glossary(results));
            part.list("Method", background::METHOD.map(String::from).into());
            part.list("Caveats", background::CAVEATS.map(String::from).into());
        });
        page.fold("Set-up, and repeating the run", |part| {
            part.list("Set-up", context::setup(cells));
            part.sections([background::settings(results)]);
            part.heading("Repeating the run");
            part.blocks.extend([
                Block::Paragraph(format!(
                    "Started at {} with seed {}, on commitbench {} and librdkafka {}.",
                    results.started_at,
                    results.seed,
                    results.versions.commitbench,
                    results.versions.librdkafka
                )),
                Block::Code("sh".into(), results.command.clone()),
                Block::Paragraph("Or, from the run's folder:".into()),
                Block::Code(
                    "sh".into(),
                    "commitbench run --config experiment.toml".into(),
                ),
            ]);
        });
        page
    }

    fn fold(&mut self, title: &'static str, fill: impl FnOnce(&mut Self)) {
        let mut part = Self::default();
        fill(&mut part);
        self.blocks
            .extend((!part.blocks.is_empty()).then_some(Block::Fold(title, part.blocks)));
    }

    fn heading(&mut self, title: &str) {
        self.blocks.push(Block::Heading(title.into()));
    }

    pub fn list(&mut self, title: &str, items: Vec<String>) {
        if !items.is_empty() {
            self.heading(title);
            self.blocks.push(Block::List(items));
        }
    }

    pub fn sections(&mut self, sections: impl IntoIterator<Item = Section>) {
        for mut section in sections
            .into_iter()
            .filter(|s| !s.rows.is_empty() || !s.notes.is_empty())
        {
            let (intro, notes) = (
                std::mem::take(&mut section.intro),
                std::mem::take(&mut section.notes),
            );
            let command = section.command.take();
            self.heading(&section.title);
            self.blocks
                .extend((!intro.is_empty()).then_some(Block::Paragraph(intro)));
            self.blocks
                .extend((!section.rows.is_empty()).then_some(Block::Table(section)));
            self.blocks
                .extend((!notes.is_empty()).then_some(Block::List(notes)));
            self.blocks
                .extend(command.map(|command| Block::Code("sh".into(), command)));
        }
    }

    fn charts(&mut self, mut charts: Vec<Picture>, cells: usize) {
        if cells > DRAWN_CELLS {
            let text = format!(
                "The first {DRAWN_CELLS} of the {cells} cells have charts of their own. The tables cover all of them."
            );
            self.blocks.push(Block::Paragraph(text));
        }
        charts.sort_by_key(|chart| chart.folded);
        self.blocks.extend(charts.into_iter().map(Block::Chart));
    }
}

/// The first screen: the answer, the table that it is read from, and what to be wary of.
fn lead(results: &Results, cells: &[Summary], choices: &[Choice]) -> Vec<Block> {
    let mut designs = cells.iter().flat_map(Summary::designs);
    if let Some(design) = designs.next().filter(|_| results.gate.is_some()) {
        let mut part = Document::default();
        part.blocks.extend(
            verdict::paragraphs(design)
                .into_iter()
                .map(Block::Paragraph),
        );
        part.sections(verdict::sections(design));
        return part.blocks;
    }
    let mut blocks = Vec::from_iter(
        answer::paragraphs(results, cells, choices)
            .into_iter()
            .map(Block::Paragraph),
    );
    // The last paragraph says where the figures come from, and closes the screen.
    let source = blocks.pop();
    blocks.extend(recommendation::by_environment(choices).map(Block::Table));
    for choice in choices.iter().take(1) {
        let table = decision::table(choice);
        blocks.extend((choices.len() > 1).then(|| Block::Paragraph(format!("{}:", table.title))));
        blocks.push(Block::Table(table));
    }
    let warnings = decision::warnings(results, cells, choices);
    blocks.extend((!warnings.is_empty()).then_some(Block::List(warnings)));
    blocks.extend(source);
    blocks
}
