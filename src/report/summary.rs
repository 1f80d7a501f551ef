//! The one place where trials become figures. Only `ok` trials count towards them.

use std::collections::BTreeMap;

use crate::model::results::{Results, ScenarioInfo, StrategyInfo};
use crate::model::trial::{Commits, Fault, Status, Trial};
use crate::model::workload::Workload;
use crate::stats::{self, Estimate};

/// The only scenario whose rate is a throughput: in the others a producer or a fault sets it.
pub const STEADY: &str = "steady";
pub const PACED: &str = "paced";

/// The trials of the first cell, by scenario and strategy.
pub struct Summary<'a> {
    pub results: &'a Results,
    pub workload: Option<&'a Workload>,
    pub scenarios: Vec<Scenario<'a>>,
}

pub struct Scenario<'a> {
    pub info: &'a ScenarioInfo,
    /// One for each strategy, even if it has no trials.
    pub groups: Vec<Group<'a>>,
}

/// The repeats of one strategy under one scenario.
pub struct Group<'a> {
    pub strategy: &'a StrategyInfo,
    pub ok: Vec<&'a Trial>,
    pub left_out: Vec<&'a Trial>,
}

/// Duplicates or losses, which are counted alike.
#[derive(Clone, Copy)]
pub enum Harm {
    Duplicates,
    Lost,
}

/// Who saw a commit. A worker cannot see those on the client's own timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    ByWorker,
    OnWire,
}

impl<'a> Summary<'a> {
    pub fn new(results: &'a Results) -> Self {
        let group = |scenario: &ScenarioInfo, strategy: &'a StrategyInfo| {
            let (ok, left_out) = results
                .trials
                .iter()
                .filter(|t| {
                    t.cell == 0 && t.scenario == scenario.name && t.strategy == strategy.name
                })
                .partition(|trial| trial.status == Status::Ok);
            Group {
                strategy,
                ok,
                left_out,
            }
        };
        let scenarios = results.scenarios.iter().map(|info| Scenario {
            info,
            groups: results.strategies.iter().map(|s| group(info, s)).collect(),
        });
        Self {
            results,
            workload: results.cells.first().map(|cell| &cell.workload),
            scenarios: scenarios.collect(),
        }
    }

    /// The scenarios that have figures to show.
    pub fn measured(&self) -> impl Iterator<Item = &Scenario<'a>> {
        self.scenarios
            .iter()
            .filter(|s| s.groups.iter().any(|group| !group.ok.is_empty()))
    }

    pub fn scenario(&self, name: &str) -> Option<&Scenario<'a>> {
        self.measured().find(|scenario| scenario.info.name == name)
    }

    pub fn groups(&self) -> impl Iterator<Item = (&ScenarioInfo, &Group<'a>)> {
        self.scenarios
            .iter()
            .flat_map(|s| s.groups.iter().map(|group| (s.info, group)))
    }
}

impl Group<'_> {
    pub fn name(&self) -> String {
        let control = if self.strategy.control {
            " (control)"
        } else {
            ""
        };
        format!("{}{control}", self.strategy.name)
    }

    pub fn rates(&self) -> Vec<f64> {
        self.values(|trial| trial.records_per_second)
    }

    pub fn rate(&self) -> Option<Estimate> {
        stats::median_estimate(&self.rates())
    }

    pub fn median(&self, figure: fn(&Trial) -> Option<f64>) -> Option<f64> {
        stats::median(&self.values(figure))
    }

    pub fn peak_memory_bytes(&self) -> Option<u64> {
        self.ok
            .iter()
            .filter_map(|trial| trial.peak_memory_bytes)
            .max()
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.ok.iter().flat_map(|trial| &trial.faults)
    }

    pub fn each_fault(&self, harm: Harm) -> Vec<f64> {
        self.faults()
            .map(|fault| harm.of_fault(fault) as f64)
            .collect()
    }

    pub fn per_fault(&self, harm: Harm) -> Option<Estimate> {
        stats::mean_estimate(&self.each_fault(harm))
    }

    pub fn total(&self, harm: Harm) -> Option<u64> {
        self.ok
            .iter()
            .filter_map(|trial| harm.of_trial(trial))
            .reduce(u64::saturating_add)
    }

    /// The part of the total that no fault accounts for: all of it, in a timed scenario.
    pub fn outside_faults(&self, harm: Harm) -> Option<u64> {
        let in_faults = self
            .faults()
            .map(|f| harm.of_fault(f))
            .fold(0, u64::saturating_add);
        Some(self.total(harm)?.saturating_sub(in_faults))
    }

    /// Totals, since a median would hide a rare failure.
    pub fn commits(&self) -> Option<(Commits, Seen)> {
        let by_worker = sum(self.ok.iter().map(|trial| trial.commits.as_ref()));
        let on_wire = || {
            Some((
                sum(self.ok.iter().map(|t| t.wire_commits.as_ref()))?,
                Seen::OnWire,
            ))
        };
        by_worker
            .map(|commits| (commits, Seen::ByWorker))
            .or_else(on_wire)
    }

    /// Each distinct reason for leaving a trial out, with how many it applies to.
    pub fn reasons(&self) -> BTreeMap<String, u64> {
        tally(self.left_out.iter().map(|trial| {
            let unsupported = trial.status == Status::Unsupported;
            let status = if unsupported {
                "unsupported"
            } else {
                "inconclusive"
            };
            format!(
                "{status}: {}",
                trial.reason.as_deref().unwrap_or("no reason recorded")
            )
        }))
    }

    /// Each distinct finding, with how many trials made it.
    pub fn findings(&self) -> BTreeMap<String, u64> {
        let trials = self.ok.iter().chain(&self.left_out);
        tally(trials.flat_map(|trial| tally(trial.findings.iter().cloned()).into_keys()))
    }

    fn values(&self, figure: fn(&Trial) -> Option<f64>) -> Vec<f64> {
        self.ok.iter().filter_map(|trial| figure(trial)).collect()
    }
}

impl Harm {
    pub const BOTH: [Self; 2] = [Self::Duplicates, Self::Lost];

    fn of_fault(self, fault: &Fault) -> u64 {
        match self {
            Self::Duplicates => fault.duplicates,
            Self::Lost => fault.lost,
        }
    }

    fn of_trial(self, trial: &Trial) -> Option<u64> {
        match self {
            Self::Duplicates => trial.duplicates,
            Self::Lost => trial.lost,
        }
    }
}

impl Seen {
    /// What follows a strategy's name or figure.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::ByWorker => "",
            Self::OnWire => " (on the wire)",
        }
    }
}

/// `None` unless every trial has counts: a partial sum would pass for the total.
fn sum<'a>(trials: impl Iterator<Item = Option<&'a Commits>>) -> Option<Commits> {
    let mut total: Option<Commits> = None;
    for commits in trials {
        let (total, commits) = (total.get_or_insert_default(), commits?);
        total.requested = total.requested.saturating_add(commits.requested);
        total.acknowledged = total.acknowledged.saturating_add(commits.acknowledged);
        total.failed = total.failed.saturating_add(commits.failed);
        for (name, &count) in &commits.errors {
            let errors = total.errors.entry(name.clone()).or_default();
            *errors = errors.saturating_add(count);
        }
    }
    total
}

fn tally(texts: impl Iterator<Item = String>) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for text in texts {
        *counts.entry(text).or_default() += 1;
    }
    counts
}
