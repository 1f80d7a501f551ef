//! The trials of one cell, by scenario and by strategy.

use super::group::{BURST, CRASH, Group, PACED, STEADY};
use crate::model::workload::DEFAULT_INTERVAL;
use crate::saved::results::{Cell, Results, ScenarioInfo, StrategyInfo, Swept};
use crate::saved::trial::{Status, Trial};
use crate::stats::{self, Difference, Estimate};
use commitbench_core::time::HumanDuration;

pub struct Summary<'a> {
    pub results: &'a Results,
    pub cell: &'a Cell,
    pub index: usize,
    pub scenarios: Vec<Scenario<'a>>,
}

pub struct Scenario<'a> {
    pub info: &'a ScenarioInfo,
    /// One for each strategy and client, even if it has no trials.
    pub groups: Vec<Group<'a>>,
}

/// One strategy in one cell, across the scenarios.
#[derive(Clone, Copy)]
pub struct Design<'a> {
    pub summary: &'a Summary<'a>,
    pub strategy: &'a StrategyInfo,
    /// The index of `strategy` in the results.
    pub(super) place: usize,
}

impl<'a> Summary<'a> {
    /// A tuned run has one summary, which holds each strategy at its own cadence.
    pub fn of_cells(results: &'a Results) -> Vec<Self> {
        let cells = results.cells.iter().enumerate();
        cells
            .filter(|&(index, _)| index == 0 || results.tuning.is_none())
            .map(|(index, cell)| Self::new(results, index, cell))
            .collect()
    }

    fn new(results: &'a Results, index: usize, cell: &'a Cell) -> Self {
        let scenario = |info: &'a ScenarioInfo| {
            let here = |t: &&Trial| {
                (t.cell == index || results.tuning.is_some()) && t.scenario == info.name
            };
            let trials: Vec<_> = results.trials.iter().filter(here).collect();
            let group = |strategy: &'a StrategyInfo| {
                let (ok, left_out) = trials
                    .iter()
                    .filter(|t| t.strategy == strategy.name && t.client == strategy.client)
                    .partition(|trial| trial.status == Status::Ok);
                Group {
                    strategy,
                    scenario: info,
                    ok,
                    left_out,
                }
            };
            Scenario {
                info,
                groups: results.strategies.iter().map(group).collect(),
            }
        };
        Self {
            results,
            cell,
            index,
            scenarios: results.scenarios.iter().map(scenario).collect(),
        }
    }

    /// What sets the cell apart. Empty without a sweep.
    pub fn label(&self) -> String {
        label(&self.cell.swept)
    }

    /// The scenarios that have figures to show.
    pub fn measured(&self) -> impl Iterator<Item = &Scenario<'a>> {
        self.scenarios
            .iter()
            .filter(|s| s.groups.iter().any(|group| !group.ok.is_empty()))
    }

    pub fn steady(&self) -> Option<&Scenario<'a>> {
        self.scenario(STEADY)
    }

    pub fn paced(&self) -> Option<&Scenario<'a>> {
        self.scenario(PACED)
    }

    pub fn burst(&self) -> Option<&Scenario<'a>> {
        self.scenario(BURST)
    }

    fn scenario(&self, name: &str) -> Option<&Scenario<'a>> {
        self.measured().find(|scenario| scenario.info.name == name)
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group<'a>> {
        self.scenarios.iter().flat_map(|scenario| &scenario.groups)
    }

    pub fn designs(&'a self) -> impl Iterator<Item = Design<'a>> {
        let strategies = self.results.strategies.iter().enumerate();
        strategies.map(|(place, strategy)| Design {
            summary: self,
            strategy,
            place,
        })
    }
}

impl<'a> Design<'a> {
    pub fn groups(self) -> impl Iterator<Item = &'a Group<'a>> {
        self.summary
            .scenarios
            .iter()
            .map(move |s| &s.groups[self.place])
    }

    /// In a tuned run, the cell with this strategy's own cadence.
    pub fn cell(self) -> &'a Cell {
        let tuned = self
            .strategy
            .cell
            .and_then(|cell| self.summary.results.cells.get(cell));
        tuned.unwrap_or(self.summary.cell)
    }

    /// The interval of a strategy that commits by time alone.
    pub fn commit_interval(self) -> HumanDuration {
        let given = self.cell().workload.commit_interval;
        given.unwrap_or(DEFAULT_INTERVAL)
    }

    /// Whether any trial is `ok`.
    pub fn is_measured(self) -> bool {
        self.groups().any(|group| !group.ok.is_empty())
    }

    pub fn is(self, other: Design) -> bool {
        (self.summary.index, self.place) == (other.summary.index, other.place)
    }

    /// `None` without an `ok` trial.
    pub fn under(self, scenario: &str) -> Option<&'a Group<'a>> {
        self.groups()
            .find(|group| group.scenario.name == scenario && !group.ok.is_empty())
    }

    /// Kills at random instants.
    pub fn crashes(self) -> Option<&'a Group<'a>> {
        self.under(CRASH)
    }

    /// The trials that give its throughput.
    pub fn steady(self) -> Option<&'a Group<'a>> {
        self.under(STEADY)
    }

    /// The trials that give its end-to-end latency.
    pub fn paced(self) -> Option<&'a Group<'a>> {
        self.under(PACED)
    }

    pub fn rates(self) -> Vec<f64> {
        self.steady().map(Group::rates).unwrap_or_default()
    }

    pub fn throughput(self) -> Option<Estimate> {
        self.steady()?.rate()
    }

    pub fn rate_against(self, other: Design) -> Difference {
        stats::compare(&self.rates(), &other.rates())
    }

    /// Counted between crashes, where a steady trial is shorter than one commit cycle.
    pub fn commit_rate(self) -> Option<Estimate> {
        let mut groups = self.steady().into_iter().chain(self.crashes());
        groups.find_map(|group| stats::median_estimate(&group.values(|t| t.commits_per_second)))
    }
}

/// Such as `batch-size=10, rtt=1ms`.
pub fn label<'a>(swept: impl IntoIterator<Item = &'a Swept>) -> String {
    let pairs = swept.into_iter().map(|s| format!("{}={}", s.name, s.value));
    Vec::from_iter(pairs).join(", ")
}
