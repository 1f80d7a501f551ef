//! What happens to the consumers during a trial: one file each, and one line in [`ALL`].

mod crash;
mod disconnect;
mod paced;
mod restart;
mod restart_commit_rejected;
mod steady;

use std::time::Duration;

use anyhow::Result;

use crate::model::results::ScenarioInfo;

pub static STEADY: &Definition = &steady::DEFINITION;

pub static ALL: &[&Definition] = &[
    STEADY,
    &paced::DEFINITION,
    &crash::DEFINITION,
    &restart::DEFINITION,
    &restart_commit_rejected::DEFINITION,
    &disconnect::DEFINITION,
];

/// The first of [`ALL`] make the default run.
pub const CORE: usize = 5;

pub struct Definition {
    pub name: &'static str,
    pub summary: &'static str,
    pub input: Input,
    /// `None` makes it a timed scenario, which runs alone.
    pub fault: Option<Fault>,
    pub needs_proxy: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    /// The topic is filled before the consumers start.
    Backlog,
    /// Records are produced at a fixed rate while they are consumed.
    Paced,
}

pub struct Fault {
    pub noun: &'static str,
    /// Whether `inject` starts by killing the victim.
    pub kills: bool,
    /// Called at each fault's instant.
    pub inject: fn(&mut dyn Stage, Worker) -> Result<()>,
}

/// One worker process of a trial, by order of starting.
pub type Worker = usize;

/// What a scenario may do. Every wait has a deadline.
pub trait Stage {
    /// Sends SIGKILL and confirms that the worker died of it.
    fn kill(&mut self, worker: Worker) -> Result<()>;

    /// Sends SIGTERM and waits for the worker to close.
    fn stop(&mut self, worker: Worker) -> Result<()>;

    /// Starts a new process in the place of one that has ended.
    fn replace(&mut self, worker: Worker) -> Result<()>;

    fn reject_next_commit(&mut self, worker: Worker) -> Result<()>;

    /// Closes the worker's connections, and refuses new ones for `outage`.
    fn cut(&mut self, worker: Worker, outage: Duration) -> Result<()>;

    /// Waits for the next acknowledged commit, which then counts as the recovery.
    fn await_commit(&mut self) -> Result<()>;
}

impl Definition {
    /// A timed scenario on a backlog, for other definitions to start from.
    const BASE: Self = Self {
        name: "",
        summary: "",
        input: Input::Backlog,
        fault: None,
        needs_proxy: false,
    };

    pub fn info(&self) -> ScenarioInfo {
        ScenarioInfo {
            name: self.name.into(),
            summary: self.summary.into(),
            fault: self.fault.as_ref().map(|fault| fault.noun.into()),
        }
    }
}
