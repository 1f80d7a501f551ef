//! The written report's content and order, which Markdown and HTML share.

use super::chart::{DRAWN_CELLS, Picture};
use super::context;
use super::section::{self, Section, across, answer, background, guarantees, recommendation};
use super::summary::{Summary, choice};
use crate::saved::results::Results;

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
    Code(&'static str, String),
    Chart(Picture),
}

impl Document {
    pub fn new(results: &Results, cells: &[Summary], charts: Vec<Picture>) -> Self {
        let title = results
            .title
            .as_deref()
            .unwrap_or("Kafka offset-commit strategies compared");
        let mut page = Self {
            title: title.into(),
            blocks: Vec::new(),
        };
        let choices = choice::choose(cells);
        page.heading("The answer");
        page.blocks.extend(
            answer::paragraphs(results, cells, &choices)
                .into_iter()
                .map(Block::Paragraph),
        );
        page.blocks.extend(
            recommendation::settings(&choices)
                .into_iter()
                .map(|text| Block::Code("properties", text)),
        );
        page.list(
            "Warnings",
            [context::caveats(results), results.warnings.clone()].concat(),
        );
        page.sections(recommendation::by_environment(&choices));
        page.sections(across(cells, section::crashes::sections));
        page.sections(across(cells, guarantees::in_words));
        page.sections(across(cells, |summary| {
            recommendation::against_limits(summary, cells)
        }));
        page.charts(charts, cells.len());
        page.sections(across(cells, section::figures));
        page.sections(across(cells, section::remarks));
        page.sections(background::glossary(results));
        page.list("Method", background::METHOD.map(String::from).into());
        page.list("Caveats", background::CAVEATS.map(String::from).into());
        page.list("Set-up", context::setup(cells));
        page.sections([background::settings(results)]);
        page.heading("Repeating the run");
        page.blocks.extend([
            Block::Paragraph(format!(
                "Started at {} with seed {}, on commitbench {} and librdkafka {}.",
                results.started_at,
                results.seed,
                results.versions.commitbench,
                results.versions.librdkafka
            )),
            Block::Code("sh", results.command.clone()),
            Block::Paragraph("Or, from the run's folder:".into()),
            Block::Code("sh", "commitbench run --config experiment.toml".into()),
        ]);
        page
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
                .extend(command.map(|command| Block::Code("sh", command)));
        }
    }

    fn charts(&mut self, mut charts: Vec<Picture>, cells: usize) {
        if charts.is_empty() {
            return;
        }
        self.heading("Charts");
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
