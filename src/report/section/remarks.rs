//! What trials said in words, each sentence once.

use std::collections::BTreeMap;

use super::Section;
use crate::report::format::counted;
use crate::report::summary::{Group, Summary};

pub fn left_out(summary: &Summary) -> Section {
    gather("Trials left out of the figures", summary, |group| {
        group.reasons()
    })
}

pub fn findings(summary: &Summary) -> Section {
    gather("Findings", summary, |group| group.findings())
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
