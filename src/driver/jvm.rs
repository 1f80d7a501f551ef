//! The Java worker. Its source is in the binary, and is compiled into the user's cache once.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::definition::{Client, Driver, EVERYTHING, Worker};
use super::recipe;
use crate::broker::local::distribution::{LOGGER, PINNED_VERSION};
use crate::client::settings::{Properties, properties};
use crate::ledger::Ledger;
use crate::model::job::Job;
use crate::model::spec::Capabilities;
use crate::model::time::nanos;
use crate::model::workload::Workload;
use crate::os::process::Process;
use crate::os::{clock, java};

pub static CLIENT: Client = Client {
    name: "java",
    label: Some("Java"),
    title: "the Java worker",
    strategies: Some(&[
        "auto",
        "sync-per-message",
        "sync-per-batch",
        "async",
        "async-with-sync-on-close",
        "commit-on-revoke",
    ]),
    can: Capabilities {
        shapes_loop: false,
        obeys: false,
        batches_by_fetch: true,
        warms_up: true,
        // The client calls back only inside a later poll.
        times_async_commits: false,
        sees_timer_failures: false,
        ..EVERYTHING
    },
    beyond_embedded: Some("the Java client does not get past its handshake with it"),
    is_apache: true,
    settings: client_settings,
    recipe: |strategy, workload| {
        Some((
            "java",
            recipe::render(include_str!("jvm.jinja"), strategy, workload)?,
        ))
    },
    prepare: |options| Ok(Box::new(Build::prepare(options.kafka_version)?)),
};

const SOURCES: [(&str, &str); 4] = [
    (
        "Worker.java",
        include_str!("../../scripts/java/Worker.java"),
    ),
    (
        "Commits.java",
        include_str!("../../scripts/java/Commits.java"),
    ),
    (
        "Harness.java",
        include_str!("../../scripts/java/Harness.java"),
    ),
    (
        "Ledger.java",
        include_str!("../../scripts/java/Ledger.java"),
    ),
];

/// The trial decides these, whatever the user's file says. Both clients use these names.
const FROM_THE_TRIAL: [&str; 8] = [
    "bootstrap.servers",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "enable.auto.commit",
    "auto.commit.interval.ms",
    "auto.offset.reset",
    "session.timeout.ms",
];
/// These name classes that only the user's application has.
pub const OF_THE_APPLICATION: [&str; 4] = [
    "key.deserializer",
    "value.deserializer",
    "interceptor.classes",
    "metric.reporters",
];
/// The trial's other settings that Java has too, by librdkafka's name and by Java's.
const SHARED: [(&str, &str); 7] = [
    ("heartbeat.interval.ms", "heartbeat.interval.ms"),
    ("max.partition.fetch.bytes", "max.partition.fetch.bytes"),
    ("fetch.wait.max.ms", "fetch.max.wait.ms"),
    ("topic.metadata.refresh.interval.ms", "metadata.max.age.ms"),
    ("isolation.level", "isolation.level"),
    ("security.protocol", "security.protocol"),
    ("sasl.mechanism", "sasl.mechanism"),
];

struct Build {
    version: String,
    java: PathBuf,
    classpath: std::ffi::OsString,
}

impl Build {
    fn prepare(version: Option<&str>) -> Result<Self> {
        let (java, version) = (java::tool("java")?, version.unwrap_or(PINNED_VERSION));
        let jars = java::jars(
            &format!("kafka-clients-{version}"),
            &[("org.apache.kafka", "kafka-clients", version), LOGGER],
        )?
        .join("*");
        let mut hasher = DefaultHasher::new();
        SOURCES.hash(&mut hasher);
        let classes = java::cached(
            &format!("worker-{version}-{:016x}", hasher.finish()),
            |dir| {
                SOURCES
                    .iter()
                    .try_for_each(|(name, source)| std::fs::write(dir.join(name), source))?;
                let mut javac = Command::new(java::tool("javac")?);
                javac
                    .current_dir(dir)
                    .args(["--release", "17", "-d", "out", "-cp"])
                    .arg(&jars)
                    .args(SOURCES.map(|(name, _)| name));
                Process::spawn(&mut javac, b"", &dir.join("log"))?
                    .succeed(Duration::from_secs(300))
                    .context("the Java worker did not compile")
            },
        )?;
        Ok(Self {
            version: version.into(),
            java,
            classpath: std::env::join_paths([classes, jars])?,
        })
    }
}

impl Driver for Build {
    fn version(&self) -> Option<String> {
        Some(self.version.clone())
    }

    fn start(&self, job: &Job, _: &Arc<Ledger>) -> Result<Box<dyn Worker>> {
        let mut command = Command::new(&self.java);
        command.current_dir(job.ledger.with_file_name(""));
        command
            .args(java::common_options())
            .args(["-XX:+UseSerialGC", "-cp"])
            .arg(&self.classpath)
            .arg("Worker");
        Ok(Box::new(Process::spawn(
            &mut command,
            &input(job)?,
            &job.log(),
        )?))
    }
}

