//! The parts of a history. What grows with the number of records is in ledgers, on the disk.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::pace::Pace;
use crate::model::spec::{TrialSpec, Trigger};
use commitbench_core::event::{Entry, Event};
use commitbench_core::ledger::Ledger;
use commitbench_core::produced::ProducedRecords;
use commitbench_core::record::{Position, Positions, RecordId, Sample};
use commitbench_core::time::Nanos;
use commitbench_kafka::broker::proxy::Seen;

/// One worker process of a trial, by order of starting.
pub type WorkerId = usize;

#[derive(Clone, Serialize, Deserialize)]
pub struct History {
    pub spec: TrialSpec,
    pub produced: ProducedRecords,
    pub workers: Vec<WorkerHistory>,
    pub faults: Vec<FaultHistory>,
    /// Thinned as the trial grows. The last was taken after every worker had ended.
    pub offsets: Vec<Sample>,
    #[serde(default)]
    pub notes: Notes,
}

/// What only some trials have.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// Why the trial could not be finished.
    pub failure: Option<String>,
    /// Whether commits had passed records that were not done when the trial failed.
    pub has_missing_records: bool,
    /// What a fault saw that the events do not show.
    pub findings: Vec<String>,
    /// The group that replaced the spec's.
    pub new_group: Option<String>,
    pub jumps: Vec<Jump>,
    /// Each partition's first offset when the trial ended.
    pub log_start: Positions,
    pub pace: Option<Pace>,
    /// `None` when the trial was too short to tell.
    pub load: Option<Load>,
    /// The offsets that a database held at the end.
    pub stored_offsets: Positions,
    /// The commits that were checked against the records that were done.
    pub probed_commits: u64,
    /// The commits that covered a record which was not done.
    pub open_windows: u64,
    /// How many of those stood when their worker ended, with the record still not done.
    #[serde(rename = "kills_inside")]
    pub kills_after_early_commit: u64,
    /// Rows that changed on a second delivery, in columns that the query does not select.
    pub hidden_changes: u64,
    pub seen: Seen,
    /// What the database or the output topic held at the end, as `Handled` entries.
    #[serde(skip)]
    pub effects: Entries,
}

#[derive(Clone, Default)]
pub struct Entries(pub Option<Arc<Ledger>>);

impl Entries {
    pub fn iter(&self) -> impl Iterator<Item = Entry> + Clone + '_ {
        self.0.iter().flat_map(|ledger| ledger.entries())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerHistory {
    pub started_at: Nanos,
    /// Each SIGSTOP.
    pub frozen_at: Vec<Nanos>,
    /// The first SIGTERM or SIGKILL.
    pub dismissed_at: Option<Nanos>,
    /// It was still running when the trial ended.
    pub stayed: bool,
    /// It outlasted the grace period, and was killed.
    pub overdue: bool,
    /// How it ended after SIGTERM, if not cleanly.
    pub failed_close: Option<String>,
    pub ended_unasked: bool,
    pub cpu: Option<Nanos>,
    pub peak_memory_bytes: Option<u64>,
    #[serde(skip)]
    pub entries: Entries,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FaultHistory {
    /// `None` for a step that only puts the group back as it was.
    pub trigger: Option<Trigger>,
    pub armed_at: Nanos,
    /// When the trigger came, and which worker it chose.
    pub at: Nanos,
    pub worker: WorkerId,
    /// `None` when the trial failed first.
    pub outcome: Option<Outcome>,
    pub recovered_at: Option<Nanos>,
}

impl FaultHistory {
    /// Whether its trigger came. Until then it has no time.
    pub fn has_begun(&self) -> bool {
        self.at > 0
    }

    /// Whether its trigger is a commit that covers a record which is not done.
    pub fn is_by_commit_check(&self) -> bool {
        matches!(self.trigger, Some(Trigger::LossWindow { .. }))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// What was done, such as "SIGKILL".
    Fired(String),
    /// Why it had no effect.
    Missed(String),
    /// The records ran out, or no commit was made, before the trigger came.
    NotReached,
    /// No commit opened a window in which a crash would lose a record.
    NoWindow,
}

/// A reset or a seek of one partition.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Jump {
    /// How many of the partition's records had been read.
    pub from: u64,
    pub to: Position,
}

/// Shares of a trial's time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Load {
    /// Of one core, by the supervisor: the proxy, the producer and the embedded broker.
    pub harness: f64,
    /// Of all cores, by anything.
    pub machine: Option<f64>,
    /// Of all cores, taken by a hypervisor.
    pub steal: Option<f64>,
    /// For which the supervisor stood still.
    #[serde(default)]
    pub paused: f64,
    /// For which a thread that had woken waited for a core.
    #[serde(default)]
    pub waiting: f64,
    #[serde(default)]
    pub cores: usize,
}

impl WorkerHistory {
    /// Each record that the worker handled, and when.
    pub fn handled(&self) -> impl Iterator<Item = (Nanos, RecordId)> + '_ {
        self.entries.iter().filter_map(|entry| match entry.event {
            Event::Handled(id) => Some((entry.at, id)),
            _ => None,
        })
    }
}

impl History {
    /// The group that the workers were last given.
    pub fn group(&self) -> &str {
        self.notes.new_group.as_ref().unwrap_or(&self.spec.group)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> + '_ {
        self.workers.iter().flat_map(|worker| worker.entries.iter())
    }

    /// The faults whose trigger came, in order of time.
    pub fn struck(&self) -> impl Iterator<Item = &FaultHistory> + Clone {
        self.faults
            .iter()
            .filter(|fault| matches!(fault.outcome, Some(Outcome::Fired(_) | Outcome::Missed(_))))
    }

    /// Whether the fault began with a SIGKILL.
    pub fn is_kill(&self, fault: &FaultHistory) -> bool {
        fault.trigger.is_some() && self.spec.kills || fault.is_by_commit_check()
    }

    /// Whether a commit was seen to pass a record that was not done.
    pub fn has_sign_of_loss(&self) -> bool {
        self.notes.has_missing_records
            || self.notes.open_windows > 0
            || self.struck().any(FaultHistory::is_by_commit_check)
    }

    /// Whether the trial broke off because the records ran out before a fault.
    pub fn ran_out_of_records(&self) -> bool {
        let last = self.faults.last();
        last.is_some_and(|fault| fault.outcome == Some(Outcome::NotReached))
            && self.workers.iter().all(|worker| !worker.stayed)
    }
}
