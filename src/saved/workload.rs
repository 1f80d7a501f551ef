//! A cell's workload, as it is saved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::burst::Burst;
use crate::model::pace::Arrivals;
use crate::model::tail::Tails;
use crate::model::workload::*;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::timing::GroupProtocol;

/// Each field is the value in force of the flag with that name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Workload")]
pub struct SavedWorkload {
    pub num_records: Option<u64>,
    pub record_size: u32,
    pub partitions: u32,
    pub consumers: u32,
    pub duration: Option<HumanDuration>,
    pub budget: Option<HumanDuration>,
    pub throughput: u64,
    #[serde(default)]
    pub arrivals: Arrivals,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub burst: Option<Burst>,
    /// `throughput`, if the user gave it.
    pub demand: Option<u64>,
    pub batch_size: u64,
    pub commit_interval: Option<HumanDuration>,
    pub auto_commit_interval: HumanDuration,
    pub handler_time: HumanDuration,
    #[serde(default)]
    pub handler_tail: Tails,
    pub handler_mode: HandlerMode,
    pub handler_threads: Option<u32>,
    pub flush_time: Option<HumanDuration>,
    pub read_ahead: u32,
    pub rtt: HumanDuration,
    pub runs: u32,
    pub faults: u32,
    pub fault_at: Vec<u64>,
    pub crash_point: CrashPoint,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub request_fault: Vec<String>,
    pub commit_error: String,
    pub commit_error_rate: f64,
    pub outage: HumanDuration,
    pub grace_period: HumanDuration,
    pub reset_to: ResetTo,
    pub reset_partitions: Vec<u32>,
    pub auto_offset_reset: OffsetReset,
    pub group_protocol: GroupProtocol,
    pub membership: Option<Membership>,
    pub store: StoreKind,
    /// Flags that reports only pass on.
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

impl TryFrom<&Workload> for SavedWorkload {
    type Error = serde_json::Error;

    /// By name, so that a field which the format needs cannot be renamed or dropped unnoticed.
    fn try_from(workload: &Workload) -> Result<Self, Self::Error> {
        serde_json::from_value(serde_json::to_value(workload)?)
    }
}
