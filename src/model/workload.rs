//! The settings that shape a trial, with every default filled in.

use super::burst::Burst;
use super::kinds::Cadence;
use super::pace::Arrivals;
use commitbench_core::chance::chance;
use commitbench_core::record::RecordId;
use commitbench_kafka::broker::proxy::request_fault::RequestFault;
use std::time::Duration;

use clap::ValueEnum;
use commitbench_kafka::broker::timing::GroupProtocol;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tail::{Tail, Tails};
use commitbench_core::time::{HumanDuration, Nanos, nanos};

pub const DEFAULT_INTERVAL: HumanDuration = HumanDuration::millis(1000);
/// The flags that shape only what the paced producer sends.
pub const LOAD_FLAGS: [&str; 3] = ["throughput", "arrivals", "burst"];
/// Above what one consumer reaches with no handler at all.
const FASTEST_RATE: f64 = 2e6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// When set, every trial drains this many records. Otherwise trials are limited by time.
    pub num_records: Option<u64>,
    /// Bytes in a record's value.
    pub record_size: u32,
    pub partitions: u32,
    pub consumers: u32,
    /// How long a trial without faults lasts. `null` when it drains `num_records` instead.
    pub duration: Option<HumanDuration>,
    /// When set, the trials of one strategy under one scenario may outlast `duration`, until they
    /// have taken this long in all.
    pub budget: Option<HumanDuration>,
    /// The same under `paced`.
    pub paced_budget: Option<HumanDuration>,
    /// A trial has it only under the scenario `burst`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub burst: Option<Burst>,
    /// The longest that such a trial waits for the lag to drain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain_budget: Option<HumanDuration>,
    /// Records per second from the paced producer.
    pub throughput: u64,
    #[serde(default)]
    pub arrivals: Arrivals,
    /// That rate, if the user gave it. A design must then keep up with it.
    pub demand: Option<u64>,
    pub batch_size: u64,
    pub commit_interval: Option<HumanDuration>,
    pub auto_commit_interval: HumanDuration,
    pub handler_time: HumanDuration,
    /// A share of the records takes longer.
    pub handler_tail: Tails,
    pub handler_mode: HandlerMode,
    /// When set, the handler only buffers, and each batch is written at this cost.
    #[serde(default)]
    pub flush_time: Option<HumanDuration>,
    /// When unset, 1, or 4 for the pool strategies.
    pub handler_threads: Option<u32>,
    /// Records polled before the first of them is handled. 1 is a plain loop.
    pub read_ahead: u32,
    /// Round trip added to the workers' link.
    pub rtt: HumanDuration,
    /// Trials for each strategy: on a backlog without faults, under `paced`, and in a scenario with faults.
    pub runs: u32,
    #[serde(default)]
    pub paced_runs: u32,
    #[serde(default)]
    pub fault_runs: u32,
    /// Faults per trial.
    pub faults: u32,
    /// Handler calls at which faults come, counted from 1. Empty for seeded random instants.
    pub fault_at: Vec<u64>,
    pub crash_point: CrashPoint,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub request_fault: Vec<RequestFault>,
    pub commit_error: String,
    /// The percentage of commits that the scenario `commit-errors` rejects.
    pub commit_error_rate: f64,
    /// How long the broker is unreachable in the scenario `broker-outage`, where it does not kill one.
    pub outage: HumanDuration,
    /// The longest that `crash-aimed` stalls a record.
    #[serde(default)]
    pub stall: HumanDuration,
    /// From SIGTERM to SIGKILL.
    pub grace_period: HumanDuration,
    pub reset_to: ResetTo,
    /// Empty for all of them.
    pub reset_partitions: Vec<u32>,
    /// Applies in the scenarios about where consumption starts.
    pub auto_offset_reset: OffsetReset,
    pub group_protocol: GroupProtocol,
    /// When unset, the client's default or the user's `partition.assignment.strategy`.
    pub membership: Option<Membership>,
    /// Where `external-store` writes.
    pub store: StoreKind,
    /// Whether this trial's consumers form a share group. It is no flag, and no cell has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_partitions: bool,
}

impl Workload {
    /// For the strategies that commit by time alone.
    pub fn interval(&self) -> HumanDuration {
        self.commit_interval.unwrap_or(DEFAULT_INTERVAL)
    }

    /// Those that get a partition.
    pub fn working_consumers(&self) -> u32 {
        working_consumers(self.partitions, self.consumers, self.shares_partitions)
    }

    pub fn mean_handler_time(&self) -> Duration {
        self.handler_tail.mean(self.handler_time.0)
    }

