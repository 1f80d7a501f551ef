//! How the user's own programs are started and watched.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::effect_source::EffectSource;
use super::habits::{Habits, Step};
use super::placeholder;
use commitbench_core::ids::Ids;
use commitbench_core::secret::Secret;
use commitbench_core::time::HumanDuration;

/// A worker that runs on for this long after it has passed a record no longer has it in hand.
pub const IN_HAND: Duration = Duration::from_secs(1);

/// A run's programs, and what the flags say about them all.
#[derive(Clone, Default)]
pub struct Programs {
    /// By the name of the strategy that each stands as.
    pub commands: BTreeMap<String, Command>,
    /// Values may hold placeholders.
    pub env: BTreeMap<String, Secret>,
    pub effects: Option<EffectSource>,
    pub dead_letters: Option<EffectSource>,
    pub topic: Option<String>,
    pub group: Option<String>,
    pub port: Option<u16>,
    pub start_timeout: HumanDuration,
}

#[derive(Clone)]
pub struct Command {
    /// For `sh -c`.
    pub line: Secret,
    /// As the user wrote it, but for its secrets.
    pub shown: String,
}

impl Programs {
    pub fn polls_effects(&self) -> bool {
        self.effects.as_ref().is_some_and(EffectSource::is_polled)
    }

    /// The places of effects and of dead letters.
    pub fn sources(&self) -> impl Iterator<Item = &EffectSource> {
        self.effects.iter().chain(&self.dead_letters)
    }

    pub fn use_store(&self) -> bool {
        self.mention(placeholder::STORE)
            || self
                .sources()
                .any(|source| matches!(source, EffectSource::Sql(_)))
    }

    /// Whether a command or a variable refers to this placeholder.
    pub fn mention(&self, name: &str) -> bool {
        let lines = self.commands.values().map(|command| &command.line);
        let mut texts = lines.chain(self.env.values());
        texts.any(|text| placeholder::is_in(text.expose(), name))
    }
}

/// The part of a trial's spec that is about a program. A built-in strategy has only `ids` and `reach`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgramSpec {
    pub ids: Ids,
    pub effects: Option<EffectSource>,
    pub dead_letters: Option<EffectSource>,
    pub habits: Habits,
    /// Whether this is the trial that learns them.
    pub learns_habits: bool,
    /// Where its fault strikes, and which of the scenario's trials that makes it.
    pub step: Step,
    pub step_index: usize,
    /// How many steps the scenario strikes, each in a trial of its own.
    pub step_count: usize,
    pub reach: Reach,
    /// From a worker's start until it joins its group. Built-in workers have no timeout of their own.
    pub start_timeout: Option<HumanDuration>,
    pub feed: Option<FeedRules>,
    /// Where it expects its broker.
    pub port: Option<u16>,
    /// Whether its warm-up showed that its logger writes from a queue.
    pub queues_log: bool,
    /// The name that it is given, where it adds to that to name the group that it joins.
    pub given_group: Option<String>,
    /// For a trial that must show that the program got over its faults.
    pub recovery: Option<RecoveryRules>,
    /// Whether only its losses and repeats matter. A dead worker's long session and the last close
    /// are then not waited for.
    pub is_untimed: bool,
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
    /// Its requests pass through the harness, which can stall them and fail them.
    Fail,
}

/// A program that exits is started again, and the trial goes on until later commits have passed
/// the records that its faults touched.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RecoveryRules {
    /// The longest wait for a commit.
    pub commit_timeout: HumanDuration,
    /// The longest wait for a missing record, which an outbox or a retry may bring back.
    pub patience: HumanDuration,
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
