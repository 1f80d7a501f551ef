//! Narrows designs down to the best, one criterion at a time.

use super::cell::Design;
use super::change::DRIFT;
use super::group::CRASH;
use super::harm::Harm;
use crate::stats::{Difference, compare, mean_estimate};

/// With too few trials for a test, throughput within this share of the highest is a tie.
const UNTESTED_TIE: f64 = 0.1;
/// Times blocked are a tie if they differ by no more than this share of a worker's time.
const BLOCKED_TIE: f64 = 0.01;
/// A p99 must be longer than the shortest by both of these to count against a design.
const LATENCY_RATIO: f64 = 1.5;
const LATENCY_NANOS: f64 = 25e6;
/// The same for the duplicates of a month.
const REPEATS_RATIO: f64 = 1.5;
const REPEATS_RECORDS: f64 = 2.0;

pub struct Ranking<'a> {
    /// How many designs meet the limits.
    pub eligible: usize,
    /// The designs that the measurements cannot tell apart. The first is the one recommended.
    pub best: Vec<Design<'a>>,
    /// The other eligible designs, in the order in which they dropped out.
    pub passed_over: Vec<(Reason<'a>, Vec<Design<'a>>)>,
    /// There were too few trials to test the ranking by throughput.
    pub provisional: bool,
}

/// Why a design dropped out.
#[derive(Clone, Copy)]
pub enum Reason<'a> {
    NotKilled,
    CanLose,
    LinesMissing,
    ClaimAllowsLoss,
    FallsBehind,
    Slower,
    LongerP99,
    DuplicatesUnknown,
    DuplicatesMore,
    BlocksLonger,
    /// Under this scenario.
    RepeatsMore(&'a str),
}

impl<'a> Ranking<'a> {
    /// Losses come first, then throughput, latency, duplicates and the time blocked.
    pub(super) fn of(candidates: &[Design<'a>]) -> Self {
        let mut best = candidates.to_vec();
        best.retain(|design| design.misses().next().is_none());
        Self::narrow(best)
    }

    /// Ranks these designs whatever their limits.
    pub(super) fn narrow(best: Vec<Design<'a>>) -> Self {
        let results = best.first().map(|design| design.summary.results);
        let mut ranking = Self {
            eligible: best.len(),
            best,
            passed_over: Vec::new(),
            provisional: false,
        };
        ranking.prefer(Reason::NotKilled, Design::was_killed);
        let loses_nothing = |design: Design| design.worst_loss() == Some(0);
        let claims_so = |design: Design| design.strategy.claims.forbids_loss();
        let has_whole_log = |design: Design| design.missing_lines().is_none();
        // A design that may lose records comes after those that lose none.
        if ranking.best.iter().any(|&design| loses_nothing(design)) {
            ranking.require(Reason::LinesMissing, has_whole_log);
        }
        ranking.prefer(Reason::CanLose, loses_nothing);
        ranking.prefer(Reason::ClaimAllowsLoss, claims_so);
        // Being the only one left is no reason to recommend a loss.
        let limits = results.map(|results| &results.limits);
        if limits.is_some_and(|limits| limits.max_lost.is_none() && !limits.ask_for_at_most_once())
        {
            ranking.require(Reason::CanLose, |design| design.can_lose() != Some(true));
            ranking.require(Reason::ClaimAllowsLoss, |design| {
                claims_so(design) || design.can_lose() == Some(false)
            });
            ranking.require(Reason::LinesMissing, has_whole_log);
        }
        ranking.prefer(Reason::FallsBehind, |design| !design.falls_behind());
        ranking.keep_fastest();
        ranking.keep_shortest_p99();
        ranking.keep_fewest_expected_duplicates();
        ranking.keep_least_blocked();

        let scenarios = results.iter().flat_map(|results| &results.scenarios);
        let mut faulted = Vec::from_iter(scenarios.filter(|s| s.samples_faults()));
        let has_crashes = results
            .and_then(|results| results.month)
            .is_none_or(|month| month.crashes > 0.0);
        faulted.sort_by_key(|scenario| (scenario.name == CRASH) != has_crashes);
        for scenario in faulted {
            ranking.keep_fewest_duplicates(&scenario.name);
        }
        // What is left differs only by noise, and a blocking commit on close can only help a deploy.
        let lacks_last_commit = |design: &Design| !design.strategy.commits_on_close;
        ranking.best.sort_by_key(lacks_last_commit);
        ranking
    }

    /// Keeps the designs that pass, unless none does.
    fn prefer(&mut self, reason: Reason<'a>, passes: impl Fn(Design<'a>) -> bool) {
        if self.best.iter().any(|&design| passes(design)) {
            self.require(reason, passes);
        }
    }

