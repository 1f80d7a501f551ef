//! The user's own program. docs/services.md is its manual.

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::definition::{Client, Driver, EVERYTHING, Worker};
use super::java_settings;
use crate::control::Control;
use crate::effects::Listener;
use crate::model::job::Job;
use crate::model::placeholder::{self, PROPERTIES};
use crate::model::program::Programs;
use crate::model::spec::Capabilities;
use crate::model::workload::CrashPoint;
use commitbench_core::os::file::write_file;
use commitbench_core::os::process::{Process, Signal};
use commitbench_core::shell::quote;
use commitbench_kafka::broker::proxy::Hook;
use commitbench_kafka::client::login;
use commitbench_kafka::client::secrets::hidden;
use commitbench_kafka::client::settings::as_file;

pub static CLIENT: Client = Client {
    name: "command",
    label: None,
    title: "your program",
    runs_programs: true,
    refusal: |_| None,
    can: Capabilities {
        may_ignore_settings: true,
        obeys: false,
        stops_at_calls: false,
        reports_assignments: false,
        reports_partition_ends: false,
        reports_arrival: false,
        reports_commits: false,
        exits_cleanly: false,
        ..EVERYTHING
    },
    refusal_on_embedded: None,
    is_apache: false,
    // How it commits is the program's own business, and it expects no end-of-partition errors.
    settings: |mut settings, _, _, _| {
        settings.retain(|key, _| key != "enable.auto.commit" && key != "enable.partition.eof");
        settings
    },
    recipe: |_, _| None,
    prepare: |options| Ok(Box::new(options.programs.clone())),
};

/// A variable holds at most 128 KiB on Linux, and a JDK's whole trust store is larger.
const LONGEST_VALUE: usize = 64 << 10;

const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

struct Running {
    process: Process,
    listener: Option<Arc<Listener>>,
}

impl Driver for Programs {
    fn start(&self, job: &Job, listener: Option<Arc<Listener>>) -> Result<Box<dyn Worker>> {
        let channel = listener
            .as_ref()
            .map_or("/dev/null".as_ref(), |listener| listener.path.as_path());
        let process = Process::spawn_tree(&command(self, job, channel)?, &job.log())?;
        listener
            .iter()
            .for_each(|listener| listener.watch(process.tree()));
        Ok(Box::new(Running { process, listener }))
    }
}

impl Worker for Running {
    fn stopper(&self) -> Hook {
        self.process.stopper()
    }

    fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    fn exit(&mut self) -> Result<Option<ExitStatus>> {
        let status = self.process.status();
        match self
            .listener
            .as_ref()
            .and_then(|listener| listener.error(status))
        {
            Some(cause) => bail!("the program cannot be trusted: {cause}"),
            None => Ok(status),
        }
    }

    fn memory_bytes(&self) -> Option<u64> {
        self.process.memory_bytes()
    }

    fn buffering(&self) -> Option<&'static str> {
        self.listener.as_ref()?.buffering()
    }
}

