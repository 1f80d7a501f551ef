//! Commits, close time, CPU and memory.

use bytesize::ByteSize;

use super::table::Column::{Figure, Text};
use super::table::Section;
use crate::judge::{Group, Scenario, Summary};
use crate::report::format::{count, counted, duration, or_unmeasured};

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
    let time = |seconds: f64| duration(seconds * 1e9);
    vec![
        group.name() + seen.map_or("", |seen| seen.suffix()),
        group.ok.len().to_string(),
        or_unmeasured(commits.as_ref(), |commits| count(commits.requested)),
        or_unmeasured(commits.as_ref(), |commits| count(commits.acknowledged)),
        or_unmeasured(commits.as_ref(), |commits| count(commits.failed)),
        or_unmeasured(
            commits.as_ref().and_then(|commits| commits.max_in_flight),
            count,
        ),
        or_unmeasured(
            commits.as_ref().and_then(|commits| commits.backwards),
            count,
        ),
        or_unmeasured(group.median(|trial| trial.close_seconds), time),
        or_unmeasured(group.median(|trial| trial.cpu_seconds), time),
        or_unmeasured(group.peak_memory_bytes(), |bytes| {
            ByteSize(bytes).to_string()
        }),
    ]
}

pub fn trouble(summary: &Summary) -> Section {
    let sentence =
        |group: &Group| {
            let (commits, _) = group.commits()?;
            let errors = commits
                .errors
                .iter()
                .map(|(name, &times)| format!("{} failed with {name}", count(times)));
            let backwards = commits.backwards.filter(|&times| times > 0);
            let parts =
                Vec::from_iter(errors.chain(backwards.map(|times| {
                    format!("{} moved an offset backwards", counted(times, "commit"))
                })));
            (!parts.is_empty()).then(|| {
                format!(
                    "{} in {}: {}.",
                    group.name(),
                    group.scenario.name,
                    parts.join(", ")
                )
            })
        };
    Section {
        title: "Commit errors, and offsets that went backwards".into(),
        notes: summary.groups().filter_map(sentence).collect(),
        ..Section::default()
    }
}
