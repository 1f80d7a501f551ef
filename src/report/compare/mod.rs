//! Two runs side by side, in words and tables.

mod panel;
mod setup;
#[cfg(test)]
mod tests;

use anyhow::Result;

use super::format::{counted, percent};
use super::section::Section;

use crate::judge::Summary;
use crate::judge::change::{Measure, Outcome};
use crate::judge::regression::{self, Missing, NewHarm, Pair};
use crate::saved::results::Results;
use commitbench_core::error::refuse;
use commitbench_core::page::terminal::lay_out;
use panel::row_name;
pub(super) use panel::{METHOD, Panel};

pub struct Comparison {
    /// A line on each run.
    pub(super) runs: [String; 2],
    pub(super) panels: Vec<Panel>,
    /// New losses, windows for loss and refuted claims.
    new_harm: Vec<String>,
    /// Why B cannot pass, though nothing shows it to be worse.
    doubts: Vec<String>,
    /// Where the set-ups differ. `table` leaves these out, for the caller to print.
    pub warnings: Vec<String>,
    threshold: f64,
}

/// `a` is the baseline. `threshold` is the share by which a figure may worsen, such as 0.1.
pub fn compare(a: &Results, b: &Results, threshold: f64) -> Result<Comparison> {
    if !(threshold.is_finite() && threshold >= 0.0) {
        refuse!("the threshold must be a share of 0 or more, such as 0.1");
    }
    let (before, after) = (Summary::of_cells(a), Summary::of_cells(b));
    let pairs = regression::pairs(&before, &after);
    let mut warnings = setup::differences(a, b, &pairs);
    let shared: usize = pairs.iter().map(|pair| pair.shared_scenarios()).sum();
    let panels = regression::changes(&pairs, threshold)
        .into_iter()
        .filter(|(_, changes)| !changes.is_empty());
    let panels = Vec::from_iter(panels.map(|(measure, changes)| Panel::new(measure, changes)));
    let new_harm = Vec::from_iter(pairs.iter().copied().filter_map(new_harm));
    let mut doubts = Vec::from_iter(pairs.iter().copied().flat_map(missing));
    for panel in &panels {
        let doubtful = panel.rows.iter().filter(|row| row.change.is_doubtful);
        doubts.extend(doubtful.map(|row| {
            format!(
                "{}: {} looks worse ({}), but these runs cannot tell. Raise --runs.",
                panel.title,
                row.name,
                panel.signed(row.change.amount)
            )
        }));
    }
    if shared == 0 && new_harm.is_empty() && doubts.is_empty() {
        refuse!(
            "the two runs have no figure in common; run the same strategies, scenarios and sweep in both"
        );
    }
    for (run, cells) in [("A", &before), ("B", &after)] {
        let alone = cells
            .iter()
            .flat_map(Summary::groups)
            .filter(|group| !group.ok.is_empty())
            .count()
            .saturating_sub(shared);
        if alone > 0 {
            warnings.push(format!(
                "Not compared: {} of strategy, scenario and cell measured only in {run}.",
                counted(alone as u64, "combination")
            ));
        }
    }
    let runs = [setup::describe("A", a), setup::describe("B", b)];
    Ok(Comparison {
        runs,
        panels,
        new_harm,
        doubts,
        warnings,
        threshold,
    })
}

fn new_harm(pair: Pair) -> Option<String> {
    let (name, before) = (
        row_name(pair.new),
        pair.old.worst_apparent_loss().unwrap_or(0),
    );
    Some(match pair.new_harm()? {
        NewHarm::Loses => format!(
            "{name} {}. In A its worst was {before}.",
            pair.new.loss_in_words()
        ),
        NewHarm::BreaksItsClaim => format!(
            "{name} claims {}, and B refutes that.",
            pair.new.strategy.claims.label()
        ),
    })
}

fn missing(pair: Pair) -> Vec<String> {
    let name = row_name(pair.new);
    let sentences = pair.missing().into_iter().map(|missing| match missing {
        Missing::Trials(scenario) => format!("{name} has no result under {scenario} in B."),
        Missing::Figure(measure) => {
            let (figure, advice) = match measure {
                Measure::Throughput => ("rate", " Raise --budget or --duration."),
                Measure::P99 => ("p99", " Raise --budget or --duration."),
                Measure::Duplicates(_) => ("count of duplicates per fault", ""),
            };
            let scenario = measure.scenario();
            format!(
                "{name} has a {figure} under {scenario} in A, but no trial of B gave one.{advice}"
            )
        }
        Missing::Verdict(doubt) => format!("B could not tell about {name}. {}", doubt.in_words()),
        Missing::WholeCycle => format!(
            "No trial of {name} in B lasted from one commit to the next, so a loss may have been missed."
        ),
    });
    sentences.collect()
}

impl Comparison {
    pub fn regressed(&self) -> bool {
        self.count(Outcome::Regressed) + self.new_harm.len() > 0
    }

    pub fn could_not_tell(&self) -> bool {
        !self.doubts.is_empty()
    }

    pub fn table(&self) -> String {
        lay_out(
            &[&[self.verdict()], self.runs.as_slice()].concat(),
            &self.sections(),
        )
    }

    pub(super) fn verdict(&self) -> String {
        let threshold = percent(self.threshold);
        let mut text = match self.count(Outcome::Regressed) {
            0 if self.regressed() => {
                "B regressed: it loses more records, or breaks a claim.".into()
            }
            0 if self.could_not_tell() => "These runs cannot tell whether B regressed.".into(),
            0 => format!("No regression of more than {threshold} was found."),
            figures => format!(
                "B regressed by more than {threshold} in {}.",
                counted(figures as u64, "figure")
            ),
        };
        if let untested @ 1.. = self.count(Outcome::TooFew) {
            text += &format!(
                " For {} there are too few runs to tell; raise --runs.",
                counted(untested as u64, "figure")
            );
        }
        text
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.panels
            .iter()
            .flat_map(|panel| &panel.rows)
            .filter(|row| row.change.outcome == outcome)
            .count()
    }

    pub(super) fn sections(&self) -> Vec<Section> {
        let remarks = [
            Section::of_notes("New harm", self.new_harm.clone()),
            Section::of_notes("What could not be compared", self.doubts.clone()),
        ];
        remarks
            .into_iter()
            .filter(|section| !section.is_empty())
            .chain(self.panels.iter().map(Panel::section))
            .collect()
    }
}
