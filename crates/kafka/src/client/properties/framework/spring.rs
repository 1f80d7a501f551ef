//! A Spring Boot application's settings, for Spring Kafka.

use std::path::Path;

use anyhow::Result;

use super::lookup::{Application, Environment, after, is_on};
use super::profiles::{self, Active, resource};
use crate::client::properties::catalog::{self, Scope};
use crate::client::properties::entry::{Entry, Origin, Taken};
use crate::client::properties::{jaas, names};
use commitbench_core::error::refuse;

const BINDER: &str = "spring.cloud.stream.kafka.binder";

/// Variables outside `spring.kafka` that can change a Kafka setting.
const OTHER_VARIABLES: [&str; 6] = [
    "SPRING_APPLICATION_JSON",
    "SPRING_CONFIG_",
    "SPRING_SSL_",
    "SPRING_PROFILES_INCLUDE",
    "SPRING_PROFILES_GROUP",
    "SPRING_PROFILES_DEFAULT",
];

/// How a value is written in Spring.
#[derive(Clone, Copy)]
enum Form {
    Text,
    /// One of a Java enum's names, in any spelling.
    Choice,
    Time,
    Size,
    /// A path that may start with `file:` or `classpath:`.
    Resource,
}

use Form::*;

/// Spring's name, Kafka's, and the form. These may stand under `spring.kafka` or one client's part.
const NAMED: [(&str, &str, Form); 27] = [
    ("bootstrap-servers", "bootstrap.servers", Text),
    ("client-id", "client.id", Text),
    ("security.protocol", "security.protocol", Text),
    ("ssl.protocol", "ssl.protocol", Text),
    ("ssl.key-password", "ssl.key.password", Text),
    (
        "ssl.key-store-certificate-chain",
        "ssl.keystore.certificate.chain",
        Text,
    ),
    ("ssl.key-store-key", "ssl.keystore.key", Text),
    ("ssl.key-store-location", "ssl.keystore.location", Resource),
    ("ssl.key-store-password", "ssl.keystore.password", Text),
    (
        "ssl.trust-store-certificates",
        "ssl.truststore.certificates",
        Text,
    ),
    (
        "ssl.trust-store-location",
        "ssl.truststore.location",
        Resource,
    ),
    ("ssl.trust-store-password", "ssl.truststore.password", Text),
    ("auto-commit-interval", "auto.commit.interval.ms", Time),
    ("auto-offset-reset", "auto.offset.reset", Text),
    ("enable-auto-commit", "enable.auto.commit", Text),
    ("fetch-max-wait", "fetch.max.wait.ms", Time),
    ("fetch-min-size", "fetch.min.bytes", Size),
    ("group-id", "group.id", Text),
    ("heartbeat-interval", "heartbeat.interval.ms", Time),
    ("isolation-level", "isolation.level", Choice),
    ("max-poll-interval", "max.poll.interval.ms", Time),
    ("max-poll-records", "max.poll.records", Text),
    ("acks", "acks", Text),
    ("batch-size", "batch.size", Size),
    ("buffer-memory", "buffer.memory", Size),
    ("compression-type", "compression.type", Text),
    ("retries", "retries", Text),
];
/// Likewise, within a bundle under `spring.ssl.bundle.jks` or `spring.ssl.bundle.pem`.
const BUNDLED: [(&str, &str, Form); 9] = [
    ("keystore.location", "ssl.keystore.location", Resource),
    ("keystore.password", "ssl.keystore.password", Text),
    ("key.password", "ssl.key.password", Text),
    ("truststore.location", "ssl.truststore.location", Resource),
    ("truststore.password", "ssl.truststore.password", Text),
    ("keystore.certificate", "ssl.certificate.location", Resource),
    ("keystore.private-key", "ssl.key.location", Resource),
    ("keystore.private-key-password", "ssl.key.password", Text),
    ("truststore.certificate", "ssl.ca.location", Resource),
];

pub fn is_about_kafka(key: &str) -> bool {
    after(key, "spring.kafka").or(after(key, BINDER)).is_some()
}

pub fn is_own(key: &str) -> bool {
    after(key, "spring").is_some()
}

