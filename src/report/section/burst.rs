//! The peak lag in a burst, and the time to drain it.

use crate::judge::{Design, Summary};
use crate::report::format::{duration, duration_with_bounds, number, or_unmeasured};
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

pub const MEANING: &str = "Lag is the number of records that are produced but not yet processed. \
    The time to drain runs from the end of the burst until 99% of the extra lag is gone. The normal load continues meanwhile.";

/// A design over capacity has no peak, as its lag goes on growing.
pub fn peak_in_words(design: Design) -> String {
    let peak = design.bursts().and_then(|group| group.peak_lag());
    or_unmeasured(peak, |peak| match design.falls_behind() {
        true => format!("over {}", number(peak)),
        false => number(peak),
    })
}

/// Such as "93 s".
pub fn drain_in_words(design: Design) -> String {
    or_unmeasured(
        design.bursts().and_then(|group| group.drain_time()),
        |time| match time.is_lower_bound() {
            true if design.falls_behind() => "never".into(),
            true => duration_with_bounds(time),
            false => duration(time.value),
        },
    )
}

pub fn table(summary: &Summary) -> Option<Section> {
    let groups = &summary.burst()?.groups;
    let row = |design: Design| {
        vec![
            design.name_with_threads(),
            peak_in_words(design),
            drain_in_words(design),
        ]
    };
    let was_cut_short = groups.iter().zip(summary.designs()).any(|(group, design)| {
        group.drain_time().is_some_and(|time| time.is_lower_bound()) && !design.falls_behind()
    });
    let note = "\"over\" means that the trial ended before the lag had drained. To wait longer, raise --budget, \
        and use --broker local, which holds more records.";
    let is_swept = summary.cell.swept.iter().any(|swept| swept.name == "burst");
    Some(Section {
        title: match summary.cell.workload.burst.filter(|_| !is_swept) {
            Some(burst) => format!("A burst of {burst}"),
            None => "Bursts".into(),
        },
        intro: MEANING.into(),
        columns: vec![
            Text("Strategy"),
            Figure("Peak lag"),
            Figure("Time to drain"),
        ],
        rows: summary.designs().map(row).collect(),
        notes: Vec::from_iter(was_cut_short.then(|| note.into())),
        command: None,
    })
}
