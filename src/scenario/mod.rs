//! What happens to the consumers during a trial: one file each, and one line in [`ALL`].

mod add_partitions;
mod broker_outage;
mod commit_errors;
mod crash;
mod crash_before_first_commit;
mod disconnect;
mod expired;
mod freeze;
mod new_group_id;
mod paced;
mod rebalance;
mod reset;
mod restart;
mod restart_commit_rejected;
mod restart_during_outage;
mod rolling_restart;
mod seek;
mod slow_handler;
mod stage;
mod steady;
mod takeover;
mod transactional_input;

use anyhow::Result;

use crate::model::results::ScenarioInfo;
use crate::model::workload::Workload;
pub use stage::{Stage, Worker};

pub static STEADY: &Definition = &steady::DEFINITION;

pub static ALL: &[&Definition] = &[
    STEADY,
    &paced::DEFINITION,
    &crash::DEFINITION,
    &restart::DEFINITION,
    &restart_commit_rejected::DEFINITION,
    &disconnect::DEFINITION,
    &rebalance::DEFINITION,
    &rolling_restart::DEFINITION,
    &takeover::DEFINITION,
    &freeze::DEFINITION,
    &slow_handler::DEFINITION,
    &commit_errors::DEFINITION,
    &broker_outage::DEFINITION,
    &restart_during_outage::DEFINITION,
    &reset::DEFINITION,
    &seek::DEFINITION,
    &new_group_id::DEFINITION,
    &crash_before_first_commit::DEFINITION,
    &add_partitions::DEFINITION,
    &expired::DEFINITION,
    &transactional_input::DEFINITION,
];

/// The first of [`ALL`] make the default run.
pub const CORE: usize = 5;

pub struct Definition {
    pub name: &'static str,
    pub summary: &'static str,
    pub input: Input,
    /// `None` makes it a timed scenario, which runs alone.
    pub fault: Option<Fault>,
    pub needs: &'static [Need],
    /// Why the embedded broker cannot run it, if it cannot.
    pub beyond_embedded: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    /// The topic is filled before the consumers start.
    Backlog,
    /// As `Backlog`, but written in transactions of which some are aborted.
    Transactions,
    /// Records are produced at a fixed rate while they are consumed.
    Paced,
}

/// What a scenario asks of the trial around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Proxy,
    /// At least two consumers.
    Peers,
    /// Room for two more consumers.
    Newcomers,
    /// One fault a trial, whatever `--faults` says.
    OneFault,
    /// Its fault stalls the workers, so their mean rate says nothing about the machine.
    Stalls,
    /// A commit to reject.
    Rejection,
    /// Commits rejected at `--commit-error-rate`.
    CommitErrors,
    /// A record that can outlast `max.poll.interval.ms`.
    Poison,
    /// No other trial running, where it can kill a broker.
    WholeCluster,
    /// A topic that it may change.
    OwnTopic,
    /// Workers started after the fault use `--auto-offset-reset`.
    ResetPolicy,
    /// Workers use `--auto-offset-reset` from the start, and look out for new partitions.
    NewPartitions,
    /// The fault comes before the first commit.
    EarlyFault,
    /// Workers that seek when asked.
    Seek,
    /// Its trials give the exposure estimate, so they hold a whole commit cycle.
    Exposure,
}

pub type Step = fn(&mut dyn Stage, Worker) -> Result<()>;

pub struct Fault {
    pub noun: &'static str,
    /// Whether `inject` starts by killing the victim.
    pub kills: bool,
    /// Called at each fault's instant.
    pub inject: Step,
    /// Puts the group back as it was, before another fault. What that repeats is no fault's.
    pub restore: Option<Step>,
}

impl Fault {
    const fn new(noun: &'static str, inject: Step) -> Option<Self> {
        Some(Self {
            noun,
            kills: false,
            inject,
            restore: None,
        })
    }

    const CRASH: Self = Self {
        noun: "crash",
        kills: true,
        inject: |stage, victim| {
            stage.kill(victim)?;
            stage.replace(victim)
        },
        restore: None,
    };
}

/// Stops the whole group, does `step`, and starts the group again.
fn while_stopped(stage: &mut dyn Stage, step: fn(&mut dyn Stage) -> Result<()>) -> Result<()> {
    let workers = stage.workers();
    stage.stop(&workers)?;
    step(stage)?;
    workers
        .into_iter()
        .try_for_each(|worker| stage.replace(worker))
}

impl Definition {
    /// A timed scenario on a backlog, for other definitions to start from.
    const BASE: Self = Self {
        name: "",
        summary: "",
        input: Input::Backlog,
        fault: None,
        needs: &[],
        beyond_embedded: None,
    };

    pub fn has(&self, need: Need) -> bool {
        self.needs.contains(&need)
    }

    /// The workload as this scenario runs it.
    pub fn adapt(&self, workload: &Workload) -> Workload {
        let mut workload = workload.clone();
        if self.has(Need::Peers) {
            workload.consumers = workload.consumers.max(2);
        }
        if self.has(Need::OneFault) {
            workload.faults = 1;
            workload.fault_at.truncate(1);
        }
        workload
    }

    /// The most consumers that it has at once.
    pub fn peak_consumers(&self, workload: &Workload) -> u32 {
        self.adapt(workload).consumers + if self.has(Need::Newcomers) { 2 } else { 0 }
    }

    pub fn info(&self) -> ScenarioInfo {
        ScenarioInfo {
            name: self.name.into(),
            summary: self.summary.into(),
            fault: self.fault.as_ref().map(|fault| fault.noun.into()),
        }
    }
}
