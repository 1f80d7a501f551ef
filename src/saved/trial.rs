//! The outcome of one strategy under one scenario, once. What was not measured is `None`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::distribution::Packed;
use super::program::{Cause, Program};
use super::timeline::Timeline;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub strategy: String,
    pub client: String,
    pub scenario: String,
    /// Index into `cells`.
    pub cell: usize,
    /// Set in a copy: the cell in which the trial really ran. The two cells differ only in swept values that cannot change it.
    pub copied_from_cell: Option<usize>,
    /// Which repeat this is, from 0.
    pub run: u32,
    pub status: Status,
    /// Why the status is not `ok`.
    pub reason: Option<String>,
    /// The trial's consumer group.
    pub group: Option<String>,
    /// What its consumers ran with, in the client's own names, secrets hidden.
    #[serde(default)]
    pub client_settings: BTreeMap<String, String>,
    /// The folder, within the run's, that holds its history and its workers' output.
    #[serde(default)]
    pub history: Option<String>,
    /// By partition, as the broker gave them after the last worker had closed.
    pub committed_offsets: Vec<Option<i64>>,
    /// Records produced.
    pub records: Option<u64>,
    /// Handler completions, repeats included.
    pub handled: Option<u64>,
    /// Handler completions beyond the first for a record, intended replays aside.
    pub duplicates: Option<u64>,
    /// Produced, never handled, and never to be delivered again.
    pub lost: Option<u64>,
    /// Whether its losses, real or computed, are lines that a program's log lacked. The lines may have
    /// been in a logger's buffer, so they prove no loss.
    #[serde(default)]
    pub lines_missing: bool,
    /// Produced and not yet handled when the trial ended. The group would still deliver them.
    pub unseen: Option<u64>,
    /// Repeats that a reset or a seek asked for.
    pub replayed: Option<u64>,
    /// Passed over because a reset or a seek asked for it.
    pub skipped: Option<u64>,
    /// Deleted by the broker before they were read.
    pub expired: Option<u64>,
    /// For a strategy whose effect is a row or an output record: what was found there afterwards.
    pub effects: Option<Effects>,
    /// Whether the trial bore out the strategy's claim. `null` when it claims nothing.
    pub verdict: Option<Verdict>,
    /// The first of the lost records.
    pub lost_records: Vec<LostRange>,
    /// Distinct records over `window`, or over `elapsed_seconds` in a trial that has none.
    pub records_per_second: Option<f64>,
    /// From the first record until the last is handled and outstanding commits are answered.
    pub elapsed_seconds: Option<f64>,
    /// The part of a trial on a backlog, without faults, that was timed.
    pub window: Option<Window>,
    /// The mean time from one completion to the next in one worker, slow records at their true share.
    pub seconds_per_record: Option<f64>,
    /// For paced input: the records per second that the same group reached on a backlog.
    pub capacity: Option<f64>,
    /// What upset its timings, such as a pause.
    pub disturbed_by: Option<String>,
    /// What it held too little of, for its rate or its latency to be trusted.
    pub too_short_for: Option<String>,
    /// As the workers saw them.
    pub commits: Option<Commits>,
    /// As the proxy saw them, the client's own retries included. `null` without a proxy.
    pub wire_commits: Option<Commits>,
    /// Of the whole group, over whole commit cycles. `null` when the trial held none.
    pub commits_per_second: Option<f64>,
    /// What a crash of one worker would do at every instant. `null` where it could not be computed.
    #[serde(default)]
    pub every_crash: Option<EveryCrash>,
    /// For a trial whose commits were checked as they left.
    pub probes: Option<Probes>,
    /// For a backlog that was topped up as it was read.
    pub feed: Option<Feed>,
    /// How records were lost or could be, or how they were repeated against the claim.
    #[serde(default)]
    pub witness: Option<Witness>,
    /// Records that a crash of one worker would replay, each counted for the nanoseconds that it
    /// lasted, over whole commit cycles. `steady`, `paced` and `crash` only.
    pub exposure: Option<Packed>,
    /// Kept for the first run of each strategy and scenario.
    pub timeline: Option<Timeline>,
    pub latency_ns: Latencies,
    /// How end-to-end latency went over the trial.
    pub paced: Option<Paced>,
    /// Under the scenario `burst`.
    pub burst: Option<BurstLag>,
    /// Those that fired.
    pub faults: Vec<FaultOutcome>,
    /// Those that were armed and did not fire.
    #[serde(default)]
    pub missed_faults: u32,
    /// What was learnt about a user's program.
    pub program: Option<Program>,
    /// From starting the first worker to its first record.
    pub join_seconds: Option<f64>,
    /// The longest that a worker took from being told to stop until it had closed.
    pub close_seconds: Option<f64>,
    /// User and system time of all workers.
    pub cpu_seconds: Option<f64>,
    /// Peak anonymous memory of the largest worker, sampled.
    pub peak_memory_bytes: Option<u64>,
    /// The most trials that were allowed to run at once, this one included.
    pub overlap: u32,
    /// Earlier attempts that were disturbed and run again: the most duplicates of any one fault in each.
    #[serde(default)]
    pub reruns: Vec<u64>,
    /// Sentences on what happened that the figures do not show.
    pub findings: Vec<String>,
}

