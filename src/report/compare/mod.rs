//! Two runs side by side, and whether the second is worse.

mod measure;
mod setup;
#[cfg(test)]
mod tests;

use anyhow::Result;

use super::format::{counted, number, or_unmeasured, percent};
use super::section::Column::{Figure, Text};
use super::section::Section;
use super::summary::{Design, Harm, Summary};
use super::terminal;
use crate::model::error::refuse;
use crate::saved::results::Results;
use measure::Outcome;
pub(super) use measure::{METHOD, Panel};

pub struct Comparison {
    /// A line on each run.
    pub(super) runs: [String; 2],
    pub(super) panels: Vec<Panel>,
    /// Losses in strategies that claim none, and had none before.
    new_losses: Vec<String>,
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
    let mut warnings = setup::differences(a, b);
    let mut pairs: Vec<(Design, Design)> = Vec::new();
    for old in &before {
        let same = |new: &&Summary| {
            old.cell.swept.len() == new.cell.swept.len()
                && old.cell.swept.iter().all(|s| new.cell.swept.contains(s))
        };
        let Some(new) = after.iter().find(same) else {
            continue;
        };
        for warning in setup::cell_differences(old.cell, new.cell) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        for old in old.designs() {
            let twin = |new: &Design| {
                (&new.strategy.name, &new.strategy.client)
                    == (&old.strategy.name, &old.strategy.client)
            };
            pairs.extend(new.designs().find(twin).map(|new| (old, new)));
        }
    }
    let shared = pairs
        .iter()
        .flat_map(|(old, new)| {
            old.groups()
                .filter(|g| !g.ok.is_empty() && new.under(&g.scenario.name).is_some())
        })
        .count();
    let (panels, new_losses) = (measure::panels(&pairs, threshold), new_losses(&pairs));
    if panels.is_empty() && new_losses.is_empty() {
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
        new_losses,
        warnings,
        threshold,
    })
}

fn new_losses(pairs: &[(Design, Design)]) -> Vec<String> {
    let claimants = pairs
        .iter()
        .filter(|(_, new)| new.claims_no_loss() && !new.strategy.control);
    let losses = claimants.flat_map(|&(old, new)| {
        new.groups().filter_map(move |group| {
            let scenario = &group.scenario.name;
            let earlier = old
                .under(scenario)
                .and_then(|old| old.judged_total(Harm::Lost));
            let lost = group
                .judged_total(Harm::Lost)
                .filter(|&lost| lost > 0 && earlier.unwrap_or(0) == 0)?;
            Some(format!(
                "{} lost {} in {scenario}, and claims {}.",
                measure::row_name(new),
                counted(lost, "record"),
                new.strategy.claims.label()
            ))
        })
    });
    losses.collect()
}

impl Comparison {
    pub fn regressed(&self) -> bool {
        self.count(Outcome::Regressed) + self.new_losses.len() > 0
    }

    pub fn table(&self) -> String {
        terminal::lay_out(
            &[&[self.verdict()], self.runs.as_slice()].concat(),
            &self.sections(),
        )
    }

    pub(super) fn verdict(&self) -> String {
        let threshold = percent(self.threshold);
        let mut text = match self.count(Outcome::Regressed) {
            0 if self.regressed() => "B regressed: records were lost.".into(),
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
            .filter(|row| row.outcome == outcome)
            .count()
    }

    pub(super) fn sections(&self) -> Vec<Section> {
        let losses = Section {
            title: "New losses".into(),
            notes: self.new_losses.clone(),
            ..Section::default()
        };
        let losses = (!losses.notes.is_empty()).then_some(losses);
        losses
            .into_iter()
            .chain(self.panels.iter().map(Panel::section))
            .collect()
    }
}

impl Panel {
    pub(super) fn signed(&self, change: f64) -> String {
        let change = (change * 100.0).round() / 100.0;
        let sign = if change == 0.0 {
            ""
        } else if change < 0.0 {
            "−"
        } else {
            "+"
        };
        format!("{sign}{}{}", number(change.abs()), self.unit)
    }

    fn section(&self) -> Section {
        let rows = self.rows.iter().map(|row| {
            vec![
                row.name.clone(),
                (self.show)(row.before),
                (self.show)(row.after),
                self.signed(row.change),
                or_unmeasured(row.interval, |(low, high)| {
                    format!("{} to {}", self.signed(low), self.signed(high))
                }),
                row.outcome.label().into(),
            ]
        });
        Section {
            title: self.title.clone(),
            columns: vec![
                Text("Strategy"),
                Figure("A"),
                Figure("B"),
                Figure("Change"),
                Figure("95% interval"),
                Text("Verdict"),
            ],
            rows: rows.collect(),
            ..Section::default()
        }
    }
}
