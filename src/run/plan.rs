//! What a run will do, settled before anything starts.

use anyhow::Result;

use super::input::{self, Backlog};
use crate::broker::target::Target;
use crate::client::settings::ClientSettings;
use crate::model::results::{Limits, Swept};
use crate::model::workload::Workload;
use crate::scenario::Input;
use crate::{scenario, strategy};

pub struct Plan {
    pub title: Option<String>,
    pub limits: Limits,
    pub strategies: Vec<&'static strategy::Definition>,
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
    pub workload: Workload,
}

/// One trial to run.
#[derive(Clone, Copy)]
pub struct Slot {
    pub cell: usize,
    pub strategy: &'static strategy::Definition,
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

    /// Every trial, with the strategies of one repeat next to each other.
    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        for (cell, Cell { workload, .. }) in self.cells.iter().enumerate() {
            for run in 0..workload.runs {
                for &scenario in &self.scenarios {
                    slots.extend(self.strategies.iter().map(|&strategy| Slot {
                        cell,
                        strategy,
                        scenario,
                        run,
                    }));
                }
            }
        }
        slots
    }
}