pub fn take(path: &Path, environment: Environment) -> Result<Taken> {
    let Active {
        mut application,
        profiles,
        files,
        unread,
    } = profiles::activate(path, environment)?;
    take_login(&mut application)?;
    take_part(&mut application, "spring.kafka", |_| true)?;
    // The producer only fills the topic, and reaches the cluster as the consumer does.
    take_part(&mut application, "spring.kafka.producer", |key| {
        matches!(catalog::scope(names::translated(key)), Scope::Producer)
    })?;
    take_part(&mut application, "spring.kafka.consumer", |_| true)?;
    let brokers = application.find(&format!("{BINDER}.brokers"));
    application.take(brokers.map(|entry| Entry {
        key: "bootstrap.servers".into(),
        ..entry
    }));
    for map in ["configuration", "consumer-properties"] {
        application.take(application.under(&format!("{BINDER}.{map}")));
    }
    let introduction = format!(
        "{} is read as a Spring Boot file, with the profile `{}`. SPRING_PROFILES_ACTIVE chooses another. Only Kafka's settings are taken, from {}, with any imports, and from no other file.{}",
        path.display(),
        profiles.join(","),
        Vec::from_iter(files.iter().map(|file| file.display().to_string()))
            .join(", overridden by "),
        String::from_iter(
            unread
                .iter()
                .map(|import| format!(" Not all that {import} names could be read."))
        )
    );
    let ignored = application.unused_variables(|name| {
        name.starts_with("SPRING_")
            && (is_about_kafka(name) || OTHER_VARIABLES.iter().any(|start| name.starts_with(start)))
    });
    application.finish(path, introduction, ignored)
}

/// As in Spring, the map of properties beats the named settings.
fn take_part(application: &mut Application, part: &str, is_wanted: fn(&str) -> bool) -> Result<()> {
    let mut found = named(application, part, &NAMED)?;
    if let Some(bundle) = application.value(&format!("{part}.ssl.bundle")) {
        let before = found.len();
        for kind in ["jks", "pem"] {
            found.extend(named(
                application,
                &format!("spring.ssl.bundle.{kind}.{bundle}"),
                &BUNDLED,
            )?);
        }
        if found.len() == before {
            refuse!(
                "`{part}.ssl.bundle` names the bundle `{bundle}`, which the file does not define. Add it under spring.ssl.bundle."
            );
        }
    }
    found.extend(application.under(&format!("{part}.properties")));
    application.take(found.into_iter().filter(|entry| is_wanted(&entry.key)));
    Ok(())
}

fn named(
    application: &Application,
    part: &str,
    table: &[(&str, &str, Form)],
) -> Result<Vec<Entry>> {
    let convert = |&(name, key, form): &(&str, &str, Form)| {
        let entry = application.find(&format!("{part}.{name}"))?;
        Some(converted(application, entry, form).map(|entry| {
            match entry.value.contains("-----BEGIN") {
                // A bundle takes the text of a certificate where it takes a path.
                true => Entry {
                    key: key.replace(".location", ".pem"),
                    ..entry
                },
                false => Entry {
                    key: key.into(),
                    ..entry
                },
            }
        }))
    };
    table.iter().filter_map(convert).collect()
}

fn converted(application: &Application, entry: Entry, form: Form) -> Result<Entry> {
    if matches!(form, Text) {
        return Ok(entry);
    }
    let entry = application.filled(entry)?;
    let text = entry.value.as_str();
    let value = match (form, &entry.origin) {
        _ if text.is_empty() => Some(String::new()),
        (Time, _) => milliseconds(text).map(|number| number.to_string()),
        (Size, _) => bytes(text).map(|number| number.to_string()),
        (Resource, Origin::Line(file, _)) => Some(resource(file, text).to_string_lossy().into()),
        _ => Some(
            text.to_lowercase()
                .replace(['-', '_'], "")
                .replace("read", "read_"),
        ),
    };
    match value {
        Some(value) => Ok(Entry { value, ..entry }),
        None => refuse!(
            "{entry} is no time or size that Spring reads. Write the likes of 500ms, 5s or 1KB."
        ),
    }
}

fn milliseconds(text: &str) -> Option<u64> {
    let with_unit = || {
        text.to_lowercase()
            .parse::<jiff::SignedDuration>()
            .ok()?
            .as_millis()
            .try_into()
            .ok()
    };
    text.parse().ok().or_else(with_unit)
}

/// Spring's kilobyte is 1,024 bytes.
fn bytes(text: &str) -> Option<u64> {
    let binary = ["K", "M", "G"]
        .iter()
        .fold(text.to_uppercase(), |text, unit| {
            text.replace(&format!("{unit}B"), &format!("{unit}iB"))
        });
    binary.parse::<bytesize::ByteSize>().ok().map(|size| size.0)
}

/// `spring.kafka.jaas` is a JAAS line in pieces.
fn take_login(application: &mut Application) -> Result<()> {
    let is_enabled = is_on(application.value("spring.kafka.jaas.enabled"));
    let Some(module) = application
        .find("spring.kafka.jaas.login-module")
        .filter(|_| is_enabled)
    else {
        return Ok(());
    };
    let mut value = format!("{} required", module.value);
    for option in application.under("spring.kafka.jaas.options") {
        let option = application.filled(option)?;
        value += &format!(" {}={}", option.key, jaas::quote(&option.value));
    }
    application.take([Entry {
        key: "sasl.jaas.config".into(),
        value: value + ";",
        ..module
    }]);
    Ok(())
}