impl Trial {
    /// For a trial whose counts stand although it was disturbed.
    pub fn forget_timings(&mut self) {
        (self.records_per_second, self.elapsed_seconds, self.window) = (None, None, None);
        (self.seconds_per_record, self.commits_per_second) = (None, None);
        (self.latency_ns, self.exposure, self.close_seconds) = (Latencies::default(), None, None);
        (self.paced, self.burst) = (None, None);
        for fault in &mut self.faults {
            (fault.recovery_seconds, fault.idle_seconds) = (None, None);
        }
    }

    /// Whether it lost records, or a crash at some instant would have.
    pub fn could_lose(&self) -> bool {
        self.lost > Some(0) || self.every_crash.is_some_and(|every| every.worst_lost > 0)
    }

    /// The most of its own records that a killed worker could repeat. Without the wire, the
    /// workers' reports give a figure that may be a little high.
    pub fn own_peak(&self) -> Option<u64> {
        let reported = self.exposure.as_ref().map(|all| all.max);
        self.every_crash
            .map(|every| every.worst_duplicates)
            .or(reported)
    }

    /// The kill that its timeline shows in close-up.
    pub fn worst_kill(&self) -> Option<&FaultOutcome> {
        let kills = self.faults.iter().filter(|fault| fault.is_kill);
        kills.max_by_key(|kill| kill.duplicates)
    }

    /// The most duplicates of one fault. Those that cannot be split between faults count as one's.
    pub fn worst_duplicates(&self) -> Option<u64> {
        let completed = self.faults.iter().map(|fault| fault.duplicates);
        let outside = self
            .duplicates
            .map(|all| completed.fold(all, u64::saturating_sub));
        let each = self.faults.iter().map(FaultOutcome::repeated_calls);
        // Effects that are the trial's own reports can be split.
        let effects = self
            .effects
            .filter(|_| self.feed.is_none())
            .map(|effects| effects.duplicates);
        effects
            .or(each.max().max(outside))
            .max(self.reruns.iter().copied().max())
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    #[default]
    Ok,
    /// This broker cannot answer honestly.
    Unsupported,
    /// A fault was missed, the trial stalled, or a worker died unasked.
    Inconclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// Nothing in this trial went against the claim, which does not prove it.
    Confirmed,
    Refuted,
}

/// The timed part of a paced trial, cut into batches of equal time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Paced {
    pub seconds: f64,
    /// Of each batch that has samples.
    pub p99_ns: Vec<u64>,
    /// Whether latency was still rising at the end.
    pub is_rising: bool,
}

/// The lag around a burst: the records that had been sent and were not yet handled. Times are in seconds from the burst's start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BurstLag {
    /// The mean before the burst.
    pub usual: f64,
    pub peak: u64,
    /// From the burst's end until 99% of the lag above `usual` was gone. `null` if the trial ended first.
    pub drain_seconds: Option<f64>,
    /// From the burst's end until the producer stopped.
    pub watched_seconds: f64,
    /// Pairs of time and lag: the highest lag in each short stretch of the trial.
    pub series: Vec<(f64, u64)>,
}

