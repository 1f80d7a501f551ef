//! Duplicates and losses.

use crate::judge::{Group, Harm, Scenario, Summary};
use crate::report::format::{self, count, counted, duration, number, or_unmeasured};
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

pub fn per_fault(summary: &Summary) -> Vec<Section> {
    let section = |scenario: &Scenario| {
        let info = scenario.info;
        let fault = info.fault.as_ref().filter(|_| !info.is_aimed)?;
        let mut title = format!("Duplicates and losses per {fault}");
        if info.name != *fault {
            title += &format!(" ({})", info.name);
        }
        Some(Section {
            title,
            intro: format!(
                "{}, on a backlog. Duplicates are handler calls that are made again, any that a kill interrupted included. Times are medians (and the longest).",
                info.summary.trim_end_matches('.')
            ),
            columns: vec![
                Text("Strategy"),
                Figure("Faults"),
                Figure("Mean duplicates (95%)"),
                Figure("Most seen"),
                Figure("Mean lost (95%)"),
                Figure("Most seen"),
                Figure("Recovery"),
                Figure("Partition idle"),
            ],
            rows: scenario.groups.iter().map(row).collect(),
            ..Section::default()
        })
    };
    summary.measured().filter_map(section).collect()
}

fn row(group: &Group) -> Vec<String> {
    let mut row = vec![group.name(), group.faults().count().to_string()];
    for mean in Harm::BOTH.map(|harm| group.per_fault(harm)) {
        row.push(or_unmeasured(mean, |mean| {
            if mean.max == 0.0 {
                "none seen".into()
            } else {
                format!(
                    "{} ({})",
                    number(mean.value),
                    format::interval_or_range(mean)
                )
            }
        }));
        row.push(or_unmeasured(mean, |mean| number(mean.max)));
    }
    for seconds in group.recovery() {
        row.push(or_unmeasured(seconds, |seconds| {
            let [median, longest] = [seconds.value, seconds.max].map(|s| duration(s * 1e9));
            format!("{median} ({longest})")
        }));
    }
    row
}

/// A sentence for each group with duplicates or losses that per-fault figures do not show.
pub fn outside_faults(summary: &Summary) -> Vec<String> {
    let sentences = summary.groups().filter_map(|group| {
        let counts = Harm::BOTH.map(|harm| group.outside_faults(harm));
        let [duplicates, lost] = counts.map(|total| or_unmeasured(total, count));
        counts.iter().flatten().any(|&total| total > 0).then(|| {
            let trials = counted(group.ok.len() as u64, "trial");
            format!("{} in {}: {duplicates} duplicated and {lost} lost outside any fault, over {trials}.", group.name(), group.scenario.name)
        })
    });
    sentences.collect()
}
