//! What a run will do, settled before anything starts.

use anyhow::Result;

use super::input::{self, Backlog};
use super::outcome;
use crate::broker::target::Target;
use crate::client::settings::{ClientSettings, Properties};
use crate::model::results::{Client, Limits, Swept};
use crate::model::trial::Trial;
use crate::model::workload::Workload;
use crate::scenario::Input;
use crate::{scenario, strategy};

pub struct Plan {
    pub title: Option<String>,
    pub limits: Limits,
    pub strategies: Vec<&'static strategy::Definition>,
    /// For the built-in strategies.
    pub clients: Vec<Client>,
    pub worker_command: Option<String>,
    /// Of the local broker and of the Java client.
    pub kafka_version: Option<String>,
    pub scenarios: Vec<&'static scenario::Definition>,
    pub cells: Vec<Cell>,
    pub target: Target,
    /// The URL of the PostgreSQL for `external-store`.
    pub store: Option<String>,
    pub seed: u64,
    /// A command that repeats the run.
    pub command: String,
}

pub struct Cell {
    pub swept: Vec<Swept>,
    pub settings: ClientSettings,
    /// The user's settings as they were written, for the Java client.
    pub written: Properties,
    pub workload: Workload,
}

/// One trial to run.
#[derive(Clone, Copy)]
pub struct Slot {
    pub cell: usize,
    pub strategy: &'static strategy::Definition,
    pub client: Client,
    pub scenario: &'static scenario::Definition,
    pub run: u32,
}

impl Plan {
    /// Refuses a workload that the broker cannot hold.
    pub fn validate(&self) -> Result<()> {
        for (index, cell) in self.cells.iter().enumerate() {
            for scenario in &self.scenarios {
                match scenario.input {
                    Input::Backlog | Input::Transactions => self
                        .backlog(index)
                        .check_fits(&cell.workload, self.target.kind())?,
                    Input::Paced => input::check_paced_fits(&cell.workload, self.target.kind())?,
                }
            }
        }
        Ok(())
    }

    /// The most that the handler allows one consumer of any strategy.
    pub fn ceiling_rate(&self, cell: usize) -> f64 {
        self.strategies
            .iter()
            .map(|strategy| input::ceiling_rate(&self.cells[cell].workload, strategy))
            .fold(0.0, f64::max)
    }

    pub fn backlog(&self, cell: usize) -> Backlog {
        Backlog::size(self, &self.cells[cell].workload)
    }

    /// Each strategy with each client, side by side.
    pub fn contenders(&self) -> impl Iterator<Item = (&'static strategy::Definition, Client)> + '_ {
        self.strategies.iter().flat_map(|&strategy| {
            let clients = if strategy.role == strategy::Role::Custom {
                &[Client::Command]
            } else {
                self.clients.as_slice()
            };
            clients.iter().map(move |&client| (strategy, client))
        })
    }

    /// Every trial, with the strategies of one repeat next to each other.
    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        for (cell, Cell { workload, .. }) in self.cells.iter().enumerate() {
            for run in 0..workload.runs {
                for &scenario in &self.scenarios {
                    slots.extend(self.contenders().map(|(strategy, client)| Slot {
                        cell,
                        strategy,
                        client,
                        scenario,
                        run,
                    }));
                }
            }
        }
        slots
    }
}

impl Slot {
    /// Says whose outcome `trial` is, and judges it.
    pub fn label(self, trial: Trial) -> Trial {
        let Self {
            cell,
            strategy,
            client,
            scenario,
            run,
        } = self;
        let verdict = outcome::verdict(strategy.claims, &trial);
        Trial {
            strategy: strategy.name.into(),
            client,
            scenario: scenario.name.into(),
            cell,
            run,
            verdict,
            overlap: 1,
            ..trial
        }
    }
}
