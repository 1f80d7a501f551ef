//! Commits, close time, CPU and memory.

use bytesize::ByteSize;

use crate::judge::{Group, Scenario, Summary};
use crate::report::format::{count, counted, duration, or_unmeasured};
use crate::saved::trial::Commits;
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

pub fn per_scenario(summary: &Summary) -> Vec<Section> {
    let section = |scenario: &Scenario| Section {
        title: format!("Commits and costs ({})", scenario.info.name),
        intro: "Commits are totals over the trials. Close and CPU times are medians per trial."
            .into(),
        columns: vec![
            Text("Strategy"),
            Figure("Trials"),
            Figure("Requested"),
            Figure("Acked"),
            Figure("Failed"),
            Figure("Most in flight"),
            Figure("Went back"),
            Figure("Close"),
            Figure("CPU"),
            Figure("Peak memory"),
        ],
        rows: scenario
            .groups
            .iter()
            .filter(|group| !group.ok.is_empty())
            .map(row)
            .collect(),
        ..Section::default()
    };
    summary.measured().map(section).collect()
}

fn row(group: &Group) -> Vec<String> {
    let (commits, seen) = group.commits().unzip();
    let total = |figure: fn(&Commits) -> Option<u64>| {
        or_unmeasured(commits.as_ref().and_then(figure), count)
    };
    let time = |seconds: f64| duration(seconds * 1e9);
    vec![
        group.name() + seen.map_or("", |seen| seen.suffix()),
        group.ok.len().to_string(),
        total(|commits| Some(commits.requested)),
        total(|commits| Some(commits.acknowledged)),
        total(|commits| Some(commits.failed)),
        total(|commits| commits.max_in_flight),
        total(|commits| commits.backwards),
        or_unmeasured(group.median(|trial| trial.close_seconds), time),
        or_unmeasured(group.median(|trial| trial.cpu_seconds), time),
        or_unmeasured(group.peak_memory_bytes(), |bytes| {
            ByteSize(bytes).to_string()
        }),
    ]
}

pub fn commit_errors(summary: &Summary) -> Section {
    let sentence = |group: &Group| {
        let (commits, _) = group.commits()?;
        let mut parts = Vec::new();
        for (error, &times) in &commits.errors {
            parts.push(format!("{} failed with {error}", count(times)));
        }
        if let Some(times @ 1..) = commits.backwards {
            parts.push(counted(times, "commit") + " moved an offset backwards");
        }
        let (name, scenario) = (group.name(), &group.scenario.name);
        (!parts.is_empty()).then(|| format!("{name} in {scenario}: {}.", parts.join(", ")))
    };
    let title = "Commit errors, and offsets that went backwards";
    Section::of_notes(title, summary.groups().filter_map(sentence))
}
