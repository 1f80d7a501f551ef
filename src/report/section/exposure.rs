//! The duplicates of a crash at every instant.

use super::table::Column::{Figure, Text};
use super::table::Section;
use crate::judge::exposure::Exposure;
use crate::judge::{Design, Summary};
use crate::report::format::{count, number, or_unmeasured, spread};
use crate::report::words::name;
use crate::stats::{Estimate, mean_estimate};

pub fn table(summary: &Summary) -> Section {
    let row = |design: Design| {
        let Exposure { mean, kills, .. } = design.exposure()?;
        Some(vec![
            name(design.strategy),
            number(mean),
            or_unmeasured(kills, |kills| count(kills.samples as u64)),
            or_unmeasured(kills, |kills| {
                format!("{} ({})", number(kills.value), spread(kills))
            }),
            or_unmeasured(survivors(design), |mean| number(mean.value)),
        ])
    };
    Section {
        title: "What the average crash repeats".into(),
        intro: "The mean is computed over every instant of the steady and crash trials, and the random kills are a check on it. \
            Both count the killed worker's own repeated handler runs.".into(),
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

/// What the other workers repeated in each random kill.
fn survivors(design: Design) -> Option<Estimate> {
    let each = design
        .crashes()?
        .faults()
        .filter_map(|kill| kill.survivors_duplicates);
    mean_estimate(&Vec::from_iter(each.map(|duplicates| duplicates as f64)))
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
            spread(kills)
        ))
    };
    Section {
        title: "Where the kills disagree with the computed mean".into(),
        notes: summary.designs().filter_map(warning).collect(),
        ..Section::default()
    }
}
