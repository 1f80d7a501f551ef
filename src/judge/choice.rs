//! The recommendation, made once for each environment.

use super::cell::{Design, Summary, label};
use super::gate::Answer;
use super::group::{CRASH, STEADY};
use super::harm::Harm;
use crate::saved::results::{Cell, Limits, Results, Swept};
use crate::stats::{Difference, compare};

const CADENCES: [&str; 3] = ["batch-size", "commit-interval", "auto-commit-interval"];
/// With too few trials for a test, throughput within this share of the highest is a tie.
const UNTESTED_TIE: f64 = 0.1;
/// A machine drifts by this much. Smaller gaps are left to the time blocked, where that is known.
const DRIFT: f64 = 0.05;
/// Of a worker's time.
const BLOCKED_TIE: f64 = 0.01;
/// A p99 must be longer than the shortest by both of these to count against a design.
const LATENCY_RATIO: f64 = 1.5;
const LATENCY_NANOS: f64 = 25e6;
/// The same for the mean repeats of a crash.
const REPEATS_RATIO: f64 = 1.5;
const REPEATS_RECORDS: f64 = 2.0;

pub struct Choice<'a> {
    /// The swept values that a team cannot choose, such as the round trip.
    pub environment: String,
    pub all: Vec<Design<'a>>,
    /// Those that only a limit can rule out.
    pub candidates: Vec<Design<'a>>,
    /// How many of them may be recommended.
    pub eligible: usize,
    /// Those that the measurements cannot tell apart. The first is the one recommended.
    pub best: Vec<Design<'a>>,
    /// The other eligible ones, with what they do worse.
    pub passed_over: Vec<(Reason<'a>, Vec<Design<'a>>)>,
    /// There were too few trials to test the ranking by throughput.
    pub provisional: bool,
}

#[derive(Clone, Copy)]
pub enum Reason<'a> {
    CanLose,
    PromisesLess,
    FallsBehind,
    NotKilled,
    Slower,
    Later,
    Blocks,
    /// Under this scenario.
    Repeats(&'a str),
}

#[derive(Clone, Copy)]
pub enum Standing<'a> {
    Chosen,
    Tied,
    /// At this step of the ranking.
    PassedOver(usize, Reason<'a>),
    MissesALimit,
    /// Ruled out whatever the limits.
    Barred,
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
        match environments
            .iter_mut()
            .find(|(name, _)| *name == environment)
        {
            Some((_, designs)) => designs.extend(summary.designs()),
            None => environments.push((environment, summary.designs().collect())),
        }
    }
    let choice = |(environment, all): (String, Vec<Design<'a>>)| {
        let candidates = Vec::from_iter(
            all.iter()
                .copied()
                .filter(|design| design.bars(cells).is_empty()),
        );
        Choice {
            environment,
            all,
            ..Choice::among(candidates)
        }
    };
    environments.into_iter().map(choice).collect()
}

impl<'a> Choice<'a> {
    /// Losses come first, then throughput, then latency, then duplicates.
    fn among(candidates: Vec<Design<'a>>) -> Self {
        let best = Vec::from_iter(
            candidates
                .iter()
                .copied()
                .filter(|design| design.misses().next().is_none()),
        );
        let mut choice = Self {
            environment: String::new(),
            all: Vec::new(),
            candidates,
            eligible: best.len(),
            best,
            passed_over: Vec::new(),
            provisional: false,
        };
        // A design whose crashes were to be measured, and were not, cannot be set beside the rest.
        choice.prefer(Reason::NotKilled, |design| design.kills().next().is_some());
        choice.prefer(Reason::CanLose, |design| design.worst_loss() == Some(0));
        choice.prefer(Reason::PromisesLess, |design| {
            design.strategy.claims.forbids_loss()
        });
        choice.prefer(Reason::FallsBehind, |design| !design.falls_behind());
        choice.keep_fastest();
        choice.keep_promptest();
        choice.keep_least_blocked();
        choice.keep_least_exposed();

        let scenarios = choice
            .best
            .first()
            .map(|design| &design.summary.results.scenarios);
        let mut faulted = Vec::from_iter(
            scenarios
                .into_iter()
                .flatten()
                .filter(|s| s.samples_faults()),
        );
        faulted.sort_by_key(|scenario| scenario.name != CRASH);
        for scenario in &faulted {
            choice.keep_fewest_duplicates(&scenario.name);
        }
        // Their figures differ only by noise. A last, blocking commit can only help a deploy.
        choice
            .best
            .sort_by_key(|design| !design.strategy.commits_on_close);
        choice
    }

