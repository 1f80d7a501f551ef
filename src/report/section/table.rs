//! A titled table with notes, and how the cells of a sweep are joined into one.

use std::collections::BTreeMap;

use crate::judge::Summary;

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

/// Each cell's sections joined into one set. Rows and notes say which cell they are from, and
/// sections with nothing to say are dropped.
pub fn across(cells: &[Summary], sections: impl Fn(&Summary) -> Vec<Section>) -> Vec<Section> {
    let mut joined: Vec<Section> = Vec::new();
    // Each note, between its section's place in `joined` and its cell's label.
    let mut notes: Vec<(usize, String, String)> = Vec::new();
    for summary in cells {
        let swept = &summary.cell.swept;
        for mut section in sections(summary) {
            let names = swept.iter().map(|s| Column::Named(s.name.clone()));
            section.columns.splice(..0, names);
            for row in &mut section.rows {
                row.splice(..0, swept.iter().map(|s| s.value.clone()));
            }
            let same =
                |other: &Section| other.title == section.title && other.columns == section.columns;
            let place = joined.iter().position(same).unwrap_or(joined.len());
            for note in section.notes.drain(..) {
                notes.push((place, note, summary.label()));
            }
            match joined.get_mut(place) {
                Some(earlier) => earlier.rows.extend(section.rows),
                None => joined.push(section),
            }
        }
    }
    let mut times: BTreeMap<_, usize> = BTreeMap::new();
    for (place, note, _) in &notes {
        *times.entry((place, note)).or_default() += 1;
    }
    for (place, note, label) in &notes {
        let kept = &mut joined[*place].notes;
        let note = match times[&(place, note)] {
            _ if label.is_empty() => note.clone(),
            times if times == cells.len() => format!("In each cell: {note}"),
            _ => format!("At {label}: {note}"),
        };
        if !kept.contains(&note) {
            kept.push(note);
        }
    }
    joined.retain(|section| !section.is_empty());
    joined
}
