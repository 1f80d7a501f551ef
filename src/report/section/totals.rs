//! Totals over the trials: effects, and replayed and skipped records.

use crate::judge::{Group, Harm, Summary};
use crate::report::format::{count, or_unmeasured};
use crate::saved::trial::LostRange;
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::{Column, Section};

pub fn effects(summary: &Summary) -> Section {
    let columns = [
        "Records processed again",
        "Effects written",
        "Effects duplicated",
        "Effects lost",
    ];
    let intro = "Totals over the trials, for strategies that write to a store or a topic. A record can be processed again without its effect (the row or output record) being duplicated.";
    by_group(
        summary,
        "Processing and effects",
        intro,
        &columns.map(Figure),
        |group| {
            let effects = group.effects()?;
            let counts = [
                group.total(Harm::Duplicates),
                Some(effects.written),
                Some(effects.duplicates),
                Some(effects.lost),
            ];
            Some(counts.map(|total| or_unmeasured(total, count)).into())
        },
    )
}

pub fn replayed_skipped_expired(summary: &Summary) -> Section {
    let columns = ["Replayed", "Skipped", "Expired"].map(Figure);
    let intro = "Totals over the trials. A reset or a seek asked for the replays and skips, and the \
        broker deleted the expired records. None of them counts as a duplicate or a loss.";
    by_group(
        summary,
        "Replayed, skipped and expired",
        intro,
        &columns,
        |group| {
            let totals = group.replayed_skipped_expired();
            let any = totals.iter().flatten().any(|&total| total > 0);
            any.then(|| totals.map(|total| or_unmeasured(total, count)).into())
        },
    )
}

/// Such as "partition 0, offsets 7 to 9".
pub fn ranges_in_words(records: &[LostRange]) -> String {
    let range = |range: &LostRange| match (range.partition, range.first_offset, range.last_offset) {
        (partition, first, last) if first == last => {
            format!("partition {partition}, offset {first}")
        }
        (partition, first, last) => format!("partition {partition}, offsets {first} to {last}"),
    };
    Vec::from_iter(records.iter().take(10).map(range)).join("; ")
}

/// A row for each group that has something to show.
fn by_group(
    summary: &Summary,
    title: &str,
    intro: &str,
    columns: &[Column],
    row: fn(&Group) -> Option<Vec<String>>,
) -> Section {
    let named = |group: &Group| {
        Some([vec![group.name(), group.scenario.name.clone()], row(group)?].concat())
    };
    Section {
        title: title.into(),
        intro: intro.into(),
        columns: [&[Text("Strategy"), Text("Scenario")], columns].concat(),
        rows: summary.groups().filter_map(named).collect(),
        ..Section::default()
    }
}
