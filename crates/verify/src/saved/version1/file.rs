//! The fields of format 1 that a verdict rests on.

use std::collections::BTreeMap;

use serde::Deserialize;

use commitbench_core::guarantee::Guarantee;
use commitbench_core::time::HumanDuration;

#[derive(Deserialize)]
pub struct Service {
    pub claims: Guarantee,
    pub command: String,
    pub effects: Option<String>,
}

#[derive(Deserialize)]
pub struct Workload {
    pub partitions: u32,
    pub consumers: u32,
    pub throughput: u64,
    /// `throughput`, if the user gave it.
    pub demand: Option<u64>,
    pub stall: Option<String>,
}

#[derive(Deserialize)]
pub struct Limits {
    pub max_duplicates: Option<u64>,
    pub max_lost: Option<u64>,
    pub min_throughput: Option<f64>,
    pub max_p99: Option<HumanDuration>,
}

#[derive(Deserialize)]
pub struct Scenario {
    pub name: String,
    pub summary: String,
    pub fault: Option<String>,
    pub is_aimed: bool,
    pub seeks_loss_only: bool,
    pub has_no_verdict: bool,
    #[serde(skip)]
    pub ok: Vec<Trial>,
    /// Its unsupported and inconclusive trials.
    #[serde(skip)]
    pub left_out: Vec<Trial>,
}

#[derive(Deserialize)]
pub struct Trial {
    pub scenario: String,
    pub step: u64,
    pub status: Status,
    pub reason: Option<String>,
    pub history: Option<String>,
    pub handled: Option<u64>,
    pub duplicates: Option<u64>,
    pub lost: Option<u64>,
    pub unseen: Option<u64>,
    pub effects: Option<Counts>,
    pub verdict: Option<Verdict>,
    pub lost_records: Vec<Range>,
    pub records_per_second: Option<f64>,
    pub capacity: Option<f64>,
    pub too_short_for: Option<String>,
    pub wire_commits: Option<Commits>,
    pub commits_per_second: Option<f64>,
    pub every_crash: Option<EveryCrash>,
    pub probes: Option<Probes>,
    pub feed: Option<serde::de::IgnoredAny>,
    pub witness: Option<Witness>,
    pub exposure: Option<Packed>,
    pub latency_ns: BTreeMap<String, Option<Packed>>,
    pub faults: Vec<Fault>,
    pub missed_faults: u64,
    pub nothing_to_strike: Option<String>,
    pub program: Option<Program>,
    /// The most duplicates of one fault, in each attempt that was run again.
    pub reruns: Vec<u64>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Unsupported,
    Inconclusive,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Confirmed,
    Refuted,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Counts {
    pub duplicates: u64,
    pub lost: u64,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Commits {
    pub requested: u64,
    pub acknowledged: u64,
}

/// What a crash at the worst instant was computed to do.
#[derive(Clone, Copy, Deserialize)]
pub struct EveryCrash {
    pub worst_duplicates: u64,
    pub worst_lost: u64,
    pub cycles: u64,
}

/// Counts of the commits that were checked as they left.
#[derive(Clone, Copy, Deserialize)]
pub struct Probes {
    pub commits: u64,
    pub ahead_of_effects: u64,
    #[serde(rename = "kills_inside")]
    pub kills_after_early_commit: u64,
}

#[derive(Deserialize)]
pub struct Packed {
    pub max: u64,
    /// Base64 of HdrHistogram's compressed V2 encoding.
    pub hdr: String,
}

#[derive(Deserialize)]
pub struct Fault {
    pub is_kill: bool,
    pub duplicates: u64,
    pub survivors_duplicates: Option<u64>,
    pub computed: Option<Counts>,
}

#[derive(Deserialize)]
pub struct Witness {
    pub is_loss: bool,
    pub happened: bool,
    pub records: Vec<Range>,
    pub events: Vec<String>,
    pub cause: Option<String>,
    pub gave_up: Option<GaveUp>,
}

#[derive(Deserialize)]
pub struct Range {
    pub partition: u32,
    pub first_offset: i64,
    pub last_offset: i64,
}

#[derive(Clone, Copy, Deserialize)]
pub struct GaveUp {
    pub tries: u64,
    pub seconds: f64,
    pub records: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Program {
    pub other_topics: Vec<String>,
    pub reset: Option<String>,
    pub restarts: u64,
    pub revivals: u64,
    pub reach: String,
    pub shares_partitions: bool,
    pub steps: usize,
    pub steps_left_out: u64,
    pub filtered_samples: u64,
    pub set_aside: BTreeMap<String, u64>,
    pub left_aside: u64,
    pub bad_record: Option<String>,
    pub commits_passed: Option<bool>,
    pub buffering: Option<String>,
    pub hidden_changes: u64,
}
