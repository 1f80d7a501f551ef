//! End-to-end latency by percentile.

use crate::judge::Summary;
use crate::judge::latency::{P50, P99, P999};
use crate::report::format::{NOT_MEASURED, count, duration};
use crate::report::latency::end_to_end;
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

pub fn percentiles(summary: &Summary) -> Option<Section> {
    let (comparison, shown) = (end_to_end(summary)?, [P50, P99, P999]);
    let mut columns = vec![Text("Strategy"), Figure("Samples")];
    columns.extend(shown.map(|percentile| Figure(percentile.label)));
    columns.push(Figure("Max"));
    let rows = comparison.rows.iter().map(|(group, latency)| {
        let mut row = vec![group.name()];
        if let Some(latency) = latency {
            row.push(count(latency.samples()));
            row.extend(shown.map(|p| latency.at(p).map_or("too few".into(), duration)));
            row.push(duration(latency.max()));
        }
        row.resize(columns.len(), NOT_MEASURED.into());
        row
    });
    Some(Section {
        title: comparison.measure.title.into(),
        intro: format!(
            "{} A p99 needs 100 samples, and a p99.9 needs 1,000.",
            comparison.measure.meaning
        ),
        rows: rows.collect(),
        columns,
        ..Section::default()
    })
}
