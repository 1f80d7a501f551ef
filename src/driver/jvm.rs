//! The Java worker. Its source is in the binary, and is compiled into the user's cache once.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::definition::{Client, Driver, EVERYTHING, Worker};
use super::java_settings::{client_settings, spans_polls};
use super::recipe;
use crate::model::job::Job;
use crate::model::kinds::Cadence;
use crate::model::spec::Capabilities;
use crate::strategy;
use commitbench_core::error::{BadInput, Interrupted};
use commitbench_core::os::java;
use commitbench_core::os::process::Process;
use commitbench_core::os::scratch::Scratch;
use commitbench_core::time::{HumanDuration, nanos};
use commitbench_kafka::broker::local::distribution::{LOGGER, PINNED_VERSION, has_share_groups};
use commitbench_kafka::client::java::LOGIN_HANDLER;
use commitbench_kafka::client::settings::{Properties, as_file, properties, protocol};
use commitbench_service::effects::Attached;

pub static CLIENT: Client = Client {
    name: "java",
    label: Some("Java"),
    title: "the Java worker",
    runs_programs: false,
    refusal: |strategy| {
        (!strategy.is_in_java_worker).then(|| {
            let offered = strategy::ALL.iter().filter(|other| other.is_in_java_worker);
            let names = Vec::from_iter(offered.map(|other| other.name)).join(", ");
            format!("{} has only {names}.", CLIENT.title)
        })
    },
    can: Capabilities {
        takes_commands: false,
        batches_by_fetch: true,
        warms_up: true,
        // The client calls back only inside a later poll.
        times_async_commits: false,
        sees_timer_failures: false,
        ..EVERYTHING
    },
    refusal_on_embedded: Some("the Java client does not get past its handshake with it"),
    is_apache: true,
    settings: client_settings,
    recipe: |strategy, workload| {
        let template = match strategy.shares_partitions {
            true => include_str!("jvm-share.jinja"),
            false => include_str!("jvm.jinja"),
        };
        Some(("java", recipe::render(template, strategy, workload)?))
    },
    prepare: |options| Ok(Box::new(Build::prepare(options.kafka_version)?)),
};

/// A file's name, and its text.
macro_rules! source {
    ($name:literal) => {
        ($name, include_str!(concat!("../../scripts/java/", $name)))
    };
}

const SOURCES: [(&str, &str); 8] = [
    source!("Batch.java"),
    source!("Handler.java"),
    source!("Check.java"),
    source!("Login.java"),
    source!("Worker.java"),
    source!("Commits.java"),
    source!("Harness.java"),
    source!("Ledger.java"),
];

/// Older clients cannot compile it.
const SHARE_SOURCE: (&str, &str) = source!("ShareWorker.java");

struct Build {
    version: String,
    java: PathBuf,
    classpath: std::ffi::OsString,
}

impl Build {
    /// In the log's folder, so that a crashing JVM leaves nothing elsewhere.
    fn run(&self, class: &str, input: &[u8], log: &Path) -> Result<Process> {
        let mut command = Command::new(&self.java);
        command
            .current_dir(log.with_file_name(""))
            .args(java::common_options());
        command
            .args(["-XX:+UseSerialGC", "-cp"])
            .arg(&self.classpath)
            .arg(class);
        Process::spawn(&mut command, input, log)
    }

