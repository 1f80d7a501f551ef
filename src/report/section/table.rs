//! Joins the tables of a sweep's cells into one.

use std::collections::BTreeMap;

use commitbench_core::page::{Column, Section};

use crate::judge::Summary;

/// Each cell's sections joined into one set. Rows and notes say which cell they are from, unless all
/// cells have the same rows. Sections with nothing to say are dropped.
pub fn across<'a>(
    cells: &'a [Summary<'a>],
    sections: impl Fn(&'a Summary<'a>) -> Vec<Section>,
) -> Vec<Section> {
    let each = Vec::from_iter(cells.iter().map(sections));
    let is_everywhere = |section: &&Section| {
        let is_same = |other: &Section| other.title == section.title && other.rows == section.rows;
        each.iter().all(|own| own.iter().any(is_same))
    };
    let unchanged = Vec::from_iter(
        each.iter()
            .take(1)
            .flatten()
            .filter(is_everywhere)
            .map(|section| section.title.clone()),
    );
    let mut joined: Vec<Section> = Vec::new();
    // Each note, between its section's place in `joined` and its cell's label.
    let mut notes: Vec<(usize, String, String)> = Vec::new();
    for (summary, sections) in cells.iter().zip(each) {
        for mut section in sections {
            let is_unchanged = unchanged.contains(&section.title);
            let swept = if is_unchanged {
                &[]
            } else {
                &summary.cell.swept[..]
            };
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
                Some(_) if is_unchanged => {}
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
            times if times == cells.len() => format!("In every combination: {note}"),
            _ => format!("At {label}: {note}"),
        };
        if !kept.contains(&note) {
            kept.push(note);
        }
    }
    joined.retain(|section| !section.is_empty());
    joined
}