/// `channel` is the pipe for its reports, or the terminal for its output.
fn command(programs: &Programs, job: &Job, channel: &Path) -> Result<Command> {
    let (spec, mut settings) = (&job.spec, job.settings.clone());
    if settings
        .get("ssl.ca.pem")
        .is_some_and(|text| text.len() > LONGEST_VALUE)
    {
        let file = job.ledger.with_extension("pem");
        write_file(
            &file,
            settings.remove("ssl.ca.pem").unwrap_or_default().as_bytes(),
        )?;
        settings.insert("ssl.ca.location".into(), file.to_string_lossy().into());
    }
    let program = programs
        .commands
        .get(&spec.strategy)
        .context("the program has no command")?;
    let properties = job.ledger.with_extension("properties");
    let mut values = job.addresses.clone();
    values.extend(job.names().map(|(name, value)| (name.into(), value)));
    values.insert("bootstrap".into(), settings["bootstrap.servers"].clone());
    values.insert(PROPERTIES.into(), properties.to_string_lossy().into());
    let fill = |text: &str, escape: fn(&str) -> String| {
        placeholder::fill(
            text,
            values.iter().map(|(name, value)| (name, escape(value))),
        )
    };
    write_file(
        &properties,
        &java_properties(job, programs.mention(PROPERTIES))?,
    )?;

    // The trap has the shell wait for the program and pass on how it ended.
    let mut script = String::from("trap 'exit $?' TERM\n");
    let mut command = Command::new("/bin/sh");
    if spec.program.reads_log() {
        script += &format!("exec >{} 2>&1\n", quote(&channel.to_string_lossy()));
        command.envs([
            ("TERM", "dumb"),
            ("NO_COLOR", "1"),
            ("PYTHONUNBUFFERED", "1"),
        ]);
    }
    script += &fill(program.line.expose(), quote);
    command
        .arg("-c")
        .arg(script)
        .env(
            "COMMITBENCH_REPORT",
            spec.program
                .effects
                .as_ref()
                .map_or(channel, |_| "/dev/null".as_ref()),
        )
        .envs(
            values
                .iter()
                .map(|(name, value)| (placeholder::variable(name), value)),
        )
        .envs([
            ("COMMITBENCH_SETTINGS", serde_json::to_string(&settings)?),
            (
                "COMMITBENCH_BATCH_SIZE",
                spec.workload.batch_size.to_string(),
            ),
            (
                "COMMITBENCH_HANDLER_SECONDS",
                spec.workload.handler_time.0.as_secs_f64().to_string(),
            ),
        ])
        .envs(
            programs
                .env
                .iter()
                .map(|(name, value)| (name, fill(value.expose(), str::to_owned))),
        );
    // From 4.0, Java's client calls no token endpoint that is not listed.
    let allowed = settings
        .get(login::names::URL)
        .map(|url| format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={url}"));
    // A gate's copies live for seconds, and a JVM's optimising compiler would take most of their time.
    let quick = spec
        .program
        .is_untimed
        .then(|| "-XX:TieredStopAtLevel=1".to_owned());
    let options = Vec::from_iter(allowed.into_iter().chain(quick)).join(" ");
    if !options.is_empty() {
        let given = programs
            .env
            .get(JAVA_OPTIONS)
            .map(|value| value.expose().into())
            .or(std::env::var(JAVA_OPTIONS).ok());
        command.env(
            JAVA_OPTIONS,
            format!(
                "{options} {}",
                fill(&given.unwrap_or_default(), str::to_owned)
            ),
        );
    }
    // Only a lone consumer's own count of calls can stand for the trial's.
    let calls = Control::open(&job.control)?.calls();
    let next = job
        .spec
        .fault_calls()
        .into_iter()
        .find(|&call| call > calls);
    if let Some(next) = next.filter(|_| job.spec.workload.consumers == 1) {
        let variable = match job.spec.workload.crash_point {
            CrashPoint::BeforeHandle => "COMMITBENCH_FAULT_BEFORE_HANDLE",
            CrashPoint::AfterHandle => "COMMITBENCH_FAULT_AFTER_HANDLE",
            CrashPoint::AfterCommit => "COMMITBENCH_FAULT_AFTER_COMMIT",
            CrashPoint::MidCommit => "COMMITBENCH_FAULT_MID_COMMIT",
        };
        command.env(variable, (next - calls).to_string());
    }
    Ok(command)
}

/// Secrets reach the disk only for a program that is known to read the file.
fn java_properties(job: &Job, with_secrets: bool) -> Result<Vec<u8>> {
    let mut all = java_settings::client_settings(
        job.settings.clone(),
        &job.written,
        &job.spec.workload,
        job.spec.cadence,
    );
    // These are the program's own business, unless the user has set them.
    for key in commitbench_kafka::client::java::OF_THE_APPLICATION
        .into_iter()
        .chain(["max.poll.records"])
    {
        all.remove(key);
        all.extend(
            job.written
                .get(key)
                .map(|value| (key.into(), value.clone())),
        );
    }
    let shown = hidden(&all);
    all.retain(|key, value| {
        with_secrets || shown[key] == *value || key == "ssl.truststore.certificates"
    });
    as_file(&all)
}
