//! A worker's instructions. They arrive on its standard input, since they may hold secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::time::HumanDuration;
use super::workload::Workload;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub strategy: String,
    pub topic: String,
    pub settings: BTreeMap<String, String>,
    pub workload: Workload,
    pub ledger: PathBuf,
    pub control: PathBuf,
    /// Handler calls of the trial at which a fault is due, ascending.
    pub fault_at: Vec<u64>,
    /// Whether the fault is a SIGKILL, which the worker then sends itself to be exact.
    pub fault_kills: bool,
    /// Seeds which records are slow.
    pub seed: u64,
    /// How long the record that the supervisor poisons takes, in the scenario that has one.
    pub poison_time: Option<HumanDuration>,
    /// Partitions and offsets to seek to when the supervisor asks.
    pub seek_to: Vec<(u32, i64)>,
    pub sink: Option<SinkAddress>,
}

/// Where effects go, for a strategy that has any beside the ledger.
#[derive(Clone, Serialize, Deserialize)]
pub enum SinkAddress {
    Store(StoreAddress),
    Topic {
        name: String,
        settings: BTreeMap<String, String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub enum StoreAddress {
    Sqlite(PathBuf),
    /// The trial's tables start with `prefix`.
    Postgres {
        url: String,
        prefix: String,
    },
}

#[cfg(test)]
impl Job {
    pub fn example() -> Self {
        Self {
            strategy: "auto".into(),
            topic: "input".into(),
            settings: BTreeMap::new(),
            workload: Workload::example(),
            ledger: PathBuf::new(),
            control: PathBuf::new(),
            fault_at: Vec::new(),
            fault_kills: false,
            seed: 1,
            poison_time: None,
            seek_to: Vec::new(),
            sink: None,
        }
    }
}
