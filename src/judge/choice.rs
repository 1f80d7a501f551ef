//! The recommendation, made once for each environment.

use std::collections::HashSet;

use super::cell::{Design, Summary, label};
use super::limits::{Answer, Limit, Miss};
use super::ranking::{Ranking, Reason};
use crate::saved::results::{Cell, Limits, Results, Swept};

const CADENCE_FLAGS: [&str; 3] = ["batch-size", "commit-interval", "auto-commit-interval"];

pub struct Choice<'a> {
    /// The swept values that a team cannot choose, such as the round trip.
    pub environment: String,
    all: Vec<Design<'a>>,
    /// The designs that only a limit can rule out.
    candidates: Vec<Design<'a>>,
    pub ranking: Ranking<'a>,
}

#[derive(Clone, Copy)]
pub enum Standing<'a> {
    Chosen,
    Tied,
    /// At this step of the ranking.
    PassedOver(usize, Reason<'a>),
    MissesALimit,
    /// Ruled out whatever the limits.
    Excluded,
}

pub fn is_client_property(cell: &Cell, swept: &Swept) -> bool {
    swept.name.contains('.') || cell.client_settings.contains_key(&swept.name)
}

/// Whether a team can choose this swept value. The others make up its environment.
fn is_setting(cell: &Cell, swept: &Swept) -> bool {
    CADENCE_FLAGS.contains(&swept.name.as_str()) || is_client_property(cell, swept)
}

impl Design<'_> {
    /// The swept or tuned values that a team can choose, such as `batch-size=10`, without those that the strategy ignores.
    pub fn swept_settings(self) -> String {
        let cell = self.cell();
        let matters = |swept: &&Swept| {
            is_setting(cell, swept) && !self.strategy.ignores.contains(&swept.name)
        };
        label(cell.swept.iter().filter(matters))
    }
}

