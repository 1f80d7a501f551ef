//! Two runs side by side, and whether the second is worse.

mod measure;
mod setup;
#[cfg(test)]
mod tests;

use anyhow::Result;

use super::format::{counted, number, or_unmeasured, percent};
use super::section::Column::{Figure, Text};
use super::section::{Section, verdict};
use super::terminal;
use crate::judge::regression::{self, NewHarm};
use crate::judge::{Design, Summary};
use crate::model::error::refuse;
use crate::model::kinds::{BrokerKind, Cadence};
use crate::saved::results::Results;
use measure::Outcome;
pub(super) use measure::{METHOD, Panel};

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
    let mut warnings = setup::differences(a, b);
    let is_own_broker =
        a.broker.kind != BrokerKind::External || b.broker.kind != BrokerKind::External;
    // Two runs of one program each are compared whatever the programs are called.
    let has_one_program = |results: &Results| {
        results
            .strategies
            .iter()
            .filter(|s| s.cadence == Cadence::Unknown)
            .count()
            == 1
    };
    let is_duel = has_one_program(a) && has_one_program(b);
    let mut pairs: Vec<(Design, Design)> = Vec::new();
    for old in &before {
        let same = |new: &&Summary| {
            old.cell.swept.len() == new.cell.swept.len()
                && old.cell.swept.iter().all(|s| new.cell.swept.contains(s))
        };
        let Some(new) = after.iter().find(same) else {
            continue;
        };
        for old in old.designs() {
            let twin = |new: &Design| {
                (&new.strategy.name, &new.strategy.client)
                    == (&old.strategy.name, &old.strategy.client)
                    || is_duel
                        && [old, *new]
                            .iter()
                            .all(|design| design.strategy.cadence == Cadence::Unknown)
            };
            pairs.extend(new.designs().find(twin).map(|new| (old, new)));
        }
    }
    for warning in pairs
        .iter()
        .flat_map(|(old, new)| setup::cell_differences(old.cell(), new.cell(), is_own_broker))
    {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    let shared = pairs
        .iter()
        .flat_map(|(old, new)| {
            old.groups()
                .filter(|g| !g.ok.is_empty() && new.under(&g.scenario.name).is_some())
        })
        .count();
    let panels = measure::panels(&pairs, threshold);
    let new_harm = Vec::from_iter(pairs.iter().filter_map(|&(old, new)| new_harm(old, new)));
    let mut doubts = Vec::from_iter(pairs.iter().flat_map(|&(old, new)| unanswered(old, new)));
    for panel in &panels {
        let doubtful = panel.rows.iter().filter(|row| row.is_doubtful);
        doubts.extend(doubtful.map(|row| {
            format!(
                "{}: {} looks worse ({}), but these runs cannot tell. Raise --runs.",
                panel.title,
                row.name,
                panel.signed(row.change)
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

fn new_harm(old: Design, new: Design) -> Option<String> {
    let (name, before) = (measure::row_name(new), old.worst_loss().unwrap_or(0));
    Some(match regression::new_harm(old, new)? {
        NewHarm::Loses => format!(
            "{name} {}. In A its worst was {before}.",
            new.loss_in_words()
        ),
        NewHarm::BreaksItsClaim => format!(
            "{name} claims {}, and B refutes that.",
            new.strategy.claims.label()
        ),
    })
}

/// What A measured, and B tried and could not.
fn unanswered(old: Design, new: Design) -> Vec<String> {
    let name = measure::row_name(new);
    let missing = new
        .groups()
        .filter(|group| group.ok.is_empty() && old.under(&group.scenario.name).is_some());
    let mut doubts = Vec::from_iter(
        missing.map(|group| format!("{name} has no result under {} in B.", group.scenario.name)),
    );
    doubts.extend(new.gate_doubt().map(|doubt| {
        format!(
            "B could not tell about {name}. {}",
            verdict::doubt_in_words(doubt)
        )
    }));
    let has_cycles = |design: Design| design.every_crash().is_some_and(|every| every.cycles > 0);
    let has_crashes = new.kills().next().is_some() && new.every_crash().is_some();
    doubts.extend(
        (has_cycles(old) && has_crashes && !has_cycles(new)).then(|| {
            format!(
                "{name} held no whole commit cycle in B, so a window for loss may have been missed."
            )
        }),
    );
    doubts
}

impl Comparison {
    pub fn regressed(&self) -> bool {
        self.count(Outcome::Regressed) + self.new_harm.len() > 0
    }

    pub fn could_not_tell(&self) -> bool {
        !self.doubts.is_empty()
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
            .filter(|row| row.outcome == outcome)
            .count()
    }

    pub(super) fn sections(&self) -> Vec<Section> {
        let remarks = [
            ("New harm", &self.new_harm),
            ("What could not be told", &self.doubts),
        ];
        remarks
            .into_iter()
            .filter(|(_, notes)| !notes.is_empty())
            .map(|(title, notes)| Section {
                title: title.into(),
                notes: notes.clone(),
                ..Section::default()
            })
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
