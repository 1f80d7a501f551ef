//! A Quarkus application's settings, for SmallRye's Kafka connector.

use std::path::Path;

use anyhow::Result;

use super::lookup::{self, Application, Environment};
use crate::client::properties::entry::{Entry, Taken};
use crate::client::properties::names;

const INCOMING: &str = "mp.messaging.incoming.";
const TLS_REGISTRY: &str = "tls.configuration.name";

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
    let profiles = environment
        .get("QUARKUS_PROFILE")
        .cloned()
        .or(application.value("quarkus.profile"))
        .unwrap_or("prod".into());
    let mut unread = lookup::siblings(path, None);
    unread.retain(|file| file != path);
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
        // Quarkus ranks the other kinds and folders by rules of its own.
        for file in lookup::siblings(path, Some(profile)) {
            match (file.parent(), file.extension()) == (path.parent(), path.extension()) {
                true => application
                    .entries
                    .extend(lookup::documents(&file)?.concat()),
                false => unread.push(file),
            }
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
            names::kind(names::translated(&entry.key)).is_some() || entry.key == TLS_REGISTRY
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
    if application.kafka.remove(TLS_REGISTRY).is_some() {
        introduction +=
            " Its TLS registry is not read: give `security.protocol` and the stores with -X.";
    }
    let mut ignored = application.unused_variables(|name| {
        let name = name.to_lowercase().replace('_', ".");
        // As in `_PROD_KAFKA_BOOTSTRAP_SERVERS`.
        let name = name
            .strip_prefix('.')
            .and_then(|rest| rest.split_once('.'))
            .map_or(&*name, |(_, rest)| rest);
        let is_setting = |key| names::kind(names::translated(key)).is_some();
        name.strip_prefix("kafka.").is_some_and(is_setting)
            || ["mp.messaging.", "quarkus.config."]
                .iter()
                .any(|start| name.starts_with(start))
    });
    ignored.extend(unread.iter().map(|file| file.display().to_string()));
    application.finish(path, introduction, ignored)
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
