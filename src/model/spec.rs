//! Everything about one trial, resolved before it starts and never changed.

use std::collections::BTreeMap;

use commitbench_kafka::payload::{Payload, Records};
use serde::{Deserialize, Serialize};

use super::kinds::{Cadence, Input, Sink};
use super::program::ProgramSpec;
use super::workload::Workload;
use commitbench_core::guarantee::Guarantee;
use commitbench_core::record::Position;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::proxy::ProxyRules;

#[derive(Clone, Serialize, Deserialize)]
pub struct TrialSpec {
    pub strategy: String,
    pub client: String,
    pub scenario: String,
    pub cell: usize,
    pub run: u32,
    pub claims: Guarantee,
    pub cadence: Cadence,
    pub commits_async: bool,
    pub sink: Sink,
    pub can: Capabilities,
    pub workload: Workload,
    /// Handler threads in each worker.
    #[serde(default)]
    pub threads: u32,
    /// For paced input: the records per second that this group reached on a backlog.
    pub capacity: Option<f64>,
    /// Seeds which records are slow.
    pub seed: u64,
    pub input: Input,
    pub topic: String,
    pub group: String,
    /// The consumers' settings, in the client's own names.
    pub settings: BTreeMap<String, String>,
    /// Whether the group is given offsets at the first record, before any worker starts.
    #[serde(default)]
    pub seeds_offsets: bool,
    /// Whether workers that start after a fault go to the end of a partition that has no offset.
    pub resets_to_latest: bool,
    pub session: HumanDuration,
    /// Whether commitbench, and not the user, made the session shorter than Kafka's.
    pub session_is_shortened: bool,
    /// The longest that a healthy group goes without handling a record.
    pub stall_timeout: HumanDuration,
    /// Without rules, workers connect straight to the broker.
    pub proxy: Option<ProxyRules>,
    /// One for each fault.
    pub triggers: Vec<Trigger>,
    /// Whether each fault starts with a SIGKILL.
    pub kills: bool,
    /// How long the record that a fault makes slow takes.
    pub poison_time: Option<HumanDuration>,
    /// Where a reset or a seek goes.
    pub targets: Vec<Position>,
    pub seeks: bool,
    /// Whether a fault may delete records from the topic.
    pub may_expire: bool,
    /// Whether its commit cycles stand for those of a consumer at work.
    pub samples_cycles: bool,
    /// Whether offsets move only by the workers' commits, so that every crash can be computed.
    pub computes_crashes: bool,
    /// Findings that are known before the trial runs.
    pub caveats: Vec<String>,
    #[serde(default)]
    pub program: ProgramSpec,
}

/// What a kind of client can do and can show. These decide what is `unsupported` or `null`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Capabilities {
    /// May join another group, read another topic or start at other offsets than it is given.
    #[serde(default)]
    pub may_ignore_settings: bool,
    /// Seeks, or makes a record slow, when the supervisor asks.
    #[serde(rename = "obeys")]
    pub takes_commands: bool,
    /// Stops at any point of a chosen handler call.
    pub stops_at_calls: bool,
    /// A batch is what one poll returns, so fetches must hold whole batches. Its timer commits only in a poll.
    pub batches_by_fetch: bool,
    /// Starts slowly, and first exercises itself in another group.
    pub warms_up: bool,
    pub reports_assignments: bool,
    pub reports_partition_ends: bool,
    /// Reports the first record's arrival, and not only its completion.
    pub reports_arrival: bool,
    /// Reports every commit, with its offsets.
    pub reports_commits: bool,
    /// Learns the answer to an asynchronous commit as soon as it comes.
    pub times_async_commits: bool,
    /// Learns when a commit on the client's own timer fails.
    pub sees_timer_failures: bool,
    /// Leaves its group and exits with status 0 after SIGTERM, unless commitbench is at fault.
    pub exits_cleanly: bool,
}

/// When a fault comes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    /// At this handler call of the trial, from 1.
    Call(u64),
    /// At a share of a commit cycle, counted from the last of some answered commits.
    Phase {
        share: f64,
        cycle: HumanDuration,
        commits: u64,
    },
    /// As a commit covers a record that is not done. To bring one out, a record is stalled for this long.
    LossWindow {
        #[serde(default)]
        stall: HumanDuration,
    },
    /// At the end of a whole commit cycle, just before its commit.
    Peak { cycle: HumanDuration },
}

impl TrialSpec {
    /// Whether the trial runs the user's own program, and not a built-in strategy.
    pub fn is_program(&self) -> bool {
        self.cadence.is_program()
    }

    /// Makes the trial's records.
    pub fn records<'a>(&self, payload: &'a Payload) -> Records<'a> {
        Records::new(
            payload,
            self.program.ids,
            self.workload.record_size,
            self.seed,
        )
        .with_plain_keys(!self.is_program())
        .with_yields(self.program.habits.yields.clone())
    }

    pub fn fault_calls(&self) -> Vec<u64> {
        let call = |trigger: &Trigger| match trigger {
            Trigger::Call(call) => Some(*call),
            _ => None,
        };
        self.triggers.iter().filter_map(call).collect()
    }

    /// Whether the built-in handler notes the start of each call. A buffering handler's call does no work,
    /// and an exact fault says for itself where in the call it comes.
    pub fn notes_calls(&self) -> bool {
        let workload = &self.workload;
        !workload.mean_handler_time().is_zero()
            && workload.flush_time.is_none()
            && workload.fault_at.is_empty()
    }

    /// Whether commits are checked against the records that are done.
    pub fn checks_commits(&self) -> bool {
        self.triggers
            .iter()
            .any(|trigger| matches!(trigger, Trigger::LossWindow { .. }))
    }

    /// `None` unless the group is a share group.
    pub fn delivery_limit(&self) -> Option<u16> {
        self.proxy.as_ref()?.delivery_limit
    }

    pub fn wire_reports_assignments(&self) -> bool {
        self.proxy
            .as_ref()
            .is_some_and(|rules| rules.reports_assignments)
    }

    /// Whether the proxy sees the commits that count. Those to a database it does not.
    pub fn commits_on_wire(&self) -> bool {
        self.proxy.is_some() && self.sink != Sink::Store
    }

    /// Whether the history shows when each commit came to stand.
    pub fn shows_commits(&self) -> bool {
        self.computes_crashes && (self.commits_on_wire() || self.workers_see_commits())
    }

    /// Whether the workers' own reports say promptly which offsets were committed.
    pub fn workers_see_commits(&self) -> bool {
        self.can.reports_commits && (self.can.times_async_commits || !self.commits_async)
    }
}

#[cfg(any(test, fuzzing))]
impl TrialSpec {
    /// `sync-per-batch` under `steady`, on the default workload.
    pub fn example() -> Self {
        serde_json::from_str(include_str!("../../tests/histories/spec.json")).unwrap()
    }
}
