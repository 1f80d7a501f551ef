//! The lines that a user's command prints. Each is an effect of the records that it names.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::definition::{Effects, Found};
use super::snapshot::Snapshot;
use commitbench_core::ids::Ids;
use commitbench_core::os::process::Process;
use commitbench_core::os::scratch::Scratch;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Listing {
    command: Command,
    ids: Ids,
    output: PathBuf,
    before: Snapshot,
    failure: Option<String>,
    scratch: Scratch,
}

impl Listing {
    pub fn new(line: &str, ids: Ids) -> Result<Self> {
        let (scratch, mut command) = (Scratch::new()?, Command::new("/bin/sh"));
        let output = scratch.path().join("output");
        command
            .args(["-c", &format!("exec >\"$1\"\n{line}"), "sh"])
            .arg(&output);
        Ok(Self {
            command,
            ids,
            output,
            before: Snapshot::default(),
            failure: None,
            scratch,
        })
    }
}

impl Effects for Listing {
    /// A command may fail for as long as there is nothing to list, as `cat` and `grep` do.
    fn read(&mut self, _: Duration, found: &mut dyn FnMut(Found)) -> Result<bool> {
        let mut process = Process::spawn_tree(&self.command, &self.scratch.path().join("errors"))?;
        let status = process
            .wait(TIMEOUT)
            .context("the command that lists effects must end by itself")?;
        let (mut now, output) = (Snapshot::default(), std::fs::read(&self.output)?);
        let lines = output.split(|&byte| byte == b'\n');
        lines
            .filter(|line| !line.is_empty())
            .for_each(|line| now.add(self.ids, &[line]));
        self.before.update(now, true, found);
        self.failure = (!status.success()).then(|| format!("({status}) {}", process.complaint()));
        Ok(self.failure.is_none() || self.before.names_no_record())
    }

    fn describe(&self) -> String {
        match (&self.failure, &self.before.first_row) {
            (Some(cause), _) => format!("The command fails {}", cause.trim()),
            (None, None) => "The command prints nothing".into(),
            (None, Some(line)) => format!(
                "No line of the command's output holds the id of one of its records. The first is: {line}"
            ),
        }
    }
}
