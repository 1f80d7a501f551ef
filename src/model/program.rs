//! How the user's own programs are started and watched.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::habits::ServiceProfile;
use commitbench_core::ids::Ids;
use commitbench_core::time::HumanDuration;
use commitbench_service::source::EffectSource;

/// A worker that runs on for this long after it has covered a record no longer has it in hand.
pub const IN_HAND: Duration = Duration::from_secs(1);

/// The part of a trial's spec that is about a program. A built-in strategy has only `ids` and `reach`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgramSpec {
    pub ids: Ids,
    pub effects: Option<EffectSource>,
    pub habits: ServiceProfile,
    /// Whether this is the trial that learns them.
    pub learns_habits: bool,
    pub reach: Reach,
    /// From a worker's start until it joins its group. Built-in workers have no timeout of their own.
    pub start_timeout: Option<HumanDuration>,
    pub feed: Option<FeedRules>,
}

/// What can be done to a program's work.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    /// Its rows are in a PostgreSQL that it reaches by itself.
    Bypassed,
    /// Its effects can only be read.
    Watch,
    #[default]
    Stall,
    /// Its requests pass through commitbench, which can stall them one by one.
    #[serde(rename = "fail")]
    Proxied,
}

impl ProgramSpec {
    pub fn polls_effects(&self) -> bool {
        self.effects.as_ref().is_some_and(EffectSource::is_polled)
    }

    pub fn reads_log(&self) -> bool {
        matches!(self.effects, Some(EffectSource::Stdout(_)))
    }
}

/// A backlog that is topped up as it is read. Each figure is for one partition.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FeedRules {
    /// Records that wait ahead of the consumer.
    pub lead: u64,
    /// The most that are added in a second.
    pub per_second: f64,
    /// The most that the partition gets in all.
    pub most: u64,
}