pub fn client_settings(trial: Properties, written: &Properties, workload: &Workload) -> Properties {
    let mut settings: Properties = SHARED
        .iter()
        .filter_map(|(ours, java)| Some(((*java).into(), trial.get(*ours)?.clone())))
        .collect();
    // For a user who wrote librdkafka's names. Java's own, where given, come next and win.
    if let (Some(user), Some(password)) = (trial.get("sasl.username"), trial.get("sasl.password")) {
        let module = if trial
            .get("sasl.mechanism")
            .is_some_and(|name| name == "PLAIN")
        {
            "plain.Plain"
        } else {
            "scram.Scram"
        };
        let [user, password] =
            [user, password].map(|text| text.replace('\\', "\\\\").replace('"', "\\\""));
        let line = format!(
            "org.apache.kafka.common.security.{module}LoginModule required username=\"{user}\" password=\"{password}\";"
        );
        settings.insert("sasl.jaas.config".into(), line);
    }
    if let Some(ca) = written.get("ssl.ca.location") {
        settings.extend(properties([
            ("ssl.truststore.type", "PEM"),
            ("ssl.truststore.location", ca),
        ]));
    }
    settings.extend(written.clone());
    settings.retain(|key, _| {
        !FROM_THE_TRIAL.contains(&key.as_str()) && !OF_THE_APPLICATION.contains(&key.as_str())
    });
    settings.extend(
        FROM_THE_TRIAL
            .iter()
            .filter_map(|&key| Some((key.into(), trial.get(key)?.clone()))),
    );
    settings.insert("max.poll.records".into(), workload.batch_size.to_string());
    // Flags and the group protocol have had their say on these two.
    settings.retain(|key, _| {
        !["heartbeat.interval.ms", "partition.assignment.strategy"].contains(&key.as_str())
            || trial.contains_key(key)
    });
    if let Some(names) = trial.get("partition.assignment.strategy") {
        let class = |name| match name {
            "cooperative-sticky" => "CooperativeSticky",
            "roundrobin" => "RoundRobin",
            _ => "Range",
        };
        let classes: Vec<String> = names
            .split(',')
            .map(|name| {
                format!(
                    "org.apache.kafka.clients.consumer.{}Assignor",
                    class(name.trim())
                )
            })
            .collect();
        settings.insert("partition.assignment.strategy".into(), classes.join(","));
    }
    // The worker runs in the trial's folder, so that a crashing JVM leaves nothing elsewhere.
    for (_, path) in settings
        .iter_mut()
        .filter(|(key, _)| key.ends_with("store.location"))
    {
        *path = std::path::absolute(&path).map_or_else(
            |_| path.clone(),
            |absolute| absolute.to_string_lossy().into(),
        );
    }
    settings
}

fn name(value: impl ValueEnum) -> String {
    value
        .to_possible_value()
        .map_or_else(String::new, |value| value.get_name().into())
}

/// The job as a properties file, for the worker's standard input.
fn input(job: &Job) -> Result<Vec<u8>> {
    let calls: Vec<String> = job.spec.fault_calls().iter().map(u64::to_string).collect();
    let mut all = properties([
        ("strategy", &job.spec.strategy),
        ("topic", &job.spec.topic),
        ("ledger", &job.ledger.to_string_lossy()),
        ("control", &job.control.to_string_lossy()),
        ("fault-at", &calls.join(",")),
        ("crash-point", &name(job.spec.workload.crash_point)),
        (
            "handler-nanos",
            &nanos(job.spec.workload.handler_time.0).to_string(),
        ),
        ("handler-mode", &name(job.spec.workload.handler_mode)),
        ("clock", &clock::now().to_string()),
        ("wall-clock", &jiff::Timestamp::now().to_string()),
    ]);
    for (section, settings) in [("client", &job.settings), ("warm-up", &job.warm_up)] {
        all.extend(
            settings
                .iter()
                .map(|(key, value)| (format!("{section}.{key}"), value.clone())),
        );
    }
    as_file(&all)
}

pub fn as_file(all: &Properties) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut writer =
        java_properties::PropertiesWriter::new_with_encoding(&mut text, encoding_rs::UTF_8);
    all.iter()
        .try_for_each(|(key, value)| writer.write(key, value))?;
    writer.finish()?;
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_properties_pass_untranslated_but_never_the_group() {
        let trial = properties([
            ("group.id", "ours"),
            ("fetch.wait.max.ms", "250"),
            ("fetch.queue.backoff.ms", "5"),
        ]);
        let written = properties([
            ("group.id", "orders"),
            ("group.instance.id", "pod-1"),
            ("receive.buffer.bytes", "-1"),
            ("key.deserializer", "com.acme.Key"),
        ]);
        let expected = [
            ("group.id", "ours"),
            ("fetch.max.wait.ms", "250"),
            ("receive.buffer.bytes", "-1"),
            ("max.poll.records", "100"),
        ];
        let workload = crate::model::spec::TrialSpec::example().workload;
        assert_eq!(
            client_settings(trial, &written, &workload),
            properties(expected)
        );
    }
}
