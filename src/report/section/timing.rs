//! Throughput and latency.

use crate::judge::latency::{P50, P99, P999};
use crate::judge::{Design, Summary};
use crate::report::format::{self, NOT_MEASURED, count, duration, number, or_unmeasured};
use crate::report::latency::{self, Comparison, SUPPORT_NOTE};
use crate::stats::Difference;
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

pub fn throughput(summary: &Summary) -> Option<Section> {
    let best = summary.fastest()?;
    let best_rate = best.throughput()?.value;
    let verdict = |design: Design, rate: f64| match design.rate_against(best) {
        _ if design.is(best) => "reference".into(),
        Difference::Clear => format!("{}% of its rate", number(100.0 * rate / best_rate)),
        Difference::Unclear => "no clear difference".into(),
        Difference::TooFewSamples => "too few trials".into(),
    };
    let row = |design: Design| {
        let rate = design.throughput();
        vec![
            design.name_with_threads(),
            design.rates().len().to_string(),
            or_unmeasured(rate, |rate| number(rate.value)),
            or_unmeasured(rate, format::interval_or_range),
            or_unmeasured(rate, |rate| verdict(design, rate.value)),
            or_unmeasured(design.commit_rate(), |rate| number(rate.value)),
            or_unmeasured(design.blocked_per_record(), duration),
        ]
    };
    let mut rates = summary.designs().filter_map(Design::throughput);
    let no_interval = rates.any(|rate| rate.interval.is_none());
    let note = "A 95% interval needs 6 trials (--runs 6). With fewer, the range from lowest to highest is shown.";
    Some(Section {
        title: "Throughput (steady)".into(),
        intro: "Distinct records per second, the median of the trials. The reference is the highest, controls aside. Commits/s comes from crash where a steady trial holds no whole commit cycle. Blocked is the time in commit calls, for each record.".into(),
        columns: vec![
            Text("Strategy"),
            Figure("Trials"),
            Figure("Records/s"),
            Figure("95% interval"),
            Text("Beside the best"),
            Figure("Commits/s"),
            Figure("Blocked"),
        ],
        rows: summary.designs().map(row).collect(),
        notes: Vec::from_iter(no_interval.then(|| note.into())),
        ..Section::default()
    })
}

pub fn latencies(summary: &Summary) -> Vec<Section> {
    let mut sections: Vec<_> = latency::comparisons(summary)
        .iter()
        .map(percentiles)
        .collect();
    if let Some(first) = sections.first_mut() {
        first.notes.push(SUPPORT_NOTE.into());
    }
    sections
}

fn percentiles(comparison: &Comparison) -> Section {
    let shown = [P50, P99, P999];
    let mut columns = vec![Text("Strategy"), Figure("Samples")];
    columns.extend(shown.map(|percentile| Figure(percentile.label)));
    columns.push(Figure("Max"));
    let rows = comparison.rows.iter().map(|(group, latency)| {
        let mut row = vec![group.name()];
        if let Some(latency) = latency {
            row[0].push_str(latency.seen.suffix());
            row.push(count(latency.samples()));
            row.extend(shown.map(|p| latency.at(p).map_or("too few".into(), duration)));
            row.push(duration(latency.max()));
        }
        row.resize(columns.len(), NOT_MEASURED.into());
        row
    });
    Section {
        title: comparison.title.clone(),
        intro: comparison.measure.meaning.into(),
        rows: rows.collect(),
        columns,
        notes: Vec::from_iter(comparison.wire_note()),
        command: None,
    }
}
