//! The environment of a `--worker-cmd` program. docs/your-consumer.md is its manual.

use std::process::Command;

use anyhow::Result;

use super::protocol;
use crate::ledger::control::Control;
use crate::model::job::Job;
use crate::model::workload::CrashPoint;

pub fn build(line: &str, job: &Job) -> Result<Command> {
    let mut settings = job.settings.clone();
    // How it commits is the program's own business, and it expects no end-of-partition errors.
    settings
        .retain(|key, _| !["enable.auto.commit", "enable.partition.eof"].contains(&key.as_str()));
    let mut command = Command::new("/bin/sh");
    // A spare copy of the log, whose lock shows who is still running, even if they redirect theirs.
    command
        .arg("-c")
        .arg(format!("exec 9>&2\n{line}"))
        .env("COMMITBENCH_REPORT", protocol::pipe_path(job))
        .envs([
            (
                "COMMITBENCH_BOOTSTRAP_SERVERS",
                settings["bootstrap.servers"].clone(),
            ),
            ("COMMITBENCH_GROUP", settings["group.id"].clone()),
            ("COMMITBENCH_TOPIC", job.topic.clone()),
            ("COMMITBENCH_SETTINGS", serde_json::to_string(&settings)?),
            (
                "COMMITBENCH_BATCH_SIZE",
                job.workload.batch_size.to_string(),
            ),
            (
                "COMMITBENCH_HANDLER_SECONDS",
                job.workload.handler_time.0.as_secs_f64().to_string(),
            ),
        ]);
    // Only a lone consumer's own count of calls can stand for the trial's.
    let calls = Control::open(&job.control)?.calls();
    if let Some(next) = job
        .fault_at
        .iter()
        .find(|&&call| call > calls)
        .filter(|_| job.workload.consumers == 1)
    {
        let variable = match job.workload.crash_point {
            CrashPoint::BeforeHandle => "COMMITBENCH_FAULT_BEFORE_HANDLE",
            CrashPoint::AfterHandle => "COMMITBENCH_FAULT_AFTER_HANDLE",
            CrashPoint::AfterCommit => "COMMITBENCH_FAULT_AFTER_COMMIT",
            CrashPoint::MidCommit => "COMMITBENCH_FAULT_MID_COMMIT",
        };
        command.env(variable, (next - calls).to_string());
    }
    Ok(command)
}
