//! What trials said in words, each sentence once.

use std::collections::{BTreeMap, BTreeSet};

use super::table::Section;
use crate::judge::{Group, Summary};
use crate::report::format::counted;
use crate::saved::trial::Status;

const TERMINAL_NOTES: usize = 6;

pub fn left_out(summary: &Summary) -> Section {
    let section = gather("Trials left out of the figures", summary, |group| {
        group.reasons()
    });
    // The terminal's tables already say what is unsupported, which can run to pages.
    let detail = section.notes.len() > TERMINAL_NOTES
        && !summary
            .groups()
            .any(|group| group.left_out_as(Status::Inconclusive) > 0);
    Section { detail, ..section }
}

pub fn findings(summary: &Summary) -> Section {
    gather("Findings", summary, |group| group.findings())
}

pub fn histories(summary: &Summary) -> Section {
    let trials = summary
        .groups()
        .flat_map(|group| group.ok.iter().chain(&group.left_out));
    let folders = BTreeSet::from_iter(trials.filter_map(|trial| trial.history.clone()));
    Section {
        title: "Histories kept".into(),
        intro: "These trials lost records or could have, refuted a claim, or were inconclusive. Each folder holds the trial's events and its workers' output.".into(),
        detail: folders.len() > TERMINAL_NOTES,
        notes: folders.into_iter().collect(),
        ..Section::default()
    }
}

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
    Section {
        title: title.into(),
        notes,
        ..Section::default()
    }
}
