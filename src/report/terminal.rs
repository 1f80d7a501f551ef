//! The answer on one screen.

use commitbench_core::page::terminal::lay_out;

use super::context;
use super::format::counted;
use super::section::{self, answer, warnings};
use crate::judge::{Summary, choice};
use crate::saved::results::Results;

const MOST_WARNINGS: usize = 3;

/// The answer and its table, for a terminal of 100 columns.
pub fn render(results: &Results) -> String {
    let cells = &Summary::of_cells(results);
    let choices = choice::choose(cells);
    let (sections, longer) = section::answers(cells, &choices);
    let mut warnings = warnings::all(results, cells, &choices);
    let more = warnings.drain(MOST_WARNINGS.min(warnings.len())..).count() as u64;
    warnings
        .extend((more > 0).then(|| format!("The report has {}.", counted(more, "more warning"))));
    let mut footer = Vec::from_iter(warnings.iter().map(|warning| format!("Warning: {warning}")));
    footer.extend(
        longer
            .iter()
            .map(|table| format!("The report also has the table \"{}\".", table.title)),
    );
    footer.push(format!("Workload: {}", context::in_a_sentence(cells)));
    footer.push(answer::provenance(results));
    let header = answer::paragraphs(results, cells, &choices, false);
    format!("{}\n{}", lay_out(&header, &sections), lay_out(&footer, &[]))
}
