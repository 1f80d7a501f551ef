//! What the rest of commitbench knows of a kind of client.

use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;

use crate::model::job::Job;
use crate::model::kinds::Cadence;
use crate::model::spec::Capabilities;
use crate::model::workload::Workload;
use crate::strategy::Definition;
use commitbench_core::os::process::{Process, Signal};
use commitbench_kafka::broker::proxy::Hook;
use commitbench_kafka::client::settings::Properties;
use commitbench_service::effects::Attached;
use commitbench_service::programs::Programs;

pub struct Client {
    /// As in `--client` and in results.
    pub name: &'static str,
    /// What reports add to a strategy's name.
    pub label: Option<&'static str>,
    /// How messages refer to it.
    pub title: &'static str,
    /// Whether it runs the user's own programs, and none of the built-in strategies.
    pub runs_programs: bool,
    /// Why it cannot run a strategy, if it cannot.
    pub refusal: fn(&Definition) -> Option<String>,
    pub can: Capabilities,
    /// Why it cannot run on the embedded broker, if it cannot.
    pub refusal_on_embedded: Option<&'static str>,
    /// Whether it reads the user's properties as written, and is fetched at `--kafka-version`.
    pub is_apache: bool,
    /// Its settings, from the trial's in librdkafka's names and the user's as they were written.
    pub settings: fn(Properties, &Properties, &Workload, Cadence) -> Properties,
    /// The language and the code of a strategy's loop, for the report.
    pub recipe: fn(&Definition, &Workload) -> Option<(&'static str, String)>,
    pub prepare: fn(&Options) -> Result<Box<dyn Driver>>,
}

pub struct Options<'a> {
    /// The `commitbench` binary.
    pub binary: &'a Path,
    pub kafka_version: Option<&'a str>,
    pub programs: &'a Programs,
}

pub trait Driver: Send + Sync {
    /// `attached` says where a program must write.
    fn start(&self, job: &Job, attached: Attached) -> Result<Box<dyn Worker>>;

    /// Refuses settings that its client cannot start with. Connects to nothing.
    fn check(&self, _settings: &Properties) -> Result<()> {
        Ok(())
    }

    /// Of a client library that is not part of the binary.
    fn version(&self) -> Option<String> {
        None
    }
}

pub trait Worker {
    fn signal(&mut self, signal: Signal);

    /// Sends SIGSTOP, from any thread.
    fn stopper(&self) -> Hook;

    /// How it ended, once all that it reported is in its ledger. Fails if it cannot be trusted.
    fn exit(&mut self) -> Result<Option<ExitStatus>>;

    /// Known once it has ended.
    fn cpu_time(&self) -> Option<Duration> {
        None
    }

    fn memory_bytes(&self) -> Option<u64> {
        None
    }
}

impl Worker for Process {
    fn stopper(&self) -> Hook {
        Process::stopper(self)
    }

    fn signal(&mut self, signal: Signal) {
        Process::signal(self, signal);
    }

    fn exit(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.status())
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.cpu_time()
    }

    fn memory_bytes(&self) -> Option<u64> {
        self.memory_bytes()
    }
}

/// A worker of our own that does everything, for other clients to start from.
pub const EVERYTHING: Capabilities = Capabilities {
    may_ignore_settings: false,
    takes_commands: true,
    stops_at_calls: true,
    batches_by_fetch: false,
    warms_up: false,
    reports_assignments: true,
    reports_partition_ends: true,
    reports_arrival: true,
    reports_commits: true,
    times_async_commits: true,
    sees_timer_failures: true,
    exits_cleanly: true,
};
