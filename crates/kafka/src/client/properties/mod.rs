//! Users' client settings, in Java's or librdkafka's names, from a file and from `-X`.

mod catalog;
mod entry;
mod file;
mod framework;
pub mod jaas;
mod names;
mod oauth;
mod read;
mod sasl;
mod stores;
#[cfg(test)]
mod tests;
mod tls;
mod values;

use std::path::Path;

use anyhow::Result;

use self::catalog::Scope;
use self::entry::{Adaptation, Merged, Taken};
use self::names::Kind;

use super::secrets;
use super::settings::{ClientSettings, Properties};
use super::tls::{HOSTNAME_CHECK, Tls};
use commitbench_core::error::refuse;

/// Has no `Debug`, because it holds secrets.
pub struct UserSettings {
    /// In librdkafka's names. Of two aliases, always the one that Java shares.
    pub settings: ClientSettings,
    /// The merged input, untranslated. It still holds the user's `group.id` and the like.
    pub as_written: Properties,
    /// By librdkafka's name: how to refer to the user's own line. Never a secret.
    pub origins: Properties,
    /// What was overridden or has no effect. Never a secret.
    pub notices: Vec<String>,
    /// What was translated or ignored for librdkafka. Never a secret.
    pub adaptations: Vec<Adaptation>,
}

/// Reads `file`, then the `key=value` words of `-X`, which beat it. Connects to nothing.
pub fn load(
    file: Option<&Path>,
    properties: &[String],
    token_command: Option<&str>,
) -> Result<UserSettings> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let from_file = file.map(|path| file::load(path, &variables.collect()));
    let mut taken = from_file.transpose()?.unwrap_or_default();
    taken.entries.extend(read::words(properties)?);
    resolve(taken, token_command)
}

fn resolve(Taken { entries, notices }: Taken, token_command: Option<&str>) -> Result<UserSettings> {
    let mut merged = Merged {
        notices,
        ..Merged::default()
    };
    for entry in entries {
        merged.add(&names::canonical(&entry)?, entry);
    }
    let as_written: Properties = merged
        .entries
        .values()
        .map(|entry| (entry.key.clone(), entry.value.clone()))
        .collect();

    values::refuse_placeholders(&merged)?;
    drop_unused(&mut merged);
    values::translate(&mut merged)?;
    sasl::resolve(&mut merged, token_command)?;
    if let Some(entry) = merged
        .entries
        .values()
        .find(|entry| entry.value.contains('\0'))
    {
        refuse!("{entry} holds a NUL. Write `\\\\` for a backslash.");
    }
    tls::resolve(&mut merged)?;

    let origins = merged
        .entries
        .iter()
        .map(|(name, entry)| (name.clone(), entry.to_string()))
        .collect();
    let mut settings = ClientSettings::default();
    for (name, entry) in merged.entries {
        let role = match catalog::scope(&name) {
            // librdkafka's equivalent would also constrain the consumer's fetch sizes.
            _ if entry.key == "max.request.size" => &mut settings.producer,
            _ if entry.key == "max.in.flight.requests.per.connection" => {
                let fate = "given to the producer alone, as in Java. For every client, write `max.in.flight`";
                merged.adaptations.push(entry.adapted(fate));
                &mut settings.producer
            }
            Scope::Common => &mut settings.common,
            Scope::Consumer => &mut settings.consumer,
            Scope::Producer => &mut settings.producer,
        };
        role.insert(name, entry.value);
    }
    tls::trust_system_store(&mut settings.common, tls::store_in_environment());
    secrets::remember(settings.all().chain(&as_written));
    if settings.is_encrypted()
        && let Err(cause) = Tls::new(&settings.common)
    {
        refuse!("the TLS settings cannot be used: {cause:#}.");
    }
    Ok(UserSettings {
        settings,
        as_written,
        origins,
        notices: merged.notices,
        adaptations: merged.adaptations,
    })
}

fn drop_unused(merged: &mut Merged) {
    for name in merged.names() {
        match names::kind(&name) {
            Some(Kind::Owned) => merged.overrule(&name, "overridden: commitbench sets this itself"),
            Some(Kind::Ignored(why)) => merged.discard(&name, &format!("ignored: {why}")),
            _ if name == "acks" && merged.value(&name) == Some("0") => {
                merged.overrule(
                    &name,
                    "overridden: the producer must learn each record's offset",
                );
            }
            _ if merged.value(&name) == Some("") && name != HOSTNAME_CHECK => {
                merged.discard(&name, "ignored: it is empty");
            }
            _ => {}
        }
    }
}
