//! Duplicates and losses.

use crate::judge::{Group, Harm, Summary};
use crate::report::format::{self, count, counted, duration, number, or_unmeasured};
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

pub fn per_fault(summary: &Summary) -> Section {
    let sampled = summary
        .measured()
        .filter(|scenario| scenario.info.samples_faults());
    Section {
        title: "Duplicates and losses in each fault".into(),
        intro: "Measured on a backlog. A record whose processing a kill interrupted counts as a duplicate. \"Recovery\" is the time until the group processes records again. \"Partition idle\" is the longest that a partition had no consumer. For a rolling restart, Recovery covers the whole deploy. Both are medians, with the maximum in brackets.".into(),
        columns: vec![
            Text("Strategy"),
            Text("Scenario"),
            Figure("Faults"),
            Figure("Mean duplicates (95% CI)"), Figure("Max duplicates"), Figure("Mean lost (95% CI)"), Figure("Max lost"),
            Figure("Recovery"),
            Figure("Partition idle"),
        ],
        rows: sampled.flat_map(|scenario| &scenario.groups).map(row).collect(),
        ..Section::default()
    }
}

fn row(group: &Group) -> Vec<String> {
    let mut row = vec![
        group.name(),
        group.scenario.name.clone(),
        group.faults().count().to_string(),
    ];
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
