//! A Quarkus application's settings, for SmallRye's Kafka connector.

use std::path::Path;

use anyhow::Result;

use super::advice::{Advice, number};
use super::lookup::{self, Application, Environment};
use crate::client::properties::entry::{Entry, Taken};
use crate::client::properties::names;

const INCOMING: &str = "mp.messaging.incoming.";
/// The connector's attributes that the advice reads. Kafka's client has none of them.
const OF_THE_CONNECTOR: [&str; 5] = [
    "commit.strategy",
    "concurrency",
    "partitions",
    "batch",
    "tls.configuration.name",
];

/// The profiles that a key is for, if it names any, and the rest of it.
fn split_profiles(key: &str) -> (Option<&str>, &str) {
    let profiled = key.strip_prefix('%').and_then(|rest| rest.split_once('.'));
    profiled.map_or((None, key), |(profiles, rest)| (Some(profiles), rest))
}

pub fn is_about_kafka(key: &str) -> bool {
    split_profiles(key).1.starts_with("kafka.")
}

pub fn is_own(key: &str) -> bool {
    let (_, key) = split_profiles(key);
    key.starts_with("quarkus.") || key.starts_with("mp.messaging.")
}

pub fn take(path: &Path, entries: Vec<Entry>, environment: Environment) -> Result<Taken> {
    let plain = Vec::from_iter(
        entries
            .iter()
            .filter(|entry| !entry.key.starts_with('%'))
            .cloned(),
    );
    let mut application = Application::new(plain, environment);
    let profiles = environment("QUARKUS_PROFILE")
        .or(application.value("quarkus.profile"))
        .unwrap_or("prod".into());
    for profile in profiles.split(',').map(str::trim) {
        let for_profile = |entry: &Entry| {
            let (names, key) = split_profiles(&entry.key);
            names?
                .split(',')
                .any(|name| name == profile)
                .then(|| Entry {
                    key: key.into(),
                    ..entry.clone()
                })
        };
        application
            .entries
            .extend(entries.iter().filter_map(for_profile));
        if let Some(sibling) = lookup::sibling(path, profile) {
            application
                .entries
                .extend(lookup::documents(&sibling)?.concat());
        }
    }
    let channels = channels(&application);
    let channel = channels.first().map(|name| format!("{INCOMING}{name}"));
    for prefix in ["kafka", "mp.messaging.connector.smallrye-kafka"]
        .into_iter()
        .chain(channel.as_deref())
    {
        let within = |entry: &Entry| {
            let rest = entry.key.strip_prefix(prefix)?.strip_prefix('.')?;
            Some(Entry {
                key: rest
                    .to_lowercase()
                    .replace(['-', '_'], ".")
                    .replace('"', ""),
                ..entry.clone()
            })
        };
        let found = Vec::from_iter(application.entries.iter().filter_map(within));
        // The connector has dozens of attributes of its own, beside Kafka's.
        let is_wanted = |entry: &Entry| {
            names::kind(names::translated(&entry.key)).is_some()
                || OF_THE_CONNECTOR.contains(&entry.key.as_str())
        };
        application.take(found.into_iter().filter(is_wanted));
    }
    let mut introduction = format!(
        "{} is read as a Quarkus file, with the profile `{profiles}`. QUARKUS_PROFILE chooses another.",
        path.display()
    );
    if let [first, _, ..] = &channels[..] {
        introduction += &format!(
            " Of its {} incoming channels, `{first}` is used.",
            channels.len()
        );
    }
    if application.kafka.contains_key("tls.configuration.name") {
        introduction +=
            " Its TLS registry is not read: give `security.protocol` and the stores with -X.";
    }
    let advice = match channel {
        Some(_) => advice(&application).sentence(),
        None => "The file has no incoming channel whose connector is smallrye-kafka, so no flags are suggested.".into(),
    };
    application
        .kafka
        .retain(|key, _| !OF_THE_CONNECTOR.contains(&key.as_str()));
    application.finish(path, introduction, advice, "KAFKA_BOOTSTRAP_SERVERS")
}

/// The incoming channels that read from Kafka, in the file's order. A name with dots is in quotes.
fn channels(application: &Application) -> Vec<String> {
    let mut found = Vec::new();
    for rest in application
        .entries
        .iter()
        .filter_map(|entry| entry.key.strip_prefix(INCOMING))
    {
        let end = if rest.starts_with('"') {
            rest.find("\".").map(|at| at + 1)
        } else {
            rest.find('.')
        };
        let name = rest[..end.unwrap_or(rest.len())].to_owned();
        let connector = application.value(&format!("{INCOMING}{name}.connector"));
        if connector.is_none_or(|connector| connector == "smallrye-kafka") && !found.contains(&name)
        {
            found.push(name);
        }
    }
    found
}

fn advice(application: &Application) -> Advice {
    let is_on = |name| lookup::is_on(application.taken(name));
    let interval = number(application.taken("auto.commit.interval.ms")).unwrap_or(5000);
    let advice = match (
        application.taken("commit.strategy").as_deref(),
        is_on("enable.auto.commit"),
    ) {
        (None | Some("ignore"), true) => {
            Advice::new("on the client's own timer", "auto").every(interval)
        }
        (Some("ignore"), false) => Advice::new("nothing", "none"),
        (Some("latest"), _) if is_on("batch") => {
            Advice::new("each batch without waiting (`latest`)", "async")
        }
        (Some("latest"), _) => Advice::new(
            "each record without waiting (`latest`)",
            "async-per-message",
        ),
        (Some("checkpoint"), _) => {
            Advice::new("to a store of its own (`checkpoint`)", "external-store")
        }
        _ => Advice::new(
            "what is finished on a timer, without waiting (`throttled`)",
            "async-per-interval",
        )
        .every(interval),
    };
    Advice {
        batch_size: number(application.taken("max.poll.records")),
        consumers: number(
            application
                .taken("concurrency")
                .or(application.taken("partitions")),
        ),
        ..advice
    }
}
