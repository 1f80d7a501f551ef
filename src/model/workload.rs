//! The settings that shape a trial, with every default filled in.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::time::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workload {
    /// When set, every trial drains this many records. Otherwise trials are limited by time.
    pub num_records: Option<u64>,
    /// Bytes in a record's value.
    pub record_size: u32,
    pub partitions: u32,
    pub consumers: u32,
    /// How long a trial without faults lasts. `null` when it drains `num_records` instead.
    pub duration: Option<Span>,
    /// Records per second from the paced producer.
    pub throughput: u64,
    pub batch_size: u64,
    pub commit_interval: Option<Span>,
    pub auto_commit_interval: Span,
    pub handler_time: Span,
    /// Round trip added to the workers' link.
    pub rtt: Span,
    /// Trials per strategy and scenario.
    pub runs: u32,
    /// Faults per trial.
    pub faults: u32,
    /// Handler calls at which faults come, counted from 1. Empty for seeded random instants.
    pub fault_at: Vec<u64>,
    pub crash_point: CrashPoint,
    /// Commit requests to reject, counted from 1.
    pub fail_commit: Vec<u64>,
    pub commit_error: String,
    pub group_protocol: GroupProtocol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum CrashPoint {
    /// The record is polled and its handler has had no effect yet
    BeforeHandle,
    /// The handler is done and nothing is committed for it
    AfterHandle,
    /// Any commit that the strategy makes at that record is answered
    AfterCommit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum GroupProtocol {
    /// Members agree on the assignment through JoinGroup and SyncGroup
    Classic,
    /// The broker assigns partitions (KIP-848)
    Consumer,
}

#[cfg(test)]
impl Workload {
    pub fn example() -> Self {
        Self {
            num_records: None,
            record_size: 100,
            partitions: 3,
            consumers: 1,
            duration: Some(Span::millis(1000)),
            throughput: 200,
            batch_size: 100,
            commit_interval: None,
            auto_commit_interval: Span::millis(5000),
            handler_time: Span::millis(1),
            rtt: Span::millis(2),
            runs: 6,
            faults: 2,
            fault_at: Vec::new(),
            crash_point: CrashPoint::AfterHandle,
            fail_commit: Vec::new(),
            commit_error: "REBALANCE_IN_PROGRESS".into(),
            group_protocol: GroupProtocol::Classic,
        }
    }
}
