//! A trial's own part of the cluster. A program sees it as a whole cluster, under the names that it uses anyway.
//!
//! Its input and its group stand for the trial's. Every other topic, group and transactional id gets a prefix.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result};

use super::shift::Shift;
use crate::broker::{Broker, Topic};
use commitbench_core::os::{clock, locked};
use commitbench_core::time::Nanos;

/// Kafka Streams makes these itself, and checks how they were made.
const MADE_BY_STREAMS: [&str; 2] = ["-changelog", "-repartition"];

#[derive(Default)]
pub struct Namespace {
    /// What the program calls the trial's topic and the trial's group.
    pub input: String,
    pub group: String,
    real_input: String,
    prefix: String,
    /// The user's own topics, which keep their names.
    lent: Vec<String>,
    pub(super) shift: Option<Shift>,
    /// For the topics that it makes.
    partitions: u32,
    /// Weak, as a connection must not keep a broker of our own running.
    broker: Weak<Broker>,
    /// Later versions of a fetch name a topic by its id alone.
    pub(super) names_by_id: Mutex<HashMap<u128, String>>,
    readings: Mutex<Readings>,
    /// The real names of the topics that it has tried to make.
    made: Mutex<BTreeSet<String>>,
    making: Mutex<()>,
}

/// A topic that the program reads, in the program's own names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reading {
    pub topic: String,
    /// A fetch names no group.
    pub group: Option<String>,
    pub is_share: bool,
}

#[derive(Clone, Default)]
pub struct Readings {
    pub all: BTreeSet<Reading>,
    pub changed_at: Nanos,
}

impl Namespace {
    pub fn new(topic: &Topic, input: String, group: String, lent: Vec<String>) -> Self {
        Self {
            input,
            group,
            real_input: topic.name.clone(),
            prefix: topic.broker.new_prefix(),
            lent,
            partitions: topic.partitions,
            broker: Arc::downgrade(&topic.broker),
            ..Self::default()
        }
    }

    /// Gives the input offsets that no other trial has.
    pub fn shift_offsets(&mut self) {
        self.shift = Some(Shift::random());
    }

    /// Whether the program has used an offset that it had from another trial.
    pub fn has_seen_another_trials_offset(&self) -> bool {
        self.shift
            .as_ref()
            .is_some_and(Shift::saw_another_trials_offset)
    }

    /// On no cluster, for tests and the fuzzer. The program's `orders` is the topic `in`, and `lent` is lent.
    pub(super) fn example() -> Self {
        Self {
            input: "orders".into(),
            group: "billing".into(),
            real_input: "in".into(),
            prefix: "trial.".into(),
            lent: vec!["lent".into()],
            ..Self::default()
        }
    }

    pub fn readings(&self) -> Readings {
        locked(&self.readings).clone()
    }

    pub(super) fn note(&self, reading: Reading) {
        let mut readings = locked(&self.readings);
        if readings.all.insert(reading) {
            readings.changed_at = clock::now();
        }
    }

    pub(super) fn prefixed(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub(super) fn unprefixed<'a>(&self, real: &'a str) -> &'a str {
        real.strip_prefix(&self.prefix).unwrap_or(real)
    }

    /// The cluster's name for one of the program's topics.
    pub(super) fn real_topic(&self, name: &str) -> String {
        match name {
            _ if name == self.input => self.real_input.clone(),
            _ if self.lent.iter().any(|lent| lent == name) => name.into(),
            _ => self.prefixed(name),
        }
    }

    /// The program's name for one of the cluster's topics.
    pub(super) fn own_topic<'a>(&'a self, real: &'a str) -> &'a str {
        match real == self.real_input {
            true => &self.input,
            false => self.unprefixed(real),
        }
    }

    /// The topics that the program can see.
    pub(super) fn topics(&self) -> Vec<String> {
        let mut known = BTreeSet::from_iter(locked(&self.names_by_id).values().cloned());
        known.insert(self.input.clone());
        Vec::from_iter(known)
    }

    /// Whether a topic that the program asks about is yet to be made for it.
    pub(super) fn lacks(&self, real: &str) -> bool {
        real.starts_with(&self.prefix)
            && !MADE_BY_STREAMS.iter().any(|end| real.ends_with(end))
            && !locked(&self.made).contains(real)
    }

    /// Makes one of the program's topics, unless it exists. Gives its real name and its number of partitions.
    pub fn ensure_topic(&self, name: &str) -> Result<(String, u32)> {
        let real = self.real_topic(name);
        self.make(&real).map(|partitions| (real, partitions))
    }

    pub(super) fn make(&self, real: &str) -> Result<u32> {
        let _alone = locked(&self.making);
        let broker = self.broker.upgrade().context("the run has ended")?;
        let partitions = broker.ensure_topic(real, self.partitions);
        locked(&self.made).insert(real.into());
        partitions
    }
}
