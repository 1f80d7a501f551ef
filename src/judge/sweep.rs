//! A sweep read along one of its names.

use bytesize::ByteSize;

use super::cell::{Design, Summary, label};
use super::limits::{Answer, Limit};
use commitbench_core::time::HumanDuration;

pub const LOAD: &str = "throughput";

/// Cells that differ only in one swept name. Numbers are in ascending order.
pub struct Slice<'a> {
    name: &'a str,
    /// The values of the other swept names.
    pub others: String,
    pub cells: Vec<(&'a str, &'a Summary<'a>)>,
}

/// What the numbers of a swept name are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Count,
    Nanoseconds,
    Percent,
}

/// `None` for a word.
fn as_number(name: &str, value: &str) -> Option<(f64, Quantity)> {
    let plain = |text: &str| text.replace(['_', ','], "").parse::<f64>().ok();
    let time = || Some(value.parse::<HumanDuration>().ok()?.0.as_nanos() as f64);
    let found = match (name, value.strip_suffix('%')) {
        ("record-size", _) => (value.parse::<ByteSize>().ok()?.0 as f64, Quantity::Count),
        (_, Some(percent)) => (plain(percent)?, Quantity::Percent),
        ("commit-error-rate", None) => (100.0 * plain(value)?, Quantity::Percent),
        _ if let Some(count) = plain(value) => (count, Quantity::Count),
        _ => (time()?, Quantity::Nanoseconds),
    };
    (0.0..1e18).contains(&found.0).then_some(found)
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
                name: &own.name,
                others,
                cells: vec![entry],
            }),
        }
    }
    for slice in slices.iter_mut().filter(|slice| slice.numbers().is_some()) {
        let number = |value| as_number(name, value).map_or(0.0, |(number, _)| number);
        slice
            .cells
            .sort_by(|a, b| number(a.0).total_cmp(&number(b.0)));
    }
    slices
}

impl<'a> Slice<'a> {
    /// `None` if any value is a word. A bare 0 has no unit, so the largest value gives the quantity.
    pub fn numbers(&self) -> Option<(Vec<f64>, Quantity)> {
        let each = self
            .cells
            .iter()
            .map(|(value, _)| as_number(self.name, value));
        let (numbers, quantities): (_, Vec<_>) = each.collect::<Option<_>>()?;
        Some((numbers, *quantities.last()?))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_as_its_flag_reads_it() {
        for (name, value, expected) in [
            ("rtt", "1m", Some((6e10, Quantity::Nanoseconds))),
            ("record-size", "1m", Some((1e6, Quantity::Count))),
            ("throughput", "1_500", Some((1500.0, Quantity::Count))),
            ("commit-error-rate", "0.25", Some((25.0, Quantity::Percent))),
            ("commit-error-rate", "5%", Some((5.0, Quantity::Percent))),
            ("membership", "eager", None),
        ] {
            assert_eq!(as_number(name, value), expected, "{name}={value}");
        }
    }
}
