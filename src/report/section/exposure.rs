//! The duplicates of the average crash, and of a month.

use crate::judge::{Design, Summary};
use crate::report::context;
use crate::report::format::{interval_or_range, number, or_unmeasured};
use crate::report::words::name;
use crate::stats::Estimate;
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

const ENOUGH_FAULTS: usize = 6;

pub fn month(summary: &Summary) -> Option<Section> {
    let month = context::month(summary.results.month?);
    let row = |design: Design| {
        let per_deploy = design.duplicates_per_deploy().map(|mean| mean.value);
        let figures = [
            per_deploy,
            design.duplicates_in_the_average_crash(),
            design.duplicates_a_month(),
        ];
        Vec::from_iter(
            [name(design.strategy)]
                .into_iter()
                .chain(figures.map(|mean| or_unmeasured(mean, number))),
        )
    };
    Some(Section {
        title: format!("Duplicates in a month of {month}"),
        intro: "These are averages for the whole group, at full speed on a backlog. Consumers that are often idle duplicate fewer records.".into(),
        columns: vec![Text("Strategy"), Figure("Average per deploy"), Figure("Average per crash"), Figure("Per month")],
        rows: summary.designs().map(row).collect(),
        notes: Vec::from_iter(few_faults(summary)),
        ..Section::default()
    })
}

/// What a deploy duplicates varies much, and so does what the other consumers duplicate after a crash.
fn few_faults(summary: &Summary) -> Option<String> {
    let varies = |mean: &Estimate| mean.value > 0.0;
    let deploys = summary.designs().filter_map(Design::duplicates_per_deploy);
    let survivors = summary
        .designs()
        .filter_map(|design| design.exposure()?.survivors);
    let fewest = deploys
        .chain(survivors)
        .filter(varies)
        .map(|mean| mean.samples)
        .min()?;
    (fewest < ENOUGH_FAULTS).then(|| {
        format!(
            "Some of these averages come from only {} deploys or crashes, so they are rough. Raise --runs for more.",
            fewest
        )
    })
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
