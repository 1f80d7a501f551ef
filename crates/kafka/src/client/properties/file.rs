//! Tells what kind of file `--command-config` names, and takes Kafka's settings from it.

use std::path::Path;

use anyhow::Result;

use super::entry::{Entry, Taken};
use super::framework::lookup::{self, Environment, is_variable};
use super::framework::{NOT_ITS_COMMITS, connect, quarkus, spring};
use super::names;
use commitbench_core::error::refuse;

pub fn load(path: &Path, environment: Environment) -> Result<Taken> {
    let documents = lookup::documents(path)?;
    let of_a_framework = |mut taken: Taken| {
        taken.notices.push(NOT_ITS_COMMITS.into());
        taken
    };
    let has = |test: fn(&str) -> bool| {
        let mut keys = documents.iter().flatten().map(|entry| entry.key.as_str());
        keys.any(|key| names::kind(key).is_none() && test(key))
    };
    // Quarkus can read some of Spring's keys, and any application may have a `kafka` of its own.
    let is_spring = has(spring::is_about_kafka) || has(spring::is_own) && !has(quarkus::is_own);
    if is_spring {
        return spring::take(path, environment).map(of_a_framework);
    }
    let is_quarkus = has(quarkus::is_about_kafka) || has(quarkus::is_own);
    let is_connect = has(connect::is_own);
    let entries = documents.concat();
    if is_quarkus {
        return quarkus::take(path, entries, environment).map(of_a_framework);
    }
    if !entries.is_empty() && entries.iter().all(|entry| is_variable(&entry.key)) {
        refuse!(
            "{} is an environment file, and its names follow no standard. Write its values as properties, in Kafka's names:\n  \
             bootstrap.servers=HOST:PORT\n  security.protocol=SSL\n  ssl.ca.location=CA_FILE\n  \
             ssl.certificate.location=CERTIFICATE_FILE\n  ssl.key.location=KEY_FILE",
            path.display()
        );
    }
    let mut taken = match is_connect {
        true => of_a_framework(connect::take(path, entries)),
        false => Taken {
            entries,
            notices: Vec::new(),
        },
    };
    taken.notices.extend(
        taken
            .entries
            .is_empty()
            .then(|| format!("{} holds no settings.", path.display())),
    );
    taken
        .notices
        .extend(taken.entries.iter().flat_map(unexpanded));
    Ok(taken)
}

/// Java's clients fill in no variables, so neither does this.
fn unexpanded(entry: &Entry) -> impl Iterator<Item = String> {
    let names = entry
        .value
        .split("${")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0));
    names.map(move |name| {
        // Anything but a variable's name might be part of a secret.
        let shown = if is_variable(name) { name } else { "…" };
        format!("{entry} is taken as written, as Java would take it: `${{{shown}}}` was not expanded. Write the value itself.")
    })
}
