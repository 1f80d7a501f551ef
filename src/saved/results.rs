//! Everything that a run saves.

use std::collections::BTreeMap;

use commitbench_core::os::machine::Machine;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::trial::Trial;
use super::workload::SavedWorkload;
use crate::model::kinds::Cadence;
use commitbench_core::guarantee::Guarantee;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::info::BrokerInfo;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    pub format_version: u32,
    /// The user's own name for the run.
    pub title: Option<String>,
    /// RFC 3339, in UTC.
    pub started_at: String,
    /// A shell command that repeats the run, without secrets.
    pub command: String,
    /// That command without its strategies, clients, scenarios and limits, for narrowing it down.
    #[serde(default)]
    pub base_command: Option<String>,
    /// Whether values that may be secret were left out of the command, so that it cannot be run as it is.
    #[serde(default)]
    pub lacks_private_values: bool,
    pub seed: u64,
    pub versions: Versions,
    pub machine: Machine,
    pub broker: BrokerInfo,
    /// In the order that reports show them.
    pub strategies: Vec<StrategyInfo>,
    pub scenarios: Vec<ScenarioInfo>,
    /// One for each combination of swept values.
    pub cells: Vec<Cell>,
    pub limits: Limits,
    /// `null` unless the user gave `--deploys` or `--crashes`.
    pub month: Option<Month>,
    /// More than `trials` holds when the run was cut short.
    pub planned_trials: usize,
    /// What a reader must know before trusting the figures.
    pub warnings: Vec<String>,
    /// The cadences that `--tune` tried. `null` in any other run.
    pub tuning: Option<Vec<Candidate>>,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    pub commitbench: String,
    pub librdkafka: String,
    /// The version of a client that was fetched for the run.
    #[serde(default, rename = "java_client")]
    pub fetched_client: Option<String>,
    pub debug_build: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StrategyInfo {
    pub name: String,
    pub summary: String,
    /// The kind of client that ran it, such as `rust`.
    pub client: String,
    /// What reports add to the strategy's name. `null` for the default client.
    #[serde(default)]
    pub client_label: Option<String>,
    /// Handler threads, unless `handler_threads` is set.
    #[serde(default)]
    pub threads: u32,
    /// Whether it writes to the database of `store`.
    #[serde(default)]
    pub uses_store: bool,
    pub claims: Guarantee,
    pub cadence: Cadence,
    /// The client settings that make the strategy, such as `enable.auto.commit`.
    pub settings: BTreeMap<String, String>,
    /// Wrong on purpose, to prove that the checker sees it.
    pub control: bool,
    /// Place in the list of all strategies, which fixes its colour across runs.
    pub index: usize,
    /// Whether it commits before it gives up a partition.
    #[serde(default)]
    pub commits_on_revoke: bool,
    /// Whether it makes one more, blocking commit as it closes.
    #[serde(default)]
    pub commits_on_close: bool,
    /// Whether its loop goes on without waiting for a commit's answer.
    #[serde(default)]
    pub commits_async: bool,
    /// Whether its consumers form a share group.
    #[serde(default)]
    pub shares_partitions: bool,
    /// In a tuned run, the one cell that it ran in.
    pub cell: Option<usize>,
    /// The swept names that change none of its trials.
    #[serde(default)]
    pub ignores: Vec<String>,
    pub recipe: Option<Recipe>,
    /// The command of a user's program.
    pub command: Option<String>,
    /// Where that program's effects were found, as given to `--effects`.
    pub effects: Option<String>,
}

/// The consume loop that was measured, as code to paste.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Recipe {
    pub language: String,
    /// `{batch_size}`, `{interval_ms}` and `{threads}` stand for a cell's values.
    pub code: String,
}

/// One cadence of one strategy, measured by one short trial without a fault.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    /// Index into `strategies`.
    pub strategy: usize,
    pub cadence: Swept,
    pub records_per_second: Option<f64>,
    /// What a crash of one worker would repeat of its own records, at the worst instant.
    pub worst_duplicates: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ScenarioInfo {
    pub name: String,
    pub summary: String,
    /// What one of its faults is called, such as "crash". `null` for a timed scenario.
    pub fault: Option<String>,
    /// Its faults are aimed at the worst instants, and so are no sample.
    #[serde(default)]
    pub is_aimed: bool,
    /// It upsets the commit cycle to bring out a loss, so its repeats are held against no limit.
    /// Only earlier releases ran such scenarios.
    #[serde(default)]
    pub seeks_loss_only: bool,
    /// The flags that only scenarios like this one use.
    #[serde(default)]
    pub flags: Vec<String>,
}

impl ScenarioInfo {
    /// Whether it has faults that may be averaged.
    pub fn samples_faults(&self) -> bool {
        self.fault.is_some() && !self.is_aimed
    }
}

/// One set of settings that every strategy runs under.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    /// What sets this cell apart, in the order of the `--sweep` flags. Empty without a sweep.
    pub swept: Vec<Swept>,
    pub workload: SavedWorkload,
    /// The consumer settings that all of its trials ran with, secrets hidden.
    pub client_settings: BTreeMap<String, String>,
    /// The names of the client settings that the user gave.
    #[serde(default)]
    pub given_settings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Swept {
    /// A flag without its dashes, or a client property.
    pub name: String,
    /// As it was typed, such as `5ms`, `500` or `eager`.
    pub value: String,
}

impl Results {
    /// Gives each cell the client settings that all of its trials have, if they record any.
    pub fn share_settings(&mut self) {
        let mut is_begun = vec![false; self.cells.len()];
        for trial in self
            .trials
            .iter()
            .filter(|trial| !trial.client_settings.is_empty())
        {
            let shared = &mut self.cells[trial.cell].client_settings;
            if !std::mem::replace(&mut is_begun[trial.cell], true) {
                shared.clone_from(&trial.client_settings);
            }
            shared.retain(|key, value| trial.client_settings.get(key) == Some(value));
        }
    }

    /// Without the copies of a sweep.
    pub fn trials_that_ran(&self) -> impl Iterator<Item = &Trial> {
        self.trials
            .iter()
            .filter(|trial| trial.copied_from_cell.is_none())
    }

    /// Whether nothing that ran followed the flags for the handler and the cadence.
    pub fn runs_only_services(&self) -> bool {
        self.strategies
            .iter()
            .all(|strategy| strategy.effects.is_some())
    }
}

impl Limits {
    /// Whether they forbid repeats and allow loss.
    pub fn ask_for_at_most_once(&self) -> bool {
        self.max_duplicates == Some(0) && self.max_lost != Some(0)
    }
}

/// What a design has to meet in order to be recommended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    /// In any one fault, and in a crash at the worst instant.
    pub max_duplicates: Option<u64>,
    /// In any one trial, and in a crash at the worst instant.
    pub max_lost: Option<u64>,
    /// Records per second under `steady`.
    pub min_throughput: Option<f64>,
    /// End to end under `paced`.
    pub max_p99: Option<HumanDuration>,
}

/// How many of each there are in a month.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Month {
    pub deploys: f64,
    pub crashes: f64,
}
