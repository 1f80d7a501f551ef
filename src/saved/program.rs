//! What a trial learnt about a user's program.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::program::Reach;
use crate::model::workload::OffsetReset;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Program {
    /// As its requests showed. `null` if it was not recognised.
    pub library: Option<Library>,
    /// What else it subscribes to.
    pub other_topics: Vec<String>,
    /// Where it began to read, if its group had no offsets.
    pub reset: Option<OffsetReset>,
    /// How often it exited by itself and was started again.
    pub restarts: u64,
    /// How often it neither went back to work nor exited after a fault, and was restarted.
    pub revivals: u64,
    pub reach: Reach,
    /// Whether it joins a share group.
    pub shares_partitions: bool,
    /// How many steps of a record's work the scenario strikes, each in a trial of its own.
    pub steps: usize,
    /// Further steps, which were too many to try.
    pub steps_left_out: usize,
    /// Where this trial's step goes, if it is a request.
    pub downstream: Option<String>,
    /// The samples of the payload that have no effect when nothing goes wrong.
    pub filtered_samples: usize,
    /// Of one record, when nothing goes wrong.
    pub most_effects: u32,
    /// The other places that get records when nothing goes wrong, and so hold no dead letters.
    pub usual_outputs: Vec<String>,
    /// How many records came to each place for dead letters or retries.
    pub set_aside: BTreeMap<String, u64>,
    /// Those of them that had no effect by the trial's end, apart from the bad record.
    pub left_aside: u64,
    /// What it did with the record that cannot be parsed, if it was sent one.
    pub bad_record: Option<BadRecord>,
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BadRecord {
    /// It had an effect like any other.
    Handled,
    Skipped,
    SetAside,
    /// The program ran on, and never got beyond it.
    Stops,
    /// The program exited at it after every start.
    Exits,
}

/// The failed requests that came before a commit passed a record.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GaveUp {
    pub tries: u64,
    /// From the first try to the last, or to when it stopped waiting for that.
    pub seconds: f64,
    /// How many records the tries were for. It is 1 where they named the record.
    pub records: u64,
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
    /// It gave the record up when its downstream failed or was slow.
    GaveUp,
    /// It dropped sound records with one that cannot be parsed.
    BadRecord,
    /// A share group delivered the record as often as it may.
    Archived,
    /// No commit passed the record. A worker began to read beyond it.
    Skip,
}
