//! Whether run B is worse than run A, design by design.

use super::cell::{Design, Summary};
use super::change::{Change, Measure};
use super::group::Group;
use super::verdict::{Doubt, Verdict};
use crate::stats::ALPHA;

/// A loss of this many times A's, and this many records more, is no longer noise.
const LOSS_RATIO: u64 = 2;
const LOSS_RECORDS: u64 = 10;
/// With fewer commit cycles, A may have had a chance of loss and not met it.
const ENOUGH_CYCLES: u64 = 10;

/// One design, in run A and in run B.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub old: Design<'a>,
    pub new: Design<'a>,
}

pub enum NewHarm {
    Loses,
    BreaksItsClaim,
}

/// Why B cannot pass, though nothing shows it to be worse.
pub enum Missing<'a> {
    /// A has an `ok` trial of this scenario, and B has none.
    Trials(&'a str),
    /// A has this figure, and B's `ok` trials do not give it. They may have been too slow to.
    Figure(Measure<'a>),
    /// B cannot tell whether a user's program keeps its claim.
    Verdict(Doubt<'a>),
    WholeCycle,
}

/// The designs that both runs hold, in cells with the same swept values.
pub fn pairs<'a>(before: &'a [Summary<'a>], after: &'a [Summary<'a>]) -> Vec<Pair<'a>> {
    let mut pairs = Vec::new();
    for old_cell in before {
        let swept = &old_cell.cell.swept;
        let is_same_cell = |new: &&Summary| {
            swept.len() == new.cell.swept.len() && swept.iter().all(|s| new.cell.swept.contains(s))
        };
        let Some(new_cell) = after.iter().find(is_same_cell) else {
            continue;
        };
        // Two runs of one program each are compared whatever the programs are called.
        let one_program_each = [old_cell, new_cell]
            .iter()
            .all(|cell| cell.designs().filter(|design| design.is_program()).count() == 1);
        for old in old_cell.designs() {
            let is_same = |new: &Design| {
                let (a, b) = (old.strategy, new.strategy);
                a.name == b.name && a.client == b.client
                    || one_program_each && old.is_program() && new.is_program()
            };
            let new = new_cell.designs().find(is_same);
            pairs.extend(new.map(|new| Pair { old, new }));
        }
    }
    pairs
}

/// Each measure, with its change in every pair that has it in both runs. `threshold` is the share
/// by which a figure may worsen.
pub fn changes<'a>(
    pairs: &[Pair<'a>],
    threshold: f64,
) -> Vec<(Measure<'a>, Vec<(Pair<'a>, Change)>)> {
    let measures = pairs.first().map_or(Vec::new(), |pair| pair.measures());
    let samples = Vec::from_iter(measures.into_iter().map(|measure| {
        let is_copy = |design: Design| design.under(measure.scenario()).is_some_and(Group::is_copy);
        let all = pairs
            .iter()
            .filter(|pair| !is_copy(pair.old) || !is_copy(pair.new))
            .map(|&pair| (pair, measure.samples(pair.old), measure.samples(pair.new)));
        let in_both = all.filter(|(_, a, b)| !a.is_empty() && !b.is_empty());
        (measure, Vec::from_iter(in_both))
    }));
    // Bonferroni's correction, so that more figures give no more false alarms.
    let level = ALPHA / samples.iter().map(|(_, all)| all.len()).sum::<usize>() as f64;
    let changes = samples.into_iter().map(|(measure, all)| {
        let changes = all
            .into_iter()
            .filter_map(|(pair, a, b)| Some((pair, measure.change(&a, &b, threshold, level)?)));
        (measure, changes.collect())
    });
    changes.collect()
}

impl<'a> Pair<'a> {
    fn measures(self) -> Vec<Measure<'a>> {
        let scenarios = self.old.summary.results.scenarios.iter();
        let sampled = scenarios.filter(|scenario| scenario.samples_faults());
        let mut measures = vec![Measure::Throughput, Measure::P99];
        measures.extend(sampled.map(|scenario| Measure::Duplicates(&scenario.name)));
        measures
    }

    /// How many scenarios have an `ok` trial in both runs.
    pub fn shared_scenarios(self) -> usize {
        let measured = self.old.groups().filter(|group| !group.ok.is_empty());
        measured
            .filter_map(|group| self.new.under(&group.scenario.name))
            .count()
    }

    pub fn new_harm(self) -> Option<NewHarm> {
        let Self { old, new } = self;
        let before = old.worst_apparent_loss().unwrap_or(0);
        let after = new.worst_loss().unwrap_or(0);
        let was_safe =
            before == 0 && (new.strategy.claims.forbids_loss() || cycles(old) >= ENOUGH_CYCLES);
        let far_more = after.saturating_sub(LOSS_RECORDS) > before.saturating_mul(LOSS_RATIO);
        if new.strategy.control {
            None
        } else if after > 0 && was_safe || far_more {
            Some(NewHarm::Loses)
        } else {
            (new.is_refuted() && !old.is_refuted()).then_some(NewHarm::BreaksItsClaim)
        }
    }

    /// Any that A did not have too. Missing lines always count, as they may hide a new loss.
    fn new_doubt(self) -> Option<Doubt<'a>> {
        match (
            self.old.verdict(),
            self.new.verdict().filter(|_| self.new.is_program())?,
        ) {
            (_, Verdict::Unknown(Doubt::LinesMissing)) => Some(Doubt::LinesMissing),
            (Some(Verdict::Unknown(_)), _) | (_, Verdict::Unknown(Doubt::NoFault)) => None,
            (_, Verdict::Unknown(doubt)) => Some(doubt),
            _ => None,
        }
    }

    /// What A measured, and B tried to and could not.
    pub fn missing(self) -> Vec<Missing<'a>> {
        let Self { old, new } = self;
        let failed = new
            .groups()
            .filter(|group| group.ok.is_empty() && old.under(&group.scenario.name).is_some());
        let lost_figures = self.measures().into_iter().filter(|measure| {
            new.under(measure.scenario()).is_some()
                && measure.samples(new).is_empty()
                && !measure.samples(old).is_empty()
        });
        let has_crashes = new.was_killed() && new.every_crash().is_some();
        let lost_cycles = has_crashes && cycles(old) > 0 && cycles(new) == 0;
        failed
            .map(|group| Missing::Trials(&group.scenario.name))
            .chain(lost_figures.map(Missing::Figure))
            .chain(self.new_doubt().map(Missing::Verdict))
            .chain(lost_cycles.then_some(Missing::WholeCycle))
            .collect()
    }
}

fn cycles(design: Design) -> u64 {
    design.every_crash().map_or(0, |every| every.cycles)
}
