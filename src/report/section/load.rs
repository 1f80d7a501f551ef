//! The highest load of a sweep at which each strategy meets `--max-p99`.

use crate::judge::limits::Answer;
use crate::judge::sweep::{LOAD, loads_where, slices};
use crate::judge::{Design, Summary};
use crate::report::format::{count, number, or_unmeasured};
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

/// A table for each combination of the other swept names.
pub fn tables<'a>(cells: &'a [Summary<'a>]) -> Vec<Section> {
    let Some(limit) = cells.first().and_then(|first| first.results.limits.max_p99) else {
        return Vec::new();
    };
    let row = |series: Vec<Design>| {
        let loads = |answer| loads_where(&series, answer).into_iter().map(count);
        let listed = |answer| Vec::from_iter(loads(answer)).join("; ");
        vec![
            series[0].name_with_threads(),
            loads(Answer::Held).next_back().unwrap_or("none".into()),
            listed(Answer::Unknown),
            listed(Answer::Failed),
            or_unmeasured(series[0].capacity(), number),
        ]
    };
    let tables = slices(cells, LOAD).into_iter().map(|slice| Section {
        title: match slice.others.as_str() {
            "" => format!("The highest load with a p99 of at most {limit}"),
            others => format!("The highest load with a p99 of at most {limit}, at {others}"),
        },
        intro: "In records/s, among the loads that were tried. A larger --budget may settle those that are undecided.".into(),
        columns: vec![Text("Strategy"), Figure("Meets it at"), Text("Undecided at"), Text("Misses it at"), Figure("Capacity")],
        rows: slice.series().filter(|series| series[0].is_measured()).map(row).collect(),
        ..Section::default()
    });
    tables.collect()
}
