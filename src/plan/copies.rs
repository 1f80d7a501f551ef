//! A sweep runs a trial again only where a swept value can change it. The other combinations get a copy.

use super::cases::{Case, Plan};
use crate::fault;
use crate::model::kinds::{Cadence, Input};
use crate::model::workload::LOAD_FLAGS;
use crate::saved::results::Swept;
use crate::saved::trial::Trial;

impl Plan {
    /// Whether the flag or client property with this name may change the trial. In doubt, it may.
    pub fn depends_on(&self, case: Case, name: &str) -> bool {
        let (workload, scenario) = (&self.cells[case.cell].workload, case.scenario);
        let cadence = case.strategy.cadence;
        // Buffers, pools and Java's polls have batches, whenever the strategy commits.
        let has_batches = cadence == Cadence::EachBatch
            || case.is_program()
            || case.client.can.batches_by_fetch
            || workload.flush_time.is_some()
            || case.strategy.handler_threads(workload) > 1;
        match name {
            "batch-size" => has_batches,
            "commit-interval" => has_batches || cadence == Cadence::Interval,
            "auto-commit-interval" | "auto.commit.interval.ms" => {
                cadence == Cadence::ClientTimer || case.is_program()
            }
            // It also sets how fast a program's backlog is topped up.
            "throughput" if case.is_program() && scenario.fault.is_some() => true,
            _ if LOAD_FLAGS.contains(&name) && scenario.input != Input::Paced => false,
            _ if fault::ALL.iter().any(|any| any.flags.contains(&name)) => {
                scenario.flags.contains(&name)
            }
            _ => true,
        }
    }

    /// The first cell that has the same trial. It runs only there.
    pub fn cell_that_runs(&self, case: Case) -> usize {
        let own = &self.cells[case.cell].swept;
        let is_alike = |(a, b): (&Swept, &Swept)| a == b || !self.depends_on(case, &a.name);
        let mut earlier = self.cells[..case.cell].iter();
        // The cells of `--tune` are no sweep.
        let found =
            earlier.position(|cell| !self.tunes() && own.iter().zip(&cell.swept).all(is_alike));
        found.unwrap_or(case.cell)
    }

    pub fn warm_up_for(&self, case: Case) -> Case {
        let warm_up = case.warm_up();
        Case {
            cell: self.cell_that_runs(warm_up),
            ..warm_up
        }
    }

    /// The trial, and a copy for each other cell that has the same one.
    pub fn with_copies(&self, trial: Trial) -> Vec<Trial> {
        let is_copy = |case: &Case| {
            (
                case.strategy.name,
                case.client.name,
                case.scenario.name,
                case.run,
            ) == (&trial.strategy, &trial.client, &trial.scenario, trial.run)
                && case.cell != trial.cell
                && self.cell_that_runs(*case) == trial.cell
        };
        let copies = self.cases_with_copies().filter(is_copy).map(|case| Trial {
            cell: case.cell,
            copied_from_cell: Some(trial.cell),
            ..trial.clone()
        });
        [trial.clone()].into_iter().chain(copies).collect()
    }
}
