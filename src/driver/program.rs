//! The user's own program, which reports in lines on a pipe. docs/your-consumer.md is its manual.

use std::process::{Command, ExitStatus};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::definition::{Client, Driver, EVERYTHING, Worker};
use super::lines::{self, Listener};
use crate::broker::proxy::Hook;
use crate::ledger::Ledger;
use crate::ledger::control::Control;
use crate::model::job::Job;
use crate::model::spec::Capabilities;
use crate::model::workload::CrashPoint;
use crate::os::process::{Process, Signal};

pub static CLIENT: Client = Client {
    name: "command",
    label: Some("command"),
    title: "your program",
    strategies: None,
    can: Capabilities {
        own_loop: true,
        shapes_loop: false,
        burns: false,
        obeys: false,
        stops_at_calls: false,
        reports_assignments: false,
        reports_partition_ends: false,
        reports_arrival: false,
        reports_commits: false,
        shows_cpu: false,
        exits_cleanly: false,
        ..EVERYTHING
    },
    beyond_embedded: None,
    is_apache: false,
    // How it commits is the program's own business, and it expects no end-of-partition errors.
    settings: |mut settings, _, _| {
        settings.retain(|key, _| key != "enable.auto.commit" && key != "enable.partition.eof");
        settings
    },
    recipe: |_, _| None,
    prepare: |options| {
        let line = options.command.context("no --worker-cmd was given")?;
        Ok(Box::new(Program(line.into())))
    },
};

/// A shell command line.
struct Program(String);

struct Running {
    process: Process,
    listener: Arc<Listener>,
}

impl Driver for Program {
    fn start(&self, job: &Job, ledger: &Arc<Ledger>) -> Result<Box<dyn Worker>> {
        let listener = Listener::start(job, Arc::clone(ledger))?;
        let process = Process::spawn(&mut command(&self.0, job)?, b"", &job.log())?;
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
        match self.listener.protocol_error(status.is_some()) {
            Some(cause) => bail!("the program cannot be trusted: {cause}"),
            None => Ok(status),
        }
    }

    fn memory_bytes(&self) -> Option<u64> {
        self.process.memory_bytes()
    }

    fn hold(&self, on: bool) {
        self.listener.hold(on);
    }

    fn flusher(&self) -> Option<Hook> {
        let listener = Arc::clone(&self.listener);
        Some(Box::new(move || listener.drain()))
    }
}

fn command(line: &str, job: &Job) -> Result<Command> {
    let (settings, mut command) = (&job.settings, Command::new("/bin/sh"));
    // Descriptor 9 is a spare copy of the log, whose lock shows who is still running, even if they
    // redirect theirs. The trap has the shell wait for the program and pass on how it ended.
    command
        .arg("-c")
        .arg(format!("exec 9>&2; trap 'exit $?' TERM\n{line}"))
        .env("COMMITBENCH_REPORT", lines::pipe_path(job))
        .envs([
            (
                "COMMITBENCH_BOOTSTRAP_SERVERS",
                settings["bootstrap.servers"].clone(),
            ),
            ("COMMITBENCH_GROUP", settings["group.id"].clone()),
            ("COMMITBENCH_TOPIC", job.spec.topic.clone()),
            ("COMMITBENCH_SETTINGS", serde_json::to_string(&settings)?),
            (
                "COMMITBENCH_BATCH_SIZE",
                job.spec.workload.batch_size.to_string(),
            ),
            (
                "COMMITBENCH_HANDLER_SECONDS",
                job.spec.workload.handler_time.0.as_secs_f64().to_string(),
            ),
        ]);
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
