//! The recommendation, made once for each environment.

use super::cell::{CRASH, Design, Summary, label};
use super::harm::Harm;
use crate::saved::results::{Cell, Swept};
use crate::stats::{Difference, compare};

const CADENCES: [&str; 3] = ["batch-size", "commit-interval", "auto-commit-interval"];
/// With too few trials for a test, throughput within this share of the highest is a tie.
const UNTESTED_TIE: f64 = 0.1;

pub struct Choice<'a> {
    /// The swept values that a team cannot choose, such as the round trip.
    pub environment: String,
    /// Those that may be recommended.
    pub eligible: Vec<Design<'a>>,
    /// Those that the measurements cannot tell apart. The first is the one recommended.
    pub best: Vec<Design<'a>>,
    /// There were too few trials to test the ranking by throughput.
    pub provisional: bool,
}

pub fn is_property(cell: &Cell, swept: &Swept) -> bool {
    swept.name.contains('.') || cell.client_settings.contains_key(&swept.name)
}

/// The swept values that are a team's to choose, and the rest.
pub fn split(cell: &Cell) -> (Vec<&Swept>, Vec<&Swept>) {
    cell.swept
        .iter()
        .partition(|s| CADENCES.contains(&s.name.as_str()) || is_property(cell, s))
}

pub fn choose<'a>(cells: &'a [Summary<'a>]) -> Vec<Choice<'a>> {
    let mut environments: Vec<(String, Vec<Design>)> = Vec::new();
    for summary in cells {
        let environment = label(split(summary.cell).1);
        let eligible = summary
            .designs()
            .filter(|design| design.objections(cells).is_empty());
        match environments
            .iter_mut()
            .find(|(name, _)| *name == environment)
        {
            Some((_, designs)) => designs.extend(eligible),
            None => environments.push((environment, eligible.collect())),
        }
    }
    environments
        .into_iter()
        .map(|(environment, eligible)| rank(environment, eligible))
        .collect()
}

/// Losses come first, then throughput, then duplicates.
fn rank(environment: String, eligible: Vec<Design>) -> Choice {
    let mut best = eligible.clone();
    prefer(&mut best, |design| design.worst_loss() == Some(0));
    prefer(&mut best, |design| design.strategy.claims.forbids_loss());
    prefer(&mut best, |design| design.under(CRASH).is_some());
    let provisional = keep_fastest(&mut best);
    let scenarios = best.first().map(|design| &design.summary.results.scenarios);
    let mut faulted = Vec::from_iter(
        scenarios
            .into_iter()
            .flatten()
            .filter(|s| s.samples_faults()),
    );
    faulted.sort_by_key(|scenario| scenario.name != CRASH);
    for scenario in &faulted {
        keep_fewest_duplicates(&mut best, &scenario.name);
    }
    let sum = |design: Design| {
        faulted
            .iter()
            .filter_map(|s| duplicates(design, &s.name))
            .sum::<f64>()
    };
    best.sort_by(|&a, &b| sum(a).total_cmp(&sum(b)).then(rate(b).total_cmp(&rate(a))));
    Choice {
        environment,
        eligible,
        best,
        provisional,
    }
}

/// Keeps those that pass, unless none does.
fn prefer<'a>(designs: &mut Vec<Design<'a>>, passes: impl Fn(Design<'a>) -> bool) {
    if designs.iter().any(|&design| passes(design)) {
        designs.retain(|&design| passes(design));
    }
}

fn rate(design: Design) -> f64 {
    design.throughput().map_or(0.0, |rate| rate.value)
}

fn duplicates(design: Design, scenario: &str) -> Option<f64> {
    Some(
        design
            .under(scenario)?
            .judged_per_fault(Harm::Duplicates)?
            .value,
    )
}

/// Returns whether any comparison had too few trials.
fn keep_fastest(designs: &mut Vec<Design>) -> bool {
    let Some(&top) = designs
        .iter()
        .max_by(|&&a, &&b| rate(a).total_cmp(&rate(b)))
    else {
        return false;
    };
    let (rivals, mut untested) = (designs.len() > 1, false);
    designs.retain(|&design| match compare(&design.rates(), &top.rates()) {
        Difference::Clear => false,
        Difference::Unclear => true,
        Difference::TooFewSamples => {
            untested = rivals;
            rate(design) >= (1.0 - UNTESTED_TIE) * rate(top)
        }
    });
    untested
}

fn keep_fewest_duplicates(designs: &mut Vec<Design>, scenario: &str) {
    let each = |design: Design| {
        design
            .under(scenario)
            .map(|g| g.judged_each(Harm::Duplicates))
            .unwrap_or_default()
    };
    let means = designs
        .iter()
        .filter_map(|&design| Some((design, duplicates(design, scenario)?)));
    if let Some((least, _)) = means.min_by(|a, b| a.1.total_cmp(&b.1)) {
        designs.retain(|&design| compare(&each(design), &each(least)) != Difference::Clear);
    }
}
