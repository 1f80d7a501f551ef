//! A Kafka Connect worker's properties.

use std::path::Path;

use crate::client::properties::entry::{Entry, Taken};
use crate::client::properties::names;

const MARKS: [&str; 6] = [
    "consumer.",
    "key.converter",
    "value.converter",
    "offset.storage.",
    "offset.flush.",
    "plugin.path",
];

pub fn is_own(key: &str) -> bool {
    MARKS.iter().any(|mark| key.starts_with(mark))
}

/// Connect gives its consumers the worker's address, and none of its other settings.
pub fn take(path: &Path, entries: Vec<Entry>) -> Taken {
    let (mut taken, mut ignored) = (Taken::default(), Vec::new());
    let has_own_address = entries
        .iter()
        .any(|entry| entry.key == "consumer.bootstrap.servers");
    for entry in entries {
        match entry
            .key
            .strip_prefix("consumer.")
            .map(|key| key.trim_start_matches("override."))
        {
            Some(key) if names::kind(names::translated(key)).is_some() => {
                taken.entries.push(Entry {
                    key: key.into(),
                    ..entry
                })
            }
            Some(key) => taken.notices.push(format!(
                "{entry} is ignored: no Kafka client has it.{}",
                names::suggestion(key)
            )),
            None if entry.key == "config.providers"
                || entry.key == "bootstrap.servers" && !has_own_address =>
            {
                taken.entries.push(entry)
            }
            // A stray piece of a password also parses as a key.
            None if entry.key.contains('.') && !entry.value.is_empty() => ignored.push(entry.key),
            None => {}
        }
    }
    let ignored = if ignored.is_empty() {
        String::new()
    } else {
        format!(" Connect's own are ignored: {}.", ignored.join(", "))
    };
    taken.notices.push(format!("{} is read as a Kafka Connect worker's file, and its `consumer.` settings are taken.{ignored}", path.display()));
    taken
}