    pub fn standing(&self, design: Design) -> Standing<'a> {
        let is_among = |designs: &[Design]| designs.iter().position(|other| other.is(design));
        let step = self
            .passed_over
            .iter()
            .position(|(_, designs)| is_among(designs).is_some());
        match (is_among(&self.best), step) {
            (Some(0), _) => Standing::Chosen,
            (Some(_), _) => Standing::Tied,
            (None, Some(step)) => Standing::PassedOver(step, self.passed_over[step].0),
            _ if is_among(&self.candidates).is_some() => Standing::MissesALimit,
            _ => Standing::Barred,
        }
    }

    /// Whether a design may meet the limits, although none is known to.
    pub fn is_too_close(&self) -> bool {
        self.best.is_empty() && self.candidates.iter().any(|design| design.is_too_close())
    }

    /// The candidate that comes closest to the limits.
    pub fn nearest(&self) -> Option<Design<'a>> {
        let distance = |design: &Design| {
            design
                .misses()
                .map(|miss| miss.excess().unwrap_or(f64::MAX).ln())
                .sum::<f64>()
        };
        let flaws = |design: &Design| {
            (
                !design.is_too_close(),
                design.worst_loss() > Some(0),
                design.falls_behind(),
            )
        };
        let order = |a: &Design, b: &Design| {
            flaws(a)
                .cmp(&flaws(b))
                .then(distance(a).total_cmp(&distance(b)))
        };
        self.candidates.iter().copied().min_by(order)
    }

    /// One design for each strategy, at the best of its swept cadences. The better ones come first.
    pub fn rows(&self) -> Vec<Design<'a>> {
        let first_cell = self
            .all
            .iter()
            .filter(|design| design.summary.index == self.all[0].summary.index);
        let row = |&first: &Design<'a>| {
            let is_own = |design: &&Design<'a>| design.place == first.place;
            let own = Self::among(self.candidates.iter().filter(is_own).copied().collect());
            let best = self.best.iter().chain(&own.best).find(is_own).copied();
            best.or_else(|| own.nearest()).unwrap_or(first)
        };
        let mut rows = Vec::from_iter(first_cell.map(row));
        rows.sort_by_key(|&design| match self.standing(design) {
            Standing::Chosen => (0, 0),
            Standing::Tied => (1, 0),
            Standing::PassedOver(step, _) => (2, self.passed_over.len() - step),
            Standing::MissesALimit => (3, design.misses().count()),
            Standing::Barred => (4, 0),
        });
        rows
    }

    /// Keeps those that pass, unless none does.
    fn prefer(&mut self, reason: Reason<'a>, passes: impl Fn(Design<'a>) -> bool) {
        let (kept, dropped): (Vec<_>, Vec<_>) =
            self.best.iter().partition(|&&design| passes(design));
        if !kept.is_empty() && !dropped.is_empty() {
            self.best = kept;
            self.passed_over.push((reason, dropped));
        }
    }

    fn least(&self, figure: impl Fn(Design<'a>) -> Option<f64>) -> Option<(Design<'a>, f64)> {
        let figures = self
            .best
            .iter()
            .filter_map(|&design| Some((design, figure(design)?)));
        figures.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn keep_fastest(&mut self) {
        let Some((top, _)) = self.least(|design| Some(-rate(design)).filter(|&rate| rate < 0.0))
        else {
            return;
        };
        let difference = |design: Design| compare(&design.rates(), &top.rates());
        self.provisional = self.best.len() > 1
            && self
                .best
                .iter()
                .any(|&design| difference(design) == Difference::TooFewSamples);
        self.prefer(Reason::Slower, |design| match difference(design) {
            Difference::Clear => {
                design.blocked_share().is_some() && rate(design) >= (1.0 - DRIFT) * rate(top)
            }
            Difference::Unclear => true,
            Difference::TooFewSamples => rate(design) >= (1.0 - UNTESTED_TIE) * rate(top),
        });
    }

    fn keep_promptest(&mut self) {
        // The end of each interval that favours a tie.
        if let Some((_, least)) = self.least(|design| Some(design.p99()?.bounds().1)) {
            self.prefer(Reason::Later, |design| {
                let p99 = design.p99().map(|p99| p99.bounds().0);
                p99 <= Some((LATENCY_RATIO * least).max(least + LATENCY_NANOS))
            });
        }
    }

    fn keep_least_blocked(&mut self) {
        if let Some((free, least)) = self.least(Design::blocked_share) {
            self.prefer(Reason::Blocks, |design| {
                let is_faster = rate(design) > rate(free)
                    && compare(&design.rates(), &free.rates()) == Difference::Clear;
                is_faster || design.blocked_share() <= Some(least + BLOCKED_TIE)
            });
        }
    }

    /// By the mean over every instant, which a few random kills only sample.
    fn keep_least_exposed(&mut self) {
        let mean = |design: Design| Some(design.worst_instant().and(design.exposure())?.mean);
        if let Some((_, least)) = self.least(mean) {
            self.prefer(Reason::Repeats(CRASH), |design| {
                mean(design) <= Some((REPEATS_RATIO * least).max(least + REPEATS_RECORDS))
            });
        }
    }

    fn keep_fewest_duplicates(&mut self, scenario: &'a str) {
        let each = |design: Design| {
            design
                .under(scenario)
                .map(|g| g.judged_each(Harm::Duplicates))
                .unwrap_or_default()
        };
        let Some((best, fewest)) = self.least(|design| duplicates(design, scenario)) else {
            return;
        };
        self.prefer(Reason::Repeats(scenario), |design| {
            match compare(&each(design), &each(best)) {
                Difference::Clear => false,
                Difference::Unclear => true,
                // A crash may repeat nothing by luck. Elsewhere none against some needs no test.
                Difference::TooFewSamples => {
                    scenario == CRASH || fewest > 0.0 || duplicates(design, scenario) <= Some(0.0)
                }
            }
        });
    }
}

/// Trials that were too short to give a rate still show roughly how fast a design is.
fn rate(design: Design) -> f64 {
    let each = || {
        design
            .under(STEADY)?
            .median(|trial| trial.seconds_per_record)
    };
    let rough = || Some(f64::from(design.working_consumers()) / each()?);
    design
        .throughput()
        .map(|rate| rate.value)
        .or_else(rough)
        .unwrap_or(0.0)
}

fn duplicates(design: Design, scenario: &str) -> Option<f64> {
    Some(
        design
            .under(scenario)?
            .judged_per_fault(Harm::Duplicates)?
            .value,
    )
}

/// Held if every environment has a design to recommend, or if no limit was set.
pub fn limits_answer(results: &Results) -> Answer {
    let answer = |choice: &Choice| match choice.best.is_empty() {
        true if choice.is_too_close() => Answer::Unknown,
        true if results.limits != Limits::default() => Answer::Failed,
        _ => Answer::Held,
    };
    let cells = Summary::of_cells(results);
    choose(&cells)
        .iter()
        .map(answer)
        .max()
        .unwrap_or(Answer::Held)
}
