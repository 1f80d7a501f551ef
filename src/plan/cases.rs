//! A run's plan, and the trials that it holds.

use std::collections::BTreeMap;
use std::time::Duration;

use super::length;
use crate::driver::Client;
use crate::fault::{STEADY, Scenario};
use crate::model::kinds::Input;
use crate::model::program::Reach;
use crate::model::workload::Workload;
use crate::saved::results::{Limits, Month, Swept};
use crate::strategy::Definition;
use commitbench_core::guarantee::Guarantee;
use commitbench_core::secret::Secret;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::proxy::request_fault::Which;
use commitbench_kafka::broker::target::Target;
use commitbench_kafka::client::settings::{ClientSettings, Properties};
use commitbench_kafka::payload::Payload;
use commitbench_service::database::Database;
use commitbench_service::programs::Programs;
use commitbench_service::source::EffectSource;

const WARM_UP: Duration = Duration::from_millis(400);
/// A warm-up is lengthened up to this, so that it holds a whole commit cycle.
const LONGEST_WARM_UP: HumanDuration = HumanDuration::millis(1500);
const PACED_WARM_UP: HumanDuration = HumanDuration::millis(2000);
const SERVICE_WARM_UP: Duration = Duration::from_secs(1);

pub struct Plan {
    pub title: Option<String>,
    pub limits: Limits,
    pub month: Option<Month>,
    pub strategies: Vec<&'static Definition>,
    pub clients: Vec<&'static Client>,
    pub programs: Programs,
    pub payload: Payload,
    /// The most trials that may run at once.
    pub jobs: Option<u32>,
    /// Of the local broker and of a fetched client.
    pub kafka_version: Option<String>,
    pub scenarios: Vec<&'static Scenario>,
    pub cells: Vec<CellPlan>,
    pub target: Target,
    /// The most that is written to one topic, unless `--num-records` asks for more.
    pub topic_bytes: u64,
    /// The URL of the PostgreSQL that `external-store` writes to. Without one it makes an SQLite file.
    pub postgres: Option<Secret>,
    pub seed: u64,
    /// A command that repeats the run.
    pub command: String,
    /// The same command without its strategies, clients, scenarios and limits.
    pub base_command: Option<String>,
    /// Whether the command lacks values that may be secret.
    pub lacks_private_values: bool,
    /// What the user's program promises.
    pub claim: Option<Guarantee>,
    /// The settings with which a program fetches its own tokens. Built-in workers ask the run for theirs.
    pub program_login: Option<Properties>,
    /// Under `--tune`: by strategy and client, the cell with the chosen cadence, once it is chosen.
    pub tuned: Option<BTreeMap<(&'static str, &'static str), usize>>,
}

#[derive(Clone)]
pub struct CellPlan {
    pub swept: Vec<Swept>,
    pub settings: ClientSettings,
    /// The user's settings as they were written.
    pub written: Properties,
    /// By librdkafka's name for a setting: how a message refers to the user's line that set it.
    pub origins: Properties,
    pub workload: Workload,
    /// Records in the topic that its trials drain.
    pub backlog: u64,
}

/// Names one trial of a plan.
#[derive(Clone, Copy)]
pub struct Case {
    pub cell: usize,
    pub strategy: &'static Definition,
    pub client: &'static Client,
    pub scenario: &'static Scenario,
    pub run: u32,
    pub is_warm_up: bool,
    /// Whether its consumers form a share group. For a user's program, only a trial can tell.
    pub shares_partitions: bool,
}

/// What earlier trials showed of one consumer of a strategy.
#[derive(Clone, Copy, Default)]
pub struct WarmUpFigures {
    /// Records per second.
    pub rate: Option<f64>,
    /// The time between its commits.
    pub cycle: Option<Duration>,
    /// Records per second of the whole group.
    pub capacity: Option<f64>,
    /// Of one consumer's time on a backlog, in commit calls.
    pub blocked_share: f64,
}

impl Case {
    pub fn steady(cell: usize, strategy: &'static Definition, client: &'static Client) -> Self {
        Self {
            cell,
            strategy,
            client,
            scenario: &STEADY,
            run: 0,
            is_warm_up: false,
            shares_partitions: strategy.shares_partitions,
        }
    }

    pub fn warm_up(self) -> Self {
        Self {
            scenario: &STEADY,
            is_warm_up: true,
            ..self
        }
    }

    pub fn is_program(self) -> bool {
        self.strategy.cadence.is_program()
    }

    /// The cell, the strategy and the client.
    pub fn design(self) -> (usize, &'static str, &'static str) {
        (self.cell, self.strategy.name, self.client.name)
    }

    /// Such as "async (Java) under crash".
    pub fn name(self) -> String {
        let label = self.client.label.map(|label| format!(" ({label})"));
        let under = if self.is_warm_up {
            "warm-up"
        } else {
            self.scenario.name
        };
        format!(
            "{}{} under {under}",
            self.strategy.name,
            label.unwrap_or_default()
        )
    }
}

impl Plan {
    pub fn claims(&self, strategy: &Definition) -> Guarantee {
        self.claim
            .filter(|_| strategy.cadence.is_program())
            .unwrap_or(strategy.claims)
    }

    /// The flags about programs, if the trial runs one.
    pub fn program(&self, case: Case) -> Option<&Programs> {
        case.is_program().then_some(&self.programs)
    }

    pub fn effects(&self, case: Case) -> Option<&EffectSource> {
        self.program(case)?.effects.as_ref()
    }