/// It opens once every worker is at work, and closes before the first of them stops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    pub seconds: f64,
    pub records: u64,
    /// Whole commit cycles, of all workers. 0 where the loop makes no commits to count by.
    pub cycles: u64,
    /// Inside commit calls. `null` for a user's program.
    pub blocked_ns_per_record: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Effects {
    pub written: u64,
    pub duplicates: u64,
    pub lost: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EveryCrash {
    /// Of the killed worker's own handler runs.
    pub worst_duplicates: u64,
    pub worst_lost: u64,
    /// Of the workers' time, from 0 to 1.
    pub share_losing: f64,
    /// The accepted commits that these figures rest on.
    pub commits: u64,
    /// Stretches from one commit to the next throughout which a worker was at work.
    #[serde(default)]
    pub cycles: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Witness {
    /// Whether the records are lost, rather than repeated.
    pub is_loss: bool,
    /// Whether the worker really ended at that instant.
    pub happened: bool,
    /// The first of them.
    pub records: Vec<LostRange>,
    /// The few events around it, as sentences.
    pub events: Vec<String>,
    /// Of a real loss by a user's program.
    pub cause: Option<Cause>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Feed {
    /// The most records that were added in a second.
    pub per_second: u64,
    /// The records that waited in each partition.
    pub lead: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Probes {
    /// Those that were checked against the records that were done.
    pub commits: u64,
    /// Those that covered a record which was not done.
    pub ahead_of_effects: u64,
    /// Those of them after which the worker ended, with the record still not done, and was started again.
    #[serde(default)]
    #[serde(rename = "kills_inside")]
    pub kills_after_early_commit: u64,
}

/// What the history says that a kill repeats of the worker's own records, and loses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Computed {
    pub duplicates: u64,
    pub lost: u64,
}

/// Consecutive records of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LostRange {
    pub partition: u32,
    pub first_offset: i64,
    pub last_offset: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Commits {
    /// Those neither acknowledged nor failed were in flight when their worker died.
    pub requested: u64,
    pub acknowledged: u64,
    pub failed: u64,
    /// Failures by Kafka error name.
    pub errors: BTreeMap<String, u64>,
    /// The most that one worker had unanswered at once.
    pub max_in_flight: Option<u64>,
    /// Acknowledged commits that moved a partition's offset back, unasked.
    pub backwards: Option<u64>,
}

impl Commits {
    /// `error` is the name of the error, for commits that failed.
    pub fn count_answers(&mut self, error: Option<String>, count: u64) {
        match error {
            None => self.acknowledged += count,
            Some(name) => {
                self.failed += count;
                *self.errors.entry(name).or_default() += count;
            }
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Latencies {
    /// Request to answer, as the worker saw it. `null` for commits on the client's own timer.
    pub commit: Option<Packed>,
    /// Request to answer, as the proxy saw it, added round trip included.
    pub wire_commit: Option<Packed>,
    /// Time that the consume loop spent inside each commit call.
    pub blocked: Option<Packed>,
    /// From one handler completion to the next, in one worker.
    pub per_record: Option<Packed>,
    /// From the intended send time to the handler's completion. Paced input only, without its first tenth.
    pub end_to_end: Option<Packed>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Fault")]
pub struct FaultOutcome {
    /// What was done, such as "SIGKILL".
    pub action: String,
    /// Whether it began with SIGKILL.
    #[serde(default)]
    pub is_kill: bool,
    /// From the trial's first record.
    pub at_seconds: f64,
    pub duplicates: u64,
    /// Handler calls that a kill cut short, and that were made again. They never completed, so `duplicates`
    /// leaves them out. Reports add the two.
    #[serde(default)]
    pub interrupted: u64,
    /// The part of `duplicates` that workers other than the one hit had handled first.
    #[serde(default)]
    pub survivors_duplicates: Option<u64>,
    pub lost: u64,
    /// For a kill, where every crash could be computed.
    #[serde(default)]
    pub computed: Option<Computed>,
    /// Until every partition had an owner again and a record was handled; after a fault on the
    /// link or the broker, also until a commit succeeded.
    pub recovery_seconds: Option<f64>,
    /// The longest that a partition went without a working owner. `null` when none changed hands.
    pub idle_seconds: Option<f64>,
}

impl FaultOutcome {
    /// The handler calls that were made again.
    pub fn repeated_calls(&self) -> u64 {
        self.duplicates.saturating_add(self.interrupted)
    }

    /// Those that the worker which was hit had made first.
    pub fn own_duplicates(&self) -> u64 {
        self.repeated_calls()
            .saturating_sub(self.survivors_duplicates.unwrap_or(0))
    }
}
