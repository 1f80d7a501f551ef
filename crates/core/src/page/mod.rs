//! A report's content, and how it is laid out as HTML, as Markdown and for a terminal.

pub mod html;
pub mod markdown;
pub mod terminal;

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
    /// The first screen.
    Lead(Vec<Block>),
    /// Shown on request, under its title.
    Fold(&'static str, Vec<Block>),
}

/// A titled table with notes.
#[derive(Default)]
pub struct Section {
    pub title: String,
    pub intro: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    pub notes: Vec<String>,
    /// To copy into a shell, and so never wrapped.
    pub command: Option<String>,
}

impl Section {
    pub fn of_notes(title: &str, notes: impl IntoIterator<Item = String>) -> Self {
        Self {
            title: title.into(),
            notes: Vec::from_iter(notes),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.notes.is_empty()
    }
}

#[derive(Clone, PartialEq)]
pub enum Column {
    Text(&'static str),
    Figure(&'static str),
    /// Text, under a heading that comes from the results.
    Named(String),
}

impl Column {
    pub fn heading(&self) -> &str {
        match self {
            Self::Text(heading) | Self::Figure(heading) => heading,
            Self::Named(heading) => heading,
        }
    }

    pub fn is_figure(&self) -> bool {
        matches!(self, Self::Figure(_))
    }
}

/// Where the report shows a chart.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Slide,
    /// Right after the answer, whose figures it shows.
    Answer,
    /// Ahead of the detail, as it explains the answer.
    CloseUp,
    Detail,
    /// Folded away in HTML, and only linked in Markdown.
    OnRequest,
}

/// A chart as the written report shows it.
pub struct Picture {
    /// Relative to the report's folder.
    pub path: String,
    pub title: String,
    pub svg: String,
    pub place: Place,
}

impl Document {
    pub fn fold(&mut self, title: &'static str, fill: impl FnOnce(&mut Self)) {
        let mut part = Self::default();
        fill(&mut part);
        self.blocks
            .extend((!part.blocks.is_empty()).then_some(Block::Fold(title, part.blocks)));
    }

    pub fn heading(&mut self, title: &str) {
        self.blocks.push(Block::Heading(title.into()));
    }

    pub fn list(&mut self, title: &str, items: Vec<String>) {
        if !items.is_empty() {
            self.heading(title);
            self.blocks.push(Block::List(items));
        }
    }

    pub fn sections(&mut self, sections: impl IntoIterator<Item = Section>) {
        for mut section in sections.into_iter().filter(|s| !s.is_empty()) {
            let (notes, command) = (std::mem::take(&mut section.notes), section.command.take());
            self.heading(&section.title);
            if !section.intro.is_empty() {
                self.blocks.push(Block::Paragraph(section.intro.clone()));
            }
            if !section.rows.is_empty() {
                self.blocks.push(Block::Table(section));
            }
            if !notes.is_empty() {
                self.blocks.push(Block::List(notes));
            }
            if let Some(command) = command {
                self.blocks.push(Block::Code("sh".into(), command));
            }
        }
    }

    pub fn paragraphs(&mut self, texts: Vec<String>) {
        self.blocks.extend(texts.into_iter().map(Block::Paragraph));
    }
}
