//! What a trial learnt about a user's program.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::workload::OffsetReset;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Program {
    /// As its requests showed. `null` if it was not recognised.
    pub library: Option<Library>,
    /// Whether it commits in transactions.
    pub transacts: bool,
    /// What else it subscribes to.
    pub other_topics: Vec<String>,
    /// Where it began to read, if its group had no offsets.
    pub reset: Option<OffsetReset>,
    /// How often it exited by itself and was started again.
    pub restarts: u64,
    /// Whether later commits passed the records that the faults touched. `null` if that was not waited for.
    pub commits_passed: Option<bool>,
    /// Why lines of its log may die with it.
    pub buffering: Option<String>,
    /// Rows that changed on a second delivery, in columns that the query does not select.
    pub hidden_changes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Library {
    Librdkafka,
    Java,
    Aiokafka,
    /// On aiokafka.
    Faststream,
    KafkaPython,
    FranzGo,
    Sarama,
    KafkaGo,
    Kafkajs,
}

/// How a commit came to pass a record that was not done. The earlier ones need less to go wrong.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A timer or another thread committed in the middle of the work.
    Timer,
    /// The same, or a path that commits first. The history does not tell which.
    InHand,
    /// The broker had not acknowledged the record's output.
    Send,
    /// A later record finished first.
    Overtaken,
    /// The commit came before the work.
    Early,
    /// It committed as it closed.
    Close,
    /// It committed or dropped work in a rebalance.
    Revoke,
    /// It dropped work when a commit was rejected.
    Rejection,
    /// No commit passed the record. A worker began to read beyond it.
    Skip,
}