    /// The same records are slow for every strategy, and on every delivery.
    #[inline]
    pub fn handler_time_of(&self, seed: u64, id: RecordId) -> Nanos {
        let slow = (!self.handler_tail.is_empty()).then(|| chance(seed, id.index(self.partitions)));
        nanos(
            slow.and_then(|draw| self.handler_tail.time_for(draw))
                .unwrap_or(self.handler_time.0),
        )
    }

    /// The tails whose records take enough of the time to move a rate.
    pub fn tails_that_affect_throughput(&self) -> Vec<Tail> {
        let least = 0.02 * self.mean_handler_time().as_secs_f64();
        let tails = self.handler_tail.0.iter().copied();
        tails
            .filter(|tail| tail.share * tail.time.0.as_secs_f64() > least)
            .collect()
    }

    /// The longest that an answer may take to come back, beyond the broker's own time.
    pub fn longest_delay(&self) -> Duration {
        let delays = self.request_fault.iter().filter_map(RequestFault::delay);
        self.rtt.0 + delays.max().unwrap_or_default().0
    }

    pub fn handler_p99(&self) -> HumanDuration {
        self.handler_tail.slowest(0.01).unwrap_or(self.handler_time)
    }

    pub fn longest_handler_time(&self) -> Duration {
        self.handler_time
            .max(self.handler_tail.slowest(0.0).unwrap_or_default())
            .0
    }

    /// The records per second that one consumer's handler allows, flushes aside.
    pub fn handler_rate(&self, threads: u32) -> f64 {
        (f64::from(threads.max(1)) / self.mean_handler_time().as_secs_f64()).min(FASTEST_RATE)
    }

    /// The records that end a batch, and the time that does.
    pub fn batch(&self, cadence: Cadence) -> (u64, Option<HumanDuration>) {
        match cadence {
            Cadence::Interval => (u64::MAX, Some(self.interval())),
            // A record must be written before it is committed.
            Cadence::EachRecord if self.flush_time.is_some() => (1, None),
            _ => (self.batch_size, self.commit_interval),
        }
    }

    /// The paced records per second for one consumer.
    pub fn offered_to_each(&self) -> f64 {
        self.throughput as f64 / f64::from(self.working_consumers())
    }

    /// The seconds in which a batch fills, at `rate` records a second.
    pub fn fill_seconds(&self, cadence: Cadence, rate: f64) -> f64 {
        let (size, interval) = self.batch(cadence);
        (size as f64 / rate).min(interval.map_or(f64::MAX, |time| time.0.as_secs_f64()))
    }

    /// Zero for a handler that does not buffer.
    pub fn flush_seconds(&self) -> f64 {
        self.flush_time.unwrap_or_default().0.as_secs_f64()
    }

    /// The seconds from one flush to the next, on a backlog. Zero without flushes.
    pub fn flush_cycle(&self, cadence: Cadence, threads: u32) -> f64 {
        self.flush_time.map_or(0.0, |_| {
            self.fill_seconds(cadence, self.handler_rate(threads)) + self.flush_seconds()
        })
    }

    /// The longest that a consumer with a backlog works without a record being done.
    pub fn longest_gap(&self, cadence: Cadence, threads: u32) -> Duration {
        self.longest_handler_time() + Duration::from_secs_f64(self.flush_cycle(cadence, threads))
    }
}

/// Those that get records.
pub fn working_consumers(partitions: u32, consumers: u32, shares_partitions: bool) -> u32 {
    if shares_partitions {
        consumers
    } else {
        consumers.min(partitions)
    }
}

/// The share of a group's rate that it can keep up. Records go evenly to the partitions, so the
/// consumer that has the most of them falls behind first.
pub fn balance(partitions: u32, consumers: u32, shares_partitions: bool) -> f64 {
    if shares_partitions {
        return 1.0;
    }
    let working = consumers.min(partitions).max(1);
    f64::from(partitions) / f64::from(partitions.div_ceil(working).max(1)) / f64::from(working)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum HandlerMode {
    /// Sleep, like a consumer that waits for a database or another service
    Sleep,
    /// Keep a core busy
    Burn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ResetTo {
    Earliest,
    Latest,
    Offset(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum OffsetReset {
    Earliest,
    Latest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Membership {
    /// Every member gives up all its partitions in each rebalance
    Eager,
    /// Only the partitions that move are given up
    CooperativeSticky,
    /// A restarted member gets its partitions back without a rebalance
    Static,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StoreKind {
    Sqlite,
    Postgresql,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum CrashPoint {
    /// Just before the record's processing finishes
    BeforeHandle,
    /// After the record is processed, and before its offset is committed
    AfterHandle,
    /// After the broker acknowledges the record's commit, if it has one
    AfterCommit,
    /// Inside the next database or Kafka transaction, just before it commits
    MidCommit,
}
