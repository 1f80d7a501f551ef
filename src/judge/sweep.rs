//! A sweep read along one of its names.

use bytesize::ByteSize;

use super::cell::{Design, Summary, label};
use super::limits::{Answer, Limit};
use commitbench_core::time::HumanDuration;

pub const LOAD: &str = "throughput";

/// Cells that differ only in one swept name. Numbers are in ascending order.
pub struct Slice<'a> {
    /// The values of the other swept names.
    pub others: String,
    pub cells: Vec<(&'a str, &'a Summary<'a>)>,
}

/// A swept value as a number. A time is in nanoseconds. `None` for a word.
pub fn as_number(value: &str) -> Option<f64> {
    let plain = value
        .trim_end_matches('%')
        .replace(['_', ','], "")
        .parse()
        .ok();
    let time = || Some(value.parse::<HumanDuration>().ok()?.0.as_nanos() as f64);
    let bytes = || Some(value.parse::<ByteSize>().ok()?.0 as f64);
    plain
        .filter(|number| (0.0..1e18).contains(number))
        .or_else(time)
        .or_else(bytes)
}

/// Empty unless `name` was swept.
pub fn slices<'a>(cells: &'a [Summary<'a>], name: &str) -> Vec<Slice<'a>> {
    let mut slices: Vec<Slice> = Vec::new();
    for summary in cells {
        let (own, others): (Vec<_>, Vec<_>) =
            summary.cell.swept.iter().partition(|s| s.name == name);
        let (others, Some(own)) = (label(others), own.first()) else {
            continue;
        };
        let entry = (own.value.as_str(), summary);
        match slices.iter_mut().find(|slice| slice.others == others) {
            Some(slice) => slice.cells.push(entry),
            None => slices.push(Slice {
                others,
                cells: vec![entry],
            }),
        }
    }
    for slice in slices.iter_mut().filter(|slice| slice.numbers().is_some()) {
        let number = |value| as_number(value).unwrap_or_default();
        slice
            .cells
            .sort_by(|a, b| number(a.0).total_cmp(&number(b.0)));
    }
    slices
}

impl<'a> Slice<'a> {
    pub fn numbers(&self) -> Option<Vec<f64>> {
        self.cells
            .iter()
            .map(|(value, _)| as_number(value))
            .collect()
    }

    /// For each strategy, its design in each cell.
    pub fn series(&self) -> impl Iterator<Item = Vec<Design<'a>>> {
        self.cells[0].1.designs().map(|first| {
            Vec::from_iter(
                self.cells
                    .iter()
                    .map(|&(_, summary)| Design { summary, ..first }),
            )
        })
    }
}

/// The loads of a series at which `--max-p99` gets this answer, lowest first.
pub fn loads_where(series: &[Design], answer: Answer) -> Vec<u64> {
    let has_answer = |design: &&Design| {
        design.answer_on(|limit| matches!(limit, Limit::P99 | Limit::Capacity)) == answer
    };
    Vec::from_iter(
        series
            .iter()
            .filter(has_answer)
            .map(|design| design.cell().workload.throughput),
    )
}
