//! The three kinds of worker program, and how each is given its job.

mod command;
pub mod java;
mod protocol;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;

use crate::client::settings::Properties;
use crate::ledger::Ledger;
use crate::model::job::Job;
use crate::os::process::Process;
pub use protocol::Listener;

#[derive(Clone)]
pub enum Program<'a> {
    /// The `commitbench` binary.
    Rust(&'a PathBuf),
    Java {
        build: &'a java::Build,
        /// The user's properties, untranslated.
        written: &'a Properties,
        /// The group and address for a warm-up, in the workers that get one.
        warm_up: Properties,
    },
    /// A shell command line.
    Command(&'a str),
}

impl Program<'_> {
    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command(_))
    }

    /// `is_first` for the workers that a trial starts with.
    pub fn launch(
        &self,
        job: &Job,
        ledger: &Arc<Ledger>,
        is_first: bool,
    ) -> Result<(Process, Option<Listener>)> {
        let log = job.ledger.with_extension("log");
        match self {
            Self::Rust(binary) => Ok((
                Process::spawn(
                    Command::new(binary).arg("worker"),
                    &serde_json::to_vec(job)?,
                    &log,
                )?,
                None,
            )),
            Self::Java {
                build,
                written,
                warm_up,
            } => {
                let input = java::input(job, written, is_first.then_some(warm_up))?;
                Ok((Process::spawn(&mut build.command(job), &input, &log)?, None))
            }
            Self::Command(line) => {
                let listener = Listener::start(job, Arc::clone(ledger))?;
                Ok((
                    Process::spawn(&mut command::build(line, job)?, b"", &log)?,
                    Some(listener),
                ))
            }
        }
    }
}
