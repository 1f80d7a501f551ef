//! What a trial learnt about a user's program.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::program::Reach;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Program {
    /// As its requests showed. `null` if it was not recognised.
    pub library: Option<Library>,
    pub reach: Reach,
    /// Whether it joins a share group.
    pub shares_partitions: bool,
    /// The samples of the payload that have no effect when nothing goes wrong.
    pub filtered_samples: usize,
    /// Of one record, when nothing goes wrong.
    pub most_effects: u32,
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
    /// It dropped work when a commit was rejected.
    Rejection,
    /// A share group delivered the record as often as it may.
    Archived,
    /// No commit covered the record. A worker began to read beyond it.
    Skip,
    /// A cause that only an earlier release could give.
    #[serde(other)]
    Other,
}
