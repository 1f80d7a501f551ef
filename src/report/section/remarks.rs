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

pub fn histories(summary: &Summary) -> Section {
    let trials = summary.groups().flat_map(Group::all_trials);
    let folders = BTreeSet::from_iter(trials.filter_map(|trial| trial.history.clone()));
    Section {
        title: "Histories kept".into(),
        intro: "These trials lost records or could have, refuted a claim, moved an offset backwards or were inconclusive. Each folder holds the trial's events and its workers' output.".into(),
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