    pub fn reach(&self) -> Reach {
        use EffectSource::*;
        match (&self.programs.effects, &self.programs.store) {
            _ if self.programs.downstreams.iter().any(|to| !to.is_optional) => Reach::Proxied,
            (Some(Http(_) | HttpAt(_) | Topic(_)), _) => Reach::Proxied,
            (None | Some(Stdout(_)), _) | (Some(Sql(_)), Some(Database::Sqlite(_))) => Reach::Stall,
            (Some(Sql(_)), _) => Reach::Bypassed,
            (Some(File(_) | Command(_)), _) => Reach::Watch,
        }
    }

    /// Copies of a program cannot share a file. Trials that poll for effects would disturb each other's timings.
    pub fn must_run_alone(&self, case: Case) -> bool {
        let clashes_with_copies =
            |programs: &Programs| programs.share_a_file() || programs.polls_effects();
        self.program(case).is_some_and(clashes_with_copies) || self.jobs == Some(1)
    }

    /// A JVM's start would disturb its neighbours, and copies of a program may share a database.
    /// The user's topic holds one paced trial's records at a time.
    pub fn may_be_timed_in_parallel(&self, case: Case) -> bool {
        !case.is_program()
            && !case.client.can.warms_up
            && self.jobs != Some(1)
            && (case.scenario.input != Input::Paced || self.target.topic.is_none())
    }

    /// In all trials together. The built-in worker is small.
    pub fn most_workers_at_once(&self, case: Case) -> u32 {
        if case.is_program() || case.client.can.warms_up {
            20
        } else {
            48
        }
    }

    /// The cell's workload, as this trial runs it.
    pub fn workload(&self, case: Case) -> Workload {
        let mut workload = case.scenario.adapt(&self.cells[case.cell].workload);
        workload.shares_partitions = case.shares_partitions;
        if case.is_warm_up {
            let least = self.effects(case).map_or(WARM_UP, |_| SERVICE_WARM_UP);
            workload.duration = Some(HumanDuration(
                least.max(3 * case.strategy.longest_gap(&workload)),
            ));
            // A delay on every request is part of the rate that the warm-up measures.
            workload
                .request_fault
                .retain(|fault| fault.delay().is_some() && fault.which == Which::Every);
            (workload.budget, workload.runs) =
                (Some(LONGEST_WARM_UP).filter(|_| !case.is_program()), 1);
            if case.scenario.input == Input::Paced {
                (workload.duration, workload.paced_budget) = (Some(PACED_WARM_UP), None);
                // A burst is rehearsed at its own rate, since that is when the machine is busiest.
                if let Some(burst) = workload.burst.take() {
                    workload.throughput = (workload.throughput as f64 * burst.factor) as u64;
                    workload.duration = Some(burst.length.min(PACED_WARM_UP));
                }
            }
        }
        workload
    }

    /// The time limit of a trial on a backlog without faults, in which one consumer handles `rate` records a second.
    pub fn duration(&self, case: Case, rate: f64) -> Option<Duration> {
        length::on_backlog(case.strategy, &self.workload(case), rate, self.tunes())
    }

    /// Every strategy meets the same arrivals and slow records, and each repeat meets others.
    pub fn seed_of(&self, case: Case) -> u64 {
        self.seed.wrapping_add(u64::from(case.run) << 32)
    }

    pub fn tunes(&self) -> bool {
        self.tuned.is_some()
    }

    /// The one cell that a strategy runs in, under `--tune`.
    pub fn cell_of(&self, strategy: &Definition, client: &Client) -> Option<usize> {
        Some(
            self.tuned
                .as_ref()?
                .get(&(strategy.name, client.name))
                .copied()
                .unwrap_or(0),
        )
    }

    /// Each strategy with each client, side by side.
    pub fn contenders(&self) -> impl Iterator<Item = (&'static Definition, &'static Client)> + '_ {
        self.strategies.iter().flat_map(|&strategy| {
            let fits =
                move |client: &&&Client| client.runs_programs == strategy.cadence.is_program();
            self.clients
                .iter()
                .filter(fits)
                .map(move |&client| (strategy, client))
        })
    }

    /// Every trial that runs, with the strategies of one repeat next to each other.
    pub fn cases(&self) -> impl Iterator<Item = Case> + '_ {
        (0..self.cells.len()).flat_map(|cell| self.cases_of(cell))
    }

    pub fn cases_of(&self, cell: usize) -> impl Iterator<Item = Case> + '_ {
        self.cases_with_copies_of(cell)
            .filter(|&case| self.cell_that_runs(case) == case.cell)
    }

    /// Every trial that is saved.
    pub fn cases_with_copies(&self) -> impl Iterator<Item = Case> + '_ {
        (0..self.cells.len()).flat_map(|cell| self.cases_with_copies_of(cell))
    }

    pub fn cases_with_copies_of(&self, cell: usize) -> impl Iterator<Item = Case> + '_ {
        let workload = &self.cells[cell].workload;
        let runs = move |scenario: &Scenario| match (&scenario.fault, scenario.input) {
            (Some(_), _) => workload.fault_runs,
            (None, Input::Paced) => workload.paced_runs,
            (None, _) => workload.runs,
        };
        let rounds = (0..workload.runs)
            .flat_map(|run| self.scenarios.iter().map(move |&scenario| (run, scenario)))
            .filter(move |&(run, scenario)| run < runs(scenario));
        rounds.flat_map(move |(run, scenario)| {
            let is_here = move |&(strategy, client): &_| {
                self.cell_of(strategy, client).is_none_or(|own| own == cell)
            };
            self.contenders()
                .filter(is_here)
                .map(move |(strategy, client)| Case {
                    scenario,
                    run,
                    ..Case::steady(cell, strategy, client)
                })
        })
    }
}
