//! What a scenario and a fault are, and what every fault's file imports.

pub use anyhow::Result;

pub use crate::history::{Outcome, WorkerId};
use crate::model::kinds::Input;
use crate::model::workload::{CrashPoint, Workload};
pub use crate::runner::Runner;
use commitbench_core::os::clock;
use commitbench_core::time::{Nanos, nanos};
pub use commitbench_kafka::broker::Topic;

pub struct Scenario {
    pub name: &'static str,
    pub summary: &'static str,
    pub in_default_run: bool,
    pub input: Input,
    /// `None` makes it a timed scenario.
    pub fault: Option<Fault>,
    pub needs: &'static [Need],
    /// The flags that only scenarios like this one use.
    pub flags: &'static [&'static str],
    /// Why the embedded broker cannot run it, if it cannot.
    pub refusal_on_embedded: Option<&'static str>,
}

/// What a scenario asks of the trial around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Proxy,
    /// Kafka's usual session, since a shorter one could evict a worker and so change the counts.
    FullSession,
    /// Kafka's usual session under static membership, where a worker must be back before it ends.
    Restarts,
    /// At least two.
    TwoConsumers,
    /// Partitions for two consumers that join later.
    TwoMoreConsumers,
    /// One fault a trial, whatever `--faults` says.
    OneFault,
    /// The fault holds the workers up, so their mean rate says nothing about the machine.
    UnevenRate,
    /// A commit to reject.
    Rejection,
    /// Commits rejected at `--commit-error-rate`.
    CommitErrors,
    /// A record that can outlast `max.poll.interval.ms`.
    SlowRecord,
    /// No other trial running, where it can kill a broker.
    WholeCluster,
    /// A topic that it may change.
    OwnTopic,
    /// Workers started after the fault use `--auto-offset-reset`.
    ResetPolicy,
    /// Workers that can be given another group.
    NewGroup,
    /// Workers use `--auto-offset-reset` from the start, and look out for new partitions.
    NewPartitions,
    /// The fault comes before the first commit.
    EarlyFault,
    /// Offsets to move the group to.
    Reset,
    /// Its faults come at the worst instants, whatever the flags say.
    Aim,
    /// Partitions that each have one owner.
    Owners,
    /// Workers that seek when asked.
    Seek,
    /// A whole commit cycle in each trial, since its cycles are taken as typical of a busy consumer.
    Cycles,
    /// A burst in its paced input.
    Burst,
}

/// Called at a fault's instant, with the worker that the trigger chose.
pub type Action = fn(&mut Runner, &Topic, WorkerId) -> Result<Outcome>;

pub struct Fault {
    pub noun: &'static str,
    /// Whether `act` starts by killing the worker.
    pub kills: bool,
    pub act: Action,
    /// Puts the group back as it was, before another fault. Its duplicates count against no fault.
    pub restore: Option<Action>,
}

impl Fault {
    pub(super) const fn new(noun: &'static str, act: Action) -> Option<Self> {
        Some(Self {
            noun,
            kills: false,
            act,
            restore: None,
        })
    }
}

/// What came of waiting for a trigger.
pub enum Due {
    At(Nanos, WorkerId),
    Never(Outcome),
}

/// Whether the records have run out. A program may commit far ahead of its handler, so its effects must have stopped too.
pub fn has_run_out(runner: &Runner) -> bool {
    let quiet = 250_000_000 + nanos(2 * runner.spec.workload.handler_time.0);
    runner.group.is_drained()
        && (!runner.spec.is_program() || clock::now() > runner.group.last_handled() + quiet)
}

pub fn fired(action: &str) -> Result<Outcome> {
    Ok(Outcome::Fired(action.into()))
}

pub fn missed(why: &str) -> Result<Outcome> {
    Ok(Outcome::Missed(why.into()))
}

impl Scenario {
    /// A timed scenario on a backlog, for other scenarios to start from.
    pub(super) const BASE: Self = Self {
        name: "",
        summary: "",
        in_default_run: false,
        input: Input::Backlog,
        fault: None,
        needs: &[],
        flags: &[],
        refusal_on_embedded: None,
    };

    pub fn has(&self, need: Need) -> bool {
        self.needs.contains(&need)
    }

    /// Whether each fault starts with a SIGKILL.
    pub fn kills(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.kills)
    }

    /// Whether only the workers' commits move the group's offsets.
    pub fn leaves_offsets_alone(&self) -> bool {
        ![Need::Reset, Need::Seek, Need::OwnTopic, Need::ResetPolicy]
            .iter()
            .any(|&need| self.has(need))
    }

    /// The workload as this scenario runs it.
    pub fn adapt(&self, workload: &Workload) -> Workload {
        let mut workload = workload.clone();
        workload.burst.take_if(|_| !self.has(Need::Burst));
        if self.has(Need::TwoConsumers) {
            workload.consumers = workload.consumers.max(2);
        }
        if self.has(Need::Aim) {
            (workload.faults, workload.crash_point) = (2, CrashPoint::AfterHandle);
            workload.fault_at.clear();
        }
        if self.has(Need::OneFault) {
            workload.faults = 1;
            workload.fault_at.truncate(1);
        }
        workload
    }

    /// The most consumers that it has at once.
    pub fn peak_consumers(&self, workload: &Workload) -> u32 {
        let later = 2 * u32::from(self.has(Need::TwoMoreConsumers));
        self.adapt(workload).consumers + later
    }
}
