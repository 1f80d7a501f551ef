//! A trial over time. Every series has one value for each of `seconds`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    /// From the trial's first record, ascending. Each fault's instant is among them.
    pub seconds: Vec<f64>,
    /// The first few partitions. `lag` and `exposure` cover all of them.
    pub partitions: Vec<PartitionTimeline>,
    /// Log end less committed offset, as Kafka's tools count it.
    pub lag: Vec<Option<u64>>,
    /// Records that running workers have handled and no acknowledged commit covers: exact at a
    /// fault, and elsewhere the peak since the instant before.
    pub exposure: Vec<u64>,
    /// Start and end of each period in which some partition had no owner.
    pub rebalances: Vec<[f64; 2]>,
    /// The instants are dense for this long before the kill that repeated most, and after its recovery.
    pub close_up_seconds: Option<f64>,
    /// The worker of that kill.
    pub killed: Option<Killed>,
}

/// In records, over all of the worker's partitions. Both are empty where they are not known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Killed {
    /// Up to the kill, those that it had handled. After it, `committed` and those handled again.
    pub handled: Vec<u64>,
    /// Those of them that a crash would not repeat.
    pub committed: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionTimeline {
    pub partition: u32,
    /// The offset of the trial's first record.
    #[serde(default)]
    pub start: i64,
    pub log_end: Vec<Option<i64>>,
    /// The offset after the record that was handled last.
    pub position: Vec<Option<i64>>,
    /// Read from the broker by a client outside the group.
    pub committed: Vec<Option<i64>>,
    /// The offset that a crash at that instant would leave. Empty where it is not known.
    #[serde(default)]
    pub standing: Vec<Option<i64>>,
}
