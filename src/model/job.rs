//! A worker's instructions. They arrive on its standard input, since they may hold secrets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::spec::TrialSpec;
use commitbench_core::secret::Secret;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub spec: TrialSpec,
    /// The spec's settings, with this worker's own address, group and identity.
    pub settings: BTreeMap<String, String>,
    /// The settings for a warm-up, in the workers that get one.
    pub warm_up: BTreeMap<String, String>,
    /// The user's settings as they were written.
    #[serde(skip)]
    pub written: BTreeMap<String, String>,
    pub ledger: PathBuf,
    pub control: PathBuf,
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
        #[serde(serialize_with = "Secret::expose_to")]
        url: Secret,
        prefix: String,
    },
}

impl Job {
    /// For a trial whose files are in `folder`.
    pub fn new(spec: TrialSpec, folder: &Path) -> Self {
        let mut settings = spec.settings.clone();
        settings.insert("group.id".into(), spec.group.clone());
        Self {
            spec,
            settings,
            warm_up: BTreeMap::new(),
            written: BTreeMap::new(),
            ledger: folder.join("ledger"),
            control: folder.join("control"),
            sink: None,
        }
    }

    /// Where the worker's output goes.
    pub fn log(&self) -> PathBuf {
        self.ledger.with_extension("log")
    }
}
