//! The kinds of cadence, sink and input.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How often a strategy commits. Faults are spread over whole cycles of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cadence {
    EachRecord,
    /// By `batch_size`, and by `commit_interval` where that is set.
    EachBatch,
    /// By `commit_interval` alone.
    Interval,
    /// `enable.auto.commit` is on, at `auto_commit_interval`.
    ClientTimer,
    Never,
    /// The user's own program decides.
    Unknown,
}

impl Cadence {
    /// Only a user's own program has a cadence that is not known.
    pub fn is_program(self) -> bool {
        self == Self::Unknown
    }

    /// Whether the built-in loop makes the commits itself.
    pub fn is_by_hand(self) -> bool {
        matches!(self, Self::EachRecord | Self::EachBatch | Self::Interval)
    }
}

/// Where a record's effect goes, beside the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sink {
    None,
    /// A database, which holds the offsets too.
    Store,
    Topic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Input {
    /// The topic is filled before the consumers start.
    Backlog,
    /// As `Backlog`, but written in transactions of which some are aborted.
    Transactions,
    /// Records are produced at a fixed rate while they are consumed.
    Paced,
}
