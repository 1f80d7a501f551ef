//! The estimate of duplicates per crash.

use super::table::Column::{Figure, Text};
use super::table::Section;
use crate::report::format::{count, number, or_unmeasured, spread};
use crate::report::summary::{Design, Summary, name};

pub const MEANING: &str = "An estimate, from the records handled but not yet committed at every \
    instant of the steady and crash trials. The kills are the real ones of the crash scenario. \
    Both count repeated handler runs.";

pub fn table(summary: &Summary) -> Section {
    let row = |design: Design| {
        let exposure = design.exposure()?;
        let mut row = vec![name(design.strategy)];
        row.extend([exposure.mean(), exposure.p99(), exposure.worst()].map(number));
        row.extend([
            or_unmeasured(exposure.kills, |kills| count(kills.samples as u64)),
            or_unmeasured(exposure.kills, |kills| {
                format!("{} ({})", number(kills.value), spread(kills))
            }),
            or_unmeasured(exposure.kills, |kills| number(kills.max)),
        ]);
        Some(row)
    };
    Section {
        title: "Estimated duplicates per crash".into(),
        intro: MEANING.into(),
        columns: vec![
            Text("Strategy"),
            Figure("Estimated mean"),
            Figure("p99"),
            Figure("Worst"),
            Figure("Kills"),
            Figure("Their mean (95%)"),
            Figure("Their worst"),
        ],
        rows: summary.designs().filter_map(row).collect(),
        detail: true,
        ..Section::default()
    }
}

pub fn disagreements(summary: &Summary) -> Section {
    let warning = |design: Design| {
        let exposure = design.exposure()?;
        let kills = exposure.contradicted_by()?;
        Some(format!(
            "{}: the estimate is {} duplicates per crash, but {} kills gave {} ({}). Go by the kills.",
            name(design.strategy),
            number(exposure.mean()),
            kills.samples,
            number(kills.value),
            spread(kills)
        ))
    };
    Section {
        title: "Where the kills disagree with the estimate".into(),
        notes: summary.designs().filter_map(warning).collect(),
        ..Section::default()
    }
}
