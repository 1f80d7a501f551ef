//! What trials said in words, each sentence once.

use std::collections::{BTreeMap, BTreeSet};

use crate::judge::{Group, Summary};
use crate::report::format::counted;
use commitbench_core::page::Section;

pub fn left_out(summary: &Summary) -> Section {
    gather("Trials left out of the figures", summary, |group| {
        group.reasons()
    })
}

pub fn findings(summary: &Summary) -> Section {
    gather("Findings", summary, |group| group.findings())
}

pub fn commit_errors(summary: &Summary) -> Section {
    let sentence = |group: &Group| {
        let (commits, _) = group.commits()?;
        let mut parts = Vec::new();
        for (error, &times) in &commits.errors {
            parts.push(format!("{} failed with {error}", counted(times, "commit")));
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

pub fn histories(summary: &Summary) -> Section {
    let trials = summary.groups().flat_map(Group::all_trials);
    let folders = BTreeSet::from_iter(trials.filter_map(|trial| trial.history.clone()));
    Section {
        title: "Saved event logs".into(),
        intro: "Something went wrong in these trials, such as a lost record. Each folder holds the trial's events and its consumers' logs.".into(),
        notes: folders.into_iter().collect(),
        ..Section::default()
    }
}

/// A note for each distinct remark under each scenario, with the strategies that made it.
fn gather(title: &str, summary: &Summary, remarks: fn(&Group) -> BTreeMap<String, u64>) -> Section {
    let mut notes = Vec::new();
    for scenario in &summary.scenarios {
        let mut sources: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for group in &scenario.groups {
            for (remark, trials) in remarks(group) {
                let source = format!("{}, {}", group.name(), counted(trials, "trial"));
                sources.entry(remark).or_default().push(source);
            }
        }
        notes.extend(sources.iter().map(|(remark, sources)| {
            format!("{}: {remark} ({})", scenario.info.name, sources.join("; "))
        }));
    }
    Section::of_notes(title, notes)
}
