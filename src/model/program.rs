//! How the user's own programs are started and watched.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ids::Ids;
use super::secret::Secret;
use super::time::HumanDuration;

/// Each placeholder, and the variable that holds its value.
pub const PLACEHOLDERS: [(&str, &str); 4] = [
    ("{bootstrap}", "COMMITBENCH_BOOTSTRAP_SERVERS"),
    ("{topic}", "COMMITBENCH_TOPIC"),
    ("{group}", "COMMITBENCH_GROUP"),
    PROPERTIES,
];
pub const PROPERTIES: (&str, &str) = ("{properties}", "COMMITBENCH_PROPERTIES");

/// Whether the text holds nothing but placeholders and what separates them.
pub fn is_made_of_placeholders(text: &str) -> bool {
    let strip = |text: String, (mark, _): &(&str, &str)| text.replace(mark, "");
    let rest = PLACEHOLDERS.iter().fold(text.to_owned(), strip);
    rest.chars().all(|letter| " ,.:;/_-".contains(letter))
}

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
    pub topic: Option<String>,
    pub group: Option<String>,
    pub port: Option<u16>,
    pub start_timeout: HumanDuration,
}

#[derive(Clone)]
pub struct Command {
    /// For `sh -c`.
    pub line: Secret,
    pub has_placeholders: bool,
    /// As the user wrote it, but for its secrets.
    pub shown: String,
}

impl Programs {
    pub fn polls_effects(&self) -> bool {
        self.effects.as_ref().is_some_and(EffectSource::is_polled)
    }

    /// Whether trials would meet in a topic, a group, a port or a table.
    pub fn take_turns(&self) -> bool {
        matches!(self.effects, Some(EffectSource::Sql(_)))
            || self.topic.is_some()
            || self.group.is_some()
            || self.port.is_some()
    }
}

/// Where the effects of a program that reports nothing are found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EffectSource {
    /// A regular expression for lines of its output.
    Stdout(String),
    Topic(String),
    Sql(String),
}

impl EffectSource {
    /// Whether effects are found some time after they happened, and so cannot be put in order
    /// with commits.
    pub fn is_polled(&self) -> bool {
        !matches!(self, Self::Stdout(_))
    }

    /// Whether every trial's effects go to one place.
    pub fn is_shared(&self) -> bool {
        match self {
            Self::Stdout(_) => false,
            Self::Topic(name) => !name.contains('{'),
            Self::Sql(_) => true,
        }
    }

    /// Whether an effect names its record by partition and offset, and not by id.
    pub fn goes_by_offset(&self) -> bool {
        matches!(self, Self::Stdout(pattern) if pattern.contains("<offset>"))
    }
}

impl FromStr for EffectSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text
            .split_once(':')
            .filter(|(_, rest)| !rest.trim().is_empty())
        {
            Some(("stdout", pattern)) => {
                let regex = regex::Regex::new(pattern).map_err(|error| error.to_string())?;
                let has = |name| regex.capture_names().any(|group| group == Some(name));
                match has("partition") == has("offset") {
                    true => Ok(Self::Stdout(pattern.into())),
                    false => Err("the groups (?<partition>…) and (?<offset>…) go together".into()),
                }
            }
            Some(("topic", name)) => {
                kafka_name(&name.trim().replace("{topic}", "t").replace("{group}", "g"))?;
                Ok(Self::Topic(name.trim().into()))
            }
            Some(("sql", query)) => Ok(Self::Sql(query.into())),
            _ => Err("write stdout:REGEX, topic:NAME or sql:QUERY".into()),
        }
    }
}

impl fmt::Display for EffectSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout(pattern) => write!(f, "stdout:{pattern}"),
            Self::Topic(name) => write!(f, "topic:{name}"),
            Self::Sql(query) => write!(f, "sql:{query}"),
        }
    }
}

/// A name that Kafka allows for a topic, and that is plain text to a shell and in SQL's quotes.
pub fn kafka_name(text: &str) -> Result<String, String> {
    let is_legal = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    (is_legal && (1..=200).contains(&text.len()))
        .then(|| text.into())
        .ok_or_else(|| "write 1 to 200 letters, digits, `.`, `_` or `-`".into())
}

/// The part of a trial's spec that only a program has.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgramSpec {
    pub ids: Ids,
    pub effects: Option<EffectSource>,
    /// From a worker's start until it joins its group.
    pub start_timeout: HumanDuration,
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

/// A program that exits is started again, and the trial goes on until later commits have passed
/// the records that its faults touched.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RecoveryRules {
    /// The longest wait for a commit.
    pub commit_timeout: HumanDuration,
    /// The longest wait for a missing record, which an outbox or a retry may bring back.
    pub patience: HumanDuration,
}

/// What the proxy learnt about a program from its requests.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    /// What its client calls itself and its assignors, which tells its library.
    pub names: BTreeSet<String>,
    /// The groups in which it reads the trial's topic.
    pub groups: BTreeSet<String>,
    /// What else it subscribes to.
    pub other_topics: BTreeSet<String>,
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