    fn prepare(version: Option<&str>) -> Result<Self> {
        let (java, version) = (java::tool("java")?, version.unwrap_or(PINNED_VERSION));
        let jars = java::jars(
            &format!("kafka-clients-{version}"),
            &[("org.apache.kafka", "kafka-clients", version), LOGGER],
        )?
        .join("*");
        let mut hasher = DefaultHasher::new();
        let sources = Vec::from_iter(
            SOURCES
                .into_iter()
                .chain(has_share_groups(version).then_some(SHARE_SOURCE)),
        );
        sources.hash(&mut hasher);
        let classes = java::cached(
            &format!("worker-{version}-{:016x}", hasher.finish()),
            |dir| {
                sources
                    .iter()
                    .try_for_each(|(name, source)| std::fs::write(dir.join(name), source))?;
                let mut javac = Command::new(java::tool("javac")?);
                javac
                    .current_dir(dir)
                    .args(["--release", "17", "-d", "out", "-cp"])
                    .arg(&jars)
                    .args(sources.iter().map(|(name, _)| name));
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

    fn check(&self, settings: &Properties) -> Result<()> {
        let (scratch, mut offline) = (Scratch::new()?, settings.clone());
        // Logging in would fetch a token. The address is never used.
        offline.retain(|key, _| !key.starts_with("sasl."));
        let secured = protocol(settings).replace("sasl_", "");
        offline.extend(properties([
            ("bootstrap.servers", "127.0.0.1:1"),
            ("security.protocol", &secured),
        ]));
        let mut java = self.run("Check", &as_file(&offline)?, &scratch.path().join("log"))?;
        java.succeed(Duration::from_secs(120))
            .map_err(|error| match error.is::<Interrupted>() {
                true => error,
                false => BadInput(format!(
                    "the Java client cannot run with these settings: {error}"
                ))
                .into(),
            })
    }

    fn start(&self, job: &Job, _: Attached) -> Result<Box<dyn Worker>> {
        let class = if job.spec.workload.shares_partitions {
            "ShareWorker"
        } else {
            "Worker"
        };
        Ok(Box::new(self.run(class, &input(job)?, &job.log())?))
    }
}

fn name(value: impl ValueEnum) -> String {
    value
        .to_possible_value()
        .map_or_else(String::new, |value| value.get_name().into())
}

/// The job as a properties file, for the worker's standard input.
fn input(job: &Job) -> Result<Vec<u8>> {
    let (spec, workload) = (&job.spec, &job.spec.workload);
    let calls: Vec<String> = spec.fault_calls().iter().map(u64::to_string).collect();
    let tails = workload.handler_tail.0.iter();
    let tails = Vec::from_iter(tails.map(|tail| format!("{}:{}", tail.share, nanos(tail.time.0))));
    let mut all = properties([
        ("topic", &spec.topic),
        ("ledger", &job.ledger.to_string_lossy()),
        ("control", &job.control.to_string_lossy()),
        ("fault-at", &calls.join(",")),
        ("crash-point", &name(workload.crash_point)),
        ("handler-mode", &name(workload.handler_mode)),
        ("tails", &tails.join(",")),
        ("seed", &spec.seed.cast_signed().to_string()),
    ]);
    let strategy = strategy::find(&spec.strategy).context("the strategy is not built in")?;
    let switches = [
        ("commits-each-record", spec.cadence == Cadence::EachRecord),
        ("commits-each-batch", spec.cadence == Cadence::EachBatch),
        ("commits-on-timer", spec.cadence == Cadence::ClientTimer),
        ("commits-async", strategy.commits_async),
        ("commits-on-revoke", strategy.commits_on_revoke),
        ("commits-on-close", strategy.commits_on_close),
        ("notes-calls", spec.notes_calls()),
    ];
    all.extend(switches.map(|(key, is_so)| (key.into(), is_so.to_string())));
    let ((size, interval), time) = (workload.batch(spec.cadence), |time: HumanDuration| {
        nanos(time.0)
    });
    let numbers = [
        ("partitions", Some(workload.partitions.into())),
        ("threads", Some(spec.threads.into())),
        ("handler-nanos", Some(time(workload.handler_time))),
        ("flush-nanos", workload.flush_time.map(time)),
        ("batch-size", spans_polls(workload).then_some(size)),
        ("batch-nanos", interval.map(time)),
    ];
    let numbers = numbers.into_iter();
    all.extend(numbers.filter_map(|(key, number)| Some((key.into(), number?.to_string()))));
    for (section, settings) in [("client", &job.settings), ("warm-up", &job.warm_up)] {
        all.extend(
            settings
                .iter()
                .map(|(key, value)| (format!("{section}.{key}"), value.clone())),
        );
        // Kafka's own class needs more jars, and takes no token but a JWT.
        all.entry(format!("{section}.{LOGIN_HANDLER}"))
            .and_modify(|class| *class = "Login".into());
    }
    as_file(&all)
}
