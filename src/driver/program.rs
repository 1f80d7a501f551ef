//! The user's own program. docs/services.md is its manual.

use std::process::ExitStatus;

use anyhow::{Context, Result};

use super::definition::{Client, Driver, EVERYTHING, Worker};
use crate::control::Control;
use crate::model::job::Job;
use crate::model::spec::Capabilities;
use crate::model::workload::CrashPoint;
use commitbench_core::os::process::Signal;
use commitbench_kafka::broker::proxy::Hook;
use commitbench_service::effects::Attached;
use commitbench_service::launch::{Launch, Running};
use commitbench_service::programs::Programs;

pub static CLIENT: Client = Client {
    name: "command",
    label: None,
    title: "your program",
    runs_programs: true,
    refusal: |_| None,
    can: Capabilities {
        may_ignore_settings: true,
        takes_commands: false,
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

impl Driver for Programs {
    fn start(&self, job: &Job, attached: Attached) -> Result<Box<dyn Worker>> {
        let (spec, workload) = (&job.spec, &job.spec.workload);
        let mut variables = vec![
            ("COMMITBENCH_BATCH_SIZE", workload.batch_size.to_string()),
            (
                "COMMITBENCH_HANDLER_SECONDS",
                workload.handler_time.0.as_secs_f64().to_string(),
            ),
        ];
        variables.extend(next_exact_fault(job)?);
        let launch = Launch {
            programs: self,
            command: self
                .commands
                .get(&spec.strategy)
                .context("the program has no command")?,
            settings: job.settings.clone(),
            written: &job.written,
            is_share_group: workload.shares_partitions,
            files: &job.ledger,
            attached,
            variables,
            java_option: None,
        };
        Ok(Box::new(launch.start()?))
    }
}

/// The variable that tells a program at which of its own handler calls to stop.
fn next_exact_fault(job: &Job) -> Result<Option<(&'static str, String)>> {
    let (workload, calls) = (&job.spec.workload, Control::open(&job.control)?.calls());
    let variable = match workload.crash_point {
        CrashPoint::BeforeHandle => "COMMITBENCH_FAULT_BEFORE_HANDLE",
        CrashPoint::AfterHandle => "COMMITBENCH_FAULT_AFTER_HANDLE",
        CrashPoint::AfterCommit => "COMMITBENCH_FAULT_AFTER_COMMIT",
        CrashPoint::MidCommit => "COMMITBENCH_FAULT_MID_COMMIT",
    };
    let next = job
        .spec
        .fault_calls()
        .into_iter()
        .find(|&call| call > calls);
    // Only a lone consumer's own count of calls can stand for the trial's.
    Ok(next
        .filter(|_| workload.consumers == 1)
        .map(|next| (variable, (next - calls).to_string())))
}

impl Worker for Running {
    fn stopper(&self) -> Hook {
        self.process.stopper()
    }

    fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    fn exit(&mut self) -> Result<Option<ExitStatus>> {
        Running::exit(self)
    }

    fn memory_bytes(&self) -> Option<u64> {
        self.process.memory_bytes()
    }
}
