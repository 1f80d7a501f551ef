//! A worker's instructions. They arrive on its standard input, since they may hold secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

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
}
