//! How a program sees a trial's cluster, and which topic and group it turns out to read in.
//!
//! A program is first taken to read `{topic}` in `{group}`. If it subscribes to others, the trial starts again with
//! those names standing for the trial's own.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::placeholder::{self, GROUP, TOPIC};
use crate::programs::Programs;
use crate::source::EffectSource;
use commitbench_core::error::refuse;
use commitbench_core::format::printable;
use commitbench_core::os::clock;
use commitbench_core::shell::quote;
use commitbench_core::time::nanos;
use commitbench_kafka::broker::Topic;
use commitbench_kafka::broker::proxy::{Namespace, Proxy, Reading};

/// A program's consumers seldom start further apart than this.
const SETTLING: Duration = Duration::from_secs(1);
/// The same, where there is reason to expect a consumer that has not been seen.
const LONG_SETTLING: Duration = Duration::from_secs(10);
const MOST_CHANGES: u32 = 3;
/// Parts of the names that frameworks give to retry topics, dead letters and state, and to their groups.
const SIDE_NAMES: [&str; 6] = [
    "retry",
    "dlt",
    "dlq",
    "deadletter",
    "repartition",
    "changelog",
];

/// What a program calls its input and its group. Each may hold its placeholder.
#[derive(Clone, Debug)]
pub struct Subscription {
    pub topic: String,
    pub group: String,
    pub is_share: bool,
    /// How often it has been corrected.
    changes: u32,
}

/// Ends a trial that was set up for another subscription than the program's.
#[derive(Debug, thiserror::Error)]
#[error("it reads another topic or in another group than it did before")]
pub struct Resubscribed(pub Subscription);

impl Default for Subscription {
    fn default() -> Self {
        Self {
            topic: placeholder::mark(TOPIC),
            group: placeholder::mark(GROUP),
            is_share: false,
            changes: 0,
        }
    }
}

impl Subscription {
    /// Whether its input has the same name in every trial, so that only offsets can tell their records apart.
    /// Those of a share group are not shifted, nor those that a log gives in place of ids.
    pub fn needs_own_offsets(&self, programs: &Programs) -> bool {
        let is_fixed = programs.topic.is_some() || !placeholder::is_in(&self.topic, TOPIC);
        is_fixed && !self.is_share && !programs.sources().any(EffectSource::goes_by_offset)
    }
}

pub struct View {
    pub namespace: Arc<Namespace>,
    subscription: Subscription,
    topic: Name,
    group: Name,
}

/// The topic or the group, as the program is told it.
struct Name {
    /// Both its placeholder and its flag.
    kind: &'static str,
    value: String,
    is_from_flag: bool,
    /// Whether the program is known to have been given it, or has been seen to use it.
    is_expected: bool,
}

impl Name {
    /// The names, of those that the program uses, which may be the one that is meant.
    fn candidates<'a>(&self, used: &BTreeSet<&'a str>) -> Vec<&'a str> {
        if let Some(same) = used.get(self.value.as_str()) {
            return vec![same];
        }
        let mut found = Vec::from_iter(
            used.iter()
                .copied()
                .filter(|name| name.contains(&self.value)),
        );
        if found.is_empty() && !self.is_from_flag {
            found.extend(used);
        }
        let is_main = |name: &&str| {
            let name = name.to_lowercase().replace(['-', '_', '.'], "");
            !SIDE_NAMES.iter().any(|side| name.contains(side))
        };
        match Vec::from_iter(found.iter().copied().filter(is_main)) {
            main if main.is_empty() => found,
            main => main,
        }
    }

    /// The one that is meant, with its placeholder in it. Asks the user if that cannot be told.
    fn choose(&self, used: &BTreeSet<&str>) -> Result<String> {
        let (kind, candidates) = (self.kind, self.candidates(used));
        let list = |names: &mut dyn Iterator<Item = &&str>| {
            let flags = names.map(|name| format!("\n    --{kind} {}", quote(&printable(name))));
            String::from_iter(flags)
        };
        match candidates[..] {
            [one] => Ok(one.replace(&self.value, &placeholder::mark(kind))),
            [] => refuse!(
                "the service does not read the {kind} of --{kind} {}. Name one that it reads:{}",
                self.value,
                list(&mut used.iter())
            ),
            _ if candidates.iter().any(|name| name.contains(&self.value)) && !self.is_from_flag => {
                bail!(
                    "it derives several {kind}s from {{{kind}}}, and which of them does the work cannot be told. Have that one use {{{kind}}} itself"
                )
            }
            _ => refuse!(
                "the service reads {}, and a run tries one. Add the flag for the one that does the work:{}",
                if kind == TOPIC {
                    "several topics"
                } else {
                    "its topic in several groups"
                },
                list(&mut candidates.iter())
            ),
        }
    }
}

impl View {
    pub fn new(
        programs: &Programs,
        subscription: &Subscription,
        topic: &Topic,
        group: &str,
    ) -> Self {
        let name = |kind, flag: &Option<String>, own: &str| Name {
            kind,
            value: flag.as_deref().unwrap_or(own).into(),
            is_from_flag: flag.is_some(),
            is_expected: flag.is_some() || programs.mention(kind) || subscription.changes > 0,
        };
        // A lent topic's name is the cluster's, and says nothing of the program.
        let topic_name = name(
            TOPIC,
            &programs.topic.clone().filter(|_| !topic.is_lent),
            &topic.name,
        );
        let group_name = name(GROUP, &programs.group, group);
        let fill =
            |text: &str, name: &Name| placeholder::fill(text, [(name.kind, name.value.clone())]);
        let mut namespace = Namespace::new(
            topic,
            fill(&subscription.topic, &topic_name),
            fill(&subscription.group, &group_name),
            programs.lent_topics(topic.is_lent.then_some(&topic.name)),
        );
        if subscription.needs_own_offsets(programs) && !topic.is_lent {
            namespace.shift_offsets();
        }
        Self {
            namespace: Arc::new(namespace),
            subscription: subscription.clone(),
            topic: topic_name,
            group: group_name,
        }
    }