pub fn choose<'a>(cells: &'a [Summary<'a>]) -> Vec<Choice<'a>> {
    let mut environments: Vec<(String, Vec<Design>)> = Vec::new();
    for summary in cells {
        let cell = summary.cell;
        let name = label(cell.swept.iter().filter(|swept| !is_setting(cell, swept)));
        match environments.iter_mut().find(|(other, _)| *other == name) {
            Some((_, designs)) => designs.extend(summary.designs()),
            None => environments.push((name, summary.designs().collect())),
        }
    }
    let choice = |(environment, mut all): (String, Vec<Design<'a>>)| {
        // A strategy does not compete with its own copy.
        let mut seen = HashSet::new();
        all.retain(|design| seen.insert((design.place, design.swept_settings())));
        Choice::among(all, environment, cells)
    };
    environments.into_iter().map(choice).collect()
}

impl<'a> Choice<'a> {
    fn among(all: Vec<Design<'a>>, environment: String, cells: &'a [Summary<'a>]) -> Self {
        let mut candidates = all.clone();
        candidates.retain(|design| design.exclusions(cells).is_empty());
        Self {
            ranking: Ranking::of(&candidates),
            environment,
            all,
            candidates,
        }
    }

    /// As if no other combination of the sweep could be chosen.
    pub fn in_one_cell(summary: &'a Summary<'a>, cells: &'a [Summary<'a>]) -> Self {
        Self::among(summary.designs().collect(), summary.label(), cells)
    }

    pub fn recommended(&self) -> Option<Design<'a>> {
        self.ranking.best.first().copied()
    }

    /// The designs that the measurements cannot tell from the one recommended.
    pub fn ties(&self) -> &[Design<'a>] {
        self.ranking.best.get(1..).unwrap_or_default()
    }

    /// Held if a design meets the limits, or if no limit was set.
    pub fn answer(&self, limits: &Limits) -> Answer {
        match self.ranking.eligible {
            _ if self.is_too_close() => Answer::Unknown,
            0 if limits.any() => Answer::Failed,
            _ => Answer::Held,
        }
    }

    /// Whether a design may meet the limits, although none is known to and can be recommended.
    pub fn is_too_close(&self) -> bool {
        match self.ranking.eligible {
            0 => self.candidates.iter().any(|design| design.is_too_close()),
            _ => self.recommended().is_none() && self.contender().is_some(),
        }
    }

    /// A design that is too close to a limit to call, and would otherwise beat all that meet the limits.
    pub fn contender(&self) -> Option<Design<'a>> {
        let is_eligible = |design: &Design| design.misses().next().is_none();
        let among = |may_meet: fn(Design<'a>) -> bool| {
            let mut possible = self.candidates.clone();
            possible.retain(|design| is_eligible(design) || may_meet(*design));
            let best = Ranking::narrow(possible).best;
            best.first()
                .copied()
                .filter(|_| !best.iter().any(is_eligible))
        };
        among(probably_meets_limits).or_else(|| among(Design::is_too_close))
    }

    /// The candidate that comes closest to all the limits.
    pub fn nearest(&self) -> Option<Design<'a>> {
        let contender = self.contender().filter(|_| self.ranking.eligible > 0);
        contender.or_else(|| closest_to_limits(&self.candidates))
    }

    /// The candidate that misses this limit by least. `None` if one meets it.
    pub fn narrowest_miss(&self, limit: Limit) -> Option<(Design<'a>, Miss)> {
        let mut misses = Vec::new();
        for &design in &self.candidates {
            // A design that falls behind has no p99 to offer.
            if limit != Limit::P99 || !design.falls_behind() {
                misses.push((design, design.misses().find(|miss| miss.limit == limit)?));
            }
        }
        // One that could not be judged may well meet it.
        let excess = |(_, miss): &(_, Miss)| miss.excess().unwrap_or(1.0);
        let by_excess = |a: &_, b: &_| excess(a).total_cmp(&excess(b));
        misses.into_iter().min_by(by_excess)
    }

    /// One design for each strategy, at the best of its swept cadences. The better ones come first.
    pub fn rows(&self) -> Vec<(Design<'a>, Standing<'a>)> {
        let in_first_cell = |design: &&Design| design.summary.index == self.all[0].summary.index;
        let row = |&first: &Design<'a>| {
            let is_same_strategy = |design: &Design<'a>| design.place == first.place;
            let own = Vec::from_iter(self.candidates.iter().copied().filter(is_same_strategy));
            let design = (self.ranking.best.iter().copied().find(is_same_strategy))
                .or_else(|| Ranking::of(&own).best.first().copied())
                .or_else(|| closest_to_limits(&own))
                .unwrap_or(first);
            (design, self.standing(design))
        };
        let mut rows = Vec::from_iter(self.all.iter().filter(in_first_cell).map(row));
        let closest = self.nearest();
        rows.sort_by_key(|&(design, standing)| match standing {
            Standing::Chosen => (0, 0),
            Standing::Tied => (1, 0),
            Standing::PassedOver(step, _) => (2, self.ranking.passed_over.len() - step),
            Standing::MissesALimit if closest.is_some_and(|closest| closest.is(design)) => (3, 0),
            Standing::MissesALimit => (
                if design.is_too_close() { 3 } else { 4 },
                design.misses().count() + usize::from(design.worst_loss() > Some(0)),
            ),
            Standing::Excluded => (5, 0),
        });
        rows
    }

    fn standing(&self, design: Design) -> Standing<'a> {
        let place_in = |designs: &[Design]| designs.iter().position(|other| other.is(design));
        let mut steps = self.ranking.passed_over.iter().enumerate();
        let dropped = steps.find(|(_, (_, designs))| place_in(designs).is_some());
        match (place_in(&self.ranking.best), dropped) {
            (Some(0), _) => Standing::Chosen,
            (Some(_), _) => Standing::Tied,
            (None, Some((step, &(reason, _)))) => Standing::PassedOver(step, reason),
            _ if place_in(&self.candidates).is_some() => Standing::MissesALimit,
            _ => Standing::Excluded,
        }
    }
}

/// A figure that was not measured is further from its limit than any that was.
fn excess(miss: Miss) -> f64 {
    miss.excess().unwrap_or(f64::MAX)
}

fn probably_meets_limits(design: Design) -> bool {
    let p99s = design.p99().zip(design.summary.results.limits.max_p99);
    design.is_too_close() && p99s.is_none_or(|(p99, limit)| p99.value <= limit.0.as_nanos() as f64)
}

/// Of designs that each miss a limit.
fn closest_to_limits<'a>(designs: &[Design<'a>]) -> Option<Design<'a>> {
    // Of those that probably meet the limits, the one that would then be recommended.
    let likely = designs
        .iter()
        .copied()
        .filter(|&design| probably_meets_limits(design));
    let likely = Ranking::narrow(likely.collect());
    if let Some(&design) = likely.best.first() {
        return Some(design);
    }
    let flaws = |design: &Design| {
        let can_lose = design.worst_loss() > Some(0);
        (!design.is_too_close(), can_lose, design.falls_behind())
    };
    let distance = |design: &Design| design.misses().map(|miss| excess(miss).ln()).sum::<f64>();
    designs.iter().copied().min_by(|a, b| {
        let by_distance = distance(a).total_cmp(&distance(b));
        flaws(a).cmp(&flaws(b)).then(by_distance)
    })
}

/// The worst answer of any environment.
pub fn limits_answer(results: &Results) -> Answer {
    let cells = Summary::of_cells(results);
    let choices = choose(&cells);
    let answers = choices.iter().map(|choice| choice.answer(&results.limits));
    answers.max().unwrap_or(Answer::Held)
}
