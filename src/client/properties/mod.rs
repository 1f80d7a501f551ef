//! Users' client settings, in Java's or librdkafka's names, from a file and from `-X`.

mod catalog;
mod entry;
mod jaas;
mod names;
mod read;
mod sasl;
mod secrets;
#[cfg(test)]
mod tests;
mod tls;
mod values;

use std::path::Path;

use anyhow::Result;

use self::catalog::Scope;
use self::entry::{Adaptation, Entry, Merged};
use self::names::Kind;
pub use self::secrets::{hidden, is_secret, scrub};
use super::settings::{ClientSettings, Properties};

/// Has no `Debug`, because it holds secrets.
pub struct UserSettings {
    /// In librdkafka's names. Of two aliases, always the one that Java shares.
    pub settings: ClientSettings,
    /// The merged input, untranslated. It still holds the user's `group.id` and the like.
    pub as_written: Properties,
    /// What was overridden or has no effect. Never a secret.
    pub notices: Vec<String>,
    /// What was translated or ignored for librdkafka. Never a secret.
    pub adaptations: Vec<Adaptation>,
}

/// Reads `file`, then the `key=value` words of `-X`, which beat it. Connects to nothing.
pub fn load(file: Option<&Path>, properties: &[String]) -> Result<UserSettings> {
    let mut entries = file.map(read::file).transpose()?.unwrap_or_default();
    entries.extend(read::words(properties)?);
    resolve(entries)
}

fn resolve(entries: Vec<Entry>) -> Result<UserSettings> {
    let mut merged = Merged::default();
    for entry in entries {
        merged.add(&names::canonical(&entry)?, entry);
    }
    let as_written = merged
        .entries
        .values()
        .map(|entry| (entry.key.clone(), entry.value.clone()))
        .collect();

    values::refuse_placeholders(&merged)?;
    drop_unused(&mut merged);
    values::translate(&mut merged)?;
    sasl::resolve(&mut merged)?;
    tls::resolve(&mut merged)?;

    let mut settings = ClientSettings::default();
    for (name, entry) in merged.entries {
        let role = match catalog::scope(&name) {
            // librdkafka's equivalent would also constrain the consumer's fetch sizes.
            _ if entry.key == "max.request.size" => &mut settings.producer,
            Scope::Common => &mut settings.common,
            Scope::Consumer => &mut settings.consumer,
            Scope::Producer => &mut settings.producer,
        };
        role.insert(name, entry.value);
    }
    tls::trust_system_store(&mut settings.common, tls::store_in_environment());
    Ok(UserSettings {
        settings,
        as_written,
        notices: merged.notices,
        adaptations: merged.adaptations,
    })
}

fn drop_unused(merged: &mut Merged) {
    for name in merged.names() {
        match names::kind(&name) {
            Some(Kind::Owned) => merged.overrule(&name, "overridden: commitbench sets this itself"),
            Some(Kind::Ignored(why)) => merged.discard(&name, &format!("ignored: {why}")),
            _ if merged.value(&name) == Some("") && name != values::HOSTNAME_CHECK => {
                merged.discard(&name, "ignored: it is empty");
            }
            _ => {}
        }
    }
}
