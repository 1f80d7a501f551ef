//! Flags in, exit status out.

mod cleanup;
mod connection;
mod dry_run;
mod flags;
mod given;
mod list;
pub mod resolve;
mod run;
mod serve;
mod values;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::model::error::{BadInput, Interrupted};
use crate::os::say;
use crate::{report, worker};

/// Measures what each way of committing Kafka offsets costs, and what it repeats or loses in a crash
#[derive(Parser)]
#[command(name = "commitbench", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compare strategies, print a table and write a report with charts
    Run(Box<flags::RunFlags>),
    /// Redraw the report and charts from saved results
    Report {
        /// The folder of an earlier run
        dir: PathBuf,
    },
    /// Explain each strategy and scenario
    List,
    /// List and remove the topics and groups that killed runs left on a cluster
    Cleanup(cleanup::CleanupFlags),
    #[command(hide = true)]
    Serve(serve::ServeFlags),
    #[command(hide = true)]
    Worker,
}

#[derive(Clone, Copy)]
enum Exit {
    Ran = 0,
    Failed = 1,
    BadInput = 2,
    Interrupted = 130,
}

pub fn main() -> ExitCode {
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = match cli.command {
        Command::Run(flags) => run::run(
            *flags,
            &given::Given::from_matches(matches.subcommand_matches("run").unwrap_or(&matches)),
        ),
        Command::Cleanup(flags) => cleanup::run(&flags),
        Command::Serve(flags) => serve::run(&flags),
        Command::Report { dir } => redraw(&dir),
        Command::List => print(&list::text()).map(|()| Exit::Ran),
        Command::Worker => worker::main().map(|()| Exit::Ran),
    };
    let exit = outcome.unwrap_or_else(|error| {
        if error.is::<Interrupted>() {
            say("Interrupted.");
            return Exit::Interrupted;
        }
        say(format_args!("error: {error:#}"));
        if error.is::<BadInput>() {
            Exit::BadInput
        } else {
            Exit::Failed
        }
    });
    ExitCode::from(exit as u8)
}

fn redraw(path: &std::path::Path) -> Result<Exit> {
    let results = report::store::load(path).map_err(|error| BadInput(format!("{error:#}")))?;
    let dir = if path.is_dir() {
        path
    } else {
        path.parent().unwrap_or(path)
    };
    run::publish(&results, dir)?;
    Ok(Exit::Ran)
}

/// Writes to standard output. A reader that has gone, as `head` does, is no error.
fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write to standard output"))
        }
        _ => Ok(()),
    }
}
