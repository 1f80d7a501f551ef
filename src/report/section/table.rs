//! Joins the tables of a sweep's cells into one.

use std::collections::BTreeMap;

use commitbench_core::page::{Column, Section};

use crate::judge::Summary;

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
