//! Commits, close time, CPU and memory.

use bytesize::ByteSize;

use super::Column::{Figure, Text};
use super::Section;
use crate::report::format::{count, duration, or_unmeasured};
use crate::report::summary::{Group, Scenario, Summary};

pub fn per_scenario(summary: &Summary) -> Vec<Section> {
    let section = |(place, scenario): (usize, &Scenario)| {
        let failures: Vec<_> = scenario.groups.iter().filter_map(failures).collect();
        Section {
            title: format!("Commits and costs ({})", scenario.info.name),
            intro: "Commits are totals over the trials. Close and CPU times are medians per trial."
                .into(),
            columns: vec![
                Text("Strategy"),
                Figure("Trials"),
                Figure("Requested"),
                Figure("Acked"),
                Figure("Failed"),
                Figure("Close"),
                Figure("CPU"),
                Figure("Peak memory"),
            ],
            rows: scenario.groups.iter().map(row).collect(),
            detail: place > 0 && failures.is_empty(),
            notes: failures,
        }
    };
    summary.measured().enumerate().map(section).collect()
}

fn row(group: &Group) -> Vec<String> {
    let (commits, seen) = group.commits().unzip();
    let time = |seconds: f64| duration(seconds * 1e9);
    vec![
        group.name() + seen.map_or("", |seen| seen.suffix()),
        group.ok.len().to_string(),
        or_unmeasured(commits.as_ref(), |commits| count(commits.requested)),
        or_unmeasured(commits.as_ref(), |commits| count(commits.acknowledged)),
        or_unmeasured(commits.as_ref(), |commits| count(commits.failed)),
        or_unmeasured(group.median(|trial| trial.close_seconds), time),
        or_unmeasured(group.median(|trial| trial.cpu_seconds), time),
        or_unmeasured(group.peak_memory_bytes(), |bytes| {
            ByteSize(bytes).to_string()
        }),
    ]
}

fn failures(group: &Group) -> Option<String> {
    let (commits, _) = group.commits().filter(|(commits, _)| commits.failed > 0)?;
    let errors = commits
        .errors
        .iter()
        .map(|(name, &times)| format!(", {} with {name}", count(times)));
    Some(format!(
        "{}: {} failed{}.",
        group.name(),
        count(commits.failed),
        errors.collect::<String>()
    ))
}
