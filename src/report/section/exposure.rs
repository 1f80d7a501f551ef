//! The duplicates of a crash at every instant.

use crate::judge::{Design, Summary};
use crate::report::format::{count, interval_or_range, number, or_unmeasured};
use crate::report::words::name;
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

pub fn table(summary: &Summary) -> Section {
    let row = |design: Design| {
        let exposure = design.exposure()?;
        Some(vec![
            name(design.strategy),
            number(exposure.mean),
            or_unmeasured(exposure.kills, |kills| count(kills.samples as u64)),
            or_unmeasured(exposure.kills, |kills| {
                format!("{} ({})", number(kills.value), interval_or_range(kills))
            }),
            or_unmeasured(exposure.survivors, |mean| number(mean.value)),
        ])
    };
    Section {
        title: "Duplicates in the average crash, on a backlog".into(),
        intro: "The mean is computed over every instant of the steady and crash trials, and the random kills are a check on it. \
            Both count the killed worker's own handler calls that are made again, any that the crash interrupted included.".into(),
        columns: vec![
            Text("Strategy"),
            Figure("Mean of every instant"),
            Figure("Kills"),
            Figure("Mean of the kills (95%)"),
            Figure("Survivors' mean"),
        ],
        rows: summary.designs().filter_map(row).collect(),
        ..Section::default()
    }
}

pub fn disagreements(summary: &Summary) -> Section {
    let warning = |design: Design| {
        let exposure = design.exposure()?;
        let kills = exposure.contradicted_by()?;
        Some(format!(
            "{}: the computed mean is {} duplicates per crash, but {} kills gave {} ({}). Go by the kills.",
            name(design.strategy),
            number(exposure.mean),
            kills.samples,
            number(kills.value),
            interval_or_range(kills)
        ))
    };
    let title = "Where the kills disagree with the computed mean";
    Section::of_notes(title, summary.designs().filter_map(warning))
}