    fn require(&mut self, reason: Reason<'a>, passes: impl Fn(Design<'a>) -> bool) {
        let dropped = Vec::from_iter(self.best.extract_if(.., |design| !passes(*design)));
        self.passed_over
            .extend((!dropped.is_empty()).then_some((reason, dropped)));
    }

    fn least(&self, figure: impl Fn(Design<'a>) -> Option<f64>) -> Option<(Design<'a>, f64)> {
        let designs = self.best.iter();
        let figures = designs.filter_map(|&design| Some((design, figure(design)?)));
        figures.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn keep_fastest(&mut self) {
        let negated_rate = |design| Some(-rate(design)).filter(|&rate| rate < 0.0);
        let Some((top, _)) = self.least(negated_rate) else {
            return;
        };
        let is_untested = |design: &Design| design.rate_against(top) == Difference::TooFewSamples;
        self.provisional = self.best.len() > 1 && self.best.iter().any(is_untested);
        self.prefer(Reason::Slower, |design| match design.rate_against(top) {
            // A small gap is left to the time blocked.
            Difference::Clear => {
                design.blocked_share().is_some() && rate(design) >= (1.0 - DRIFT) * rate(top)
            }
            Difference::Unclear => true,
            Difference::TooFewSamples => rate(design) >= (1.0 - UNTESTED_TIE) * rate(top),
        });
    }

    fn keep_shortest_p99(&mut self) {
        // Each interval is read at the end that favours a tie.
        if let Some((_, least)) = self.least(|design| Some(design.p99()?.bounds().1)) {
            self.prefer(Reason::LongerP99, |design| {
                let p99 = design.p99().map(|p99| p99.bounds().0);
                p99 <= Some((LATENCY_RATIO * least).max(least + LATENCY_NANOS))
            });
        }
    }

    fn keep_least_blocked(&mut self) {
        if let Some((top, least)) = self.least(Design::blocked_share) {
            self.prefer(Reason::BlocksLonger, |design| {
                let is_faster =
                    rate(design) > rate(top) && design.rate_against(top) == Difference::Clear;
                is_faster || design.blocked_share() <= Some(least + BLOCKED_TIE)
            });
        }
    }

    /// In a month. Deploys count only if every design has a figure for them.
    fn keep_fewest_expected_duplicates(&mut self) {
        self.prefer(Reason::DuplicatesUnknown, |design| {
            design.duplicates_per_crash().is_some()
        });
        self.prefer(Reason::DuplicatesUnknown, |design| {
            design.duplicates_a_month().is_some()
        });
        let has_deploys = self
            .best
            .iter()
            .all(|design| design.duplicates_per_deploy().is_some());
        // A few deploys are a small sample, so their mean is read at the end that favours a tie:
        // that of its interval or of their range, whichever is nearer.
        let expected = |design: Design, end: fn((f64, f64)) -> f64| {
            let month = design.month_for_ranking();
            let deploy = design.duplicates_per_deploy().filter(|_| has_deploys);
            let deploys = deploy.map(|mean| {
                let (low, high) = mean.bounds();
                month.deploys * end((low.max(mean.min), high.min(mean.max)))
            });
            deploys
                .into_iter()
                .chain(
                    design
                        .duplicates_per_crash()
                        .map(|mean| month.crashes * mean),
                )
                .reduce(|a, b| a + b)
        };
        if let Some((_, least)) = self.least(|design| expected(design, |(_, high)| high)) {
            self.prefer(Reason::DuplicatesMore, |design| {
                expected(design, |(low, _)| low)
                    <= Some((REPEATS_RATIO * least).max(least + REPEATS_RECORDS))
            });
        }
    }

    fn keep_fewest_duplicates(&mut self, scenario: &'a str) {
        let each = |design: Design| {
            let group = design.under(scenario);
            group.map_or(Vec::new(), |group| group.judged_each(Harm::Duplicates))
        };
        let mean = |design: Design| Some(mean_estimate(&each(design))?.value);
        let Some((top, fewest)) = self.least(mean) else {
            return;
        };
        self.prefer(Reason::RepeatsMore(scenario), |design| {
            match compare(&each(design), &each(top)) {
                Difference::Clear => false,
                Difference::Unclear => true,
                // A crash may repeat nothing by luck. Under other faults, 0 beats more without a test.
                Difference::TooFewSamples => {
                    scenario == CRASH || fewest > 0.0 || mean(design) <= Some(0.0)
                }
            }
        });
    }
}

/// Trials that were too short to give a rate still show roughly how fast a design is.
fn rate(design: Design) -> f64 {
    let rough = || {
        let seconds = design.steady()?.median(|trial| trial.seconds_per_record)?;
        Some(f64::from(design.working_consumers()) / seconds)
    };
    let measured = design.throughput().map(|rate| rate.value);
    measured.or_else(rough).unwrap_or(0.0)
}
