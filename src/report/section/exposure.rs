//! The duplicates of a crash at every instant.

use super::table::Column::{Figure, Text};
use super::table::Section;
use crate::judge::{Design, Summary};
use crate::report::format::{count, number, or_unmeasured, spread};
use crate::report::words::name;
use crate::stats::{Estimate, mean_estimate};

pub const MEANING: &str = "Computed for every instant of the steady and crash trials, from what was \
    handled and what was committed. The kills are the random ones of the crash scenario. Both count \
    the killed worker's own repeated handler runs.";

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
            or_unmeasured(survivors(design), |mean| number(mean.value)),
        ]);
        Some(row)
    };
    Section {
        title: "Duplicates of a crash at every instant".into(),
        intro: MEANING.into(),
        columns: vec![
            Text("Strategy"),
            Figure("Mean"),
            Figure("p99"),
            Figure("Worst"),
            Figure("Kills"),
            Figure("Their mean (95%)"),
            Figure("Their worst"),
            Figure("Survivors' mean"),
        ],
        rows: summary.designs().filter_map(row).collect(),
        detail: true,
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
            number(exposure.mean()),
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