    /// What `{topic}` and `{group}` become.
    pub fn placeholders(&self) -> [(&'static str, String); 2] {
        [&self.topic, &self.group].map(|name| (name.kind, name.value.clone()))
    }

    /// Those of them that differ from trial to trial.
    pub fn varying(&self, programs: &Programs) -> Vec<(&'static str, String)> {
        let is_fixed = |kind: &str| programs.fixed_names().any(|(fixed, _)| fixed == kind);
        self.placeholders()
            .into_iter()
            .filter(|(kind, _)| !is_fixed(kind))
            .collect()
    }

    /// Fails if the program resumes from where another trial was.
    pub fn check_offsets(&self) -> Result<()> {
        if self.namespace.has_seen_another_trials_offset() {
            refuse!(
                "the service keeps offsets outside Kafka under the name `{}`, which every trial shares, and has resumed from another trial's. \
                 Give it {{topic}} as its topic's name, as with --env TOPIC={{topic}}, or have it keep them in {{dir}}.",
                printable(&self.namespace.input)
            );
        }
        Ok(())
    }

    /// Fails with [`Resubscribed`] if the program reads something else than the trial has set up.
    /// `is_sure` if there is no use in waiting for more of its consumers.
    pub fn check(&self, is_sure: bool) -> Result<()> {
        let (readings, namespace) = (self.namespace.readings(), &self.namespace);
        // What it reads outside any group is more likely a table than its input.
        let has_groups = readings.all.iter().any(|one| one.group.is_some());
        let may_be_input =
            |one: &&Reading| one.group.is_some() || !has_groups || one.topic == self.topic.value;
        let topics = BTreeSet::from_iter(
            readings
                .all
                .iter()
                .filter(may_be_input)
                .map(|one| one.topic.as_str()),
        );
        if topics.is_empty() {
            return Ok(());
        }
        let candidates = self.topic.candidates(&topics);
        let of_input = || readings.all.iter().filter(|one| candidates == [&one.topic]);
        let groups = BTreeSet::from_iter(of_input().filter_map(|one| one.group.as_deref()));
        let chosen_groups = self.group.candidates(&groups);
        let is_share = of_input().any(|one| {
            one.is_share
                && one
                    .group
                    .as_deref()
                    .is_some_and(|group| chosen_groups == [group])
        });
        let differing = if candidates != [&namespace.input] {
            Some(&self.topic)
        } else if !groups.is_empty() && chosen_groups != [&namespace.group] {
            Some(&self.group)
        } else {
            None
        };
        let patience = match differing {
            Some(name) if name.is_expected => LONG_SETTLING,
            Some(_) => SETTLING,
            None if is_share && !self.subscription.is_share => Duration::ZERO,
            None => return Ok(()),
        };
        if !is_sure && clock::now() < readings.changed_at + nanos(patience) {
            return Ok(());
        }
        let subscription = Subscription {
            topic: self.topic.choose(&topics)?,
            group: match groups.is_empty() {
                true => self.subscription.group.clone(),
                false => self.group.choose(&groups)?,
            },
            is_share,
            changes: self.subscription.changes + 1,
        };
        if subscription.changes > MOST_CHANGES {
            bail!(
                "it gives its topic or its group another name each time it starts, so no start can go on where the last one ended"
            );
        }
        bail!(Resubscribed(subscription))
    }

    /// What may keep a program from reading.
    pub fn hint(&self, proxy: &Proxy) -> &'static str {
        if proxy.refused_another_user() {
            "A process of another user was turned away, as the run holds your client certificate. Run the service as yourself"
        } else if proxy.seen().names.is_empty() && self.namespace.readings().all.is_empty() {
            "It was not seen to connect to Kafka. If it starts slowly, raise --start-timeout"
        } else {
            "If it subscribes by a pattern, or waits for its topic to exist, name the topic with --topic. If it starts slowly, raise --start-timeout"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(value: &str, is_from_flag: bool, used: &[&str]) -> String {
        let name = Name {
            kind: TOPIC,
            value: value.into(),
            is_from_flag,
            is_expected: false,
        };
        name.choose(&used.iter().copied().collect())
            .unwrap_or_else(|error| error.to_string())
    }

    #[test]
    fn the_input_is_the_name_that_was_given_or_else_the_only_main_one() {
        assert_eq!(
            choose("cb-1", false, &["cb-1", "cb-1-retry", "prices"]),
            "{topic}"
        );
        assert_eq!(
            choose("cb-1", false, &["dev.cb-1", "prices"]),
            "dev.{topic}"
        );
        assert_eq!(
            choose(
                "cb-1",
                false,
                &["orders", "orders-retry-1000", "orders.DLT"]
            ),
            "orders"
        );
        assert_eq!(
            choose("cb-1", false, &["orders-dead-letter"]),
            "orders-dead-letter"
        );
        assert!(
            choose("cb-1", false, &["orders", "refunds"])
                .ends_with("--topic orders\n    --topic refunds")
        );
        assert_eq!(choose("refunds", true, &["orders", "refunds"]), "{topic}");
        assert!(choose("refund5", true, &["refunds"]).contains("does not read"));
    }
}
