//! Flags in, exit status out.

mod cell;
mod cleanup;
mod dry_run;
pub mod flags;
mod judging;
mod list;
mod migrate;
mod programs;
pub mod resolve;
mod run;
mod saved;
mod serve;
mod sweep;
#[cfg(test)]
mod tests;
mod unused;
mod values;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::worker;
use commitbench_core::exit::{Exit, print};
use commitbench_core::flags::help;
use commitbench_core::os::keeper;
use flags::Given;

/// Compares ways to commit Kafka offsets: their throughput, their latency, and the records that a crash duplicates or loses
#[derive(Parser)]
#[command(name = "commitbench", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Benchmark commit strategies, and write a report with charts
    #[command(arg = migrate::moved_flag(), arg = commitbench_service::flags::removed_port())]
    #[command(after_long_help = flags::EXAMPLES, mut_args = |arg| help::shorten(arg, flags::EVERYDAY))]
    Run(Box<flags::RunFlags>),
    /// Redraw the report and charts from saved results
    Report(saved::ReportFlags),
    /// Show how each strategy changed from one run to another
    Compare(saved::CompareFlags),
    /// Explain each strategy and scenario
    List,
    /// Delete the topics and groups that killed runs left on your cluster
    Cleanup(cleanup::CleanupFlags),
    /// Start a local Apache Kafka that several runs can share
    Serve(serve::ServeFlags),
    #[command(hide = true)]
    Worker,
    /// Run a user's command, and end all that it starts
    #[command(hide = true)]
    Keep {
        group: i32,
        #[arg(last = true, required = true)]
        command: Vec<std::ffi::OsString>,
    },
    /// Print the result that a kept history gives
    #[command(hide = true)]
    Analyse { history: std::path::PathBuf },
}

/// The program's name and version, and the benchmark's subcommands.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs one of those subcommands. `matches` are those of the whole command line.
pub fn run(matches: &ArgMatches) -> Result<Exit> {
    let own = matches.subcommand().map_or(matches, |(_, own)| own);
    match Cli::from_arg_matches(matches)?.command {
        Command::Run(_) => run::run(&Given::from_matches(own)),
        Command::Cleanup(flags) => cleanup::run(&flags),
        Command::Serve(flags) => serve::run(&flags),
        Command::Report(flags) => saved::report(&flags),
        Command::Compare(flags) => saved::compare(&flags),
        Command::List => print(&list::text()).map(|()| Exit::Ran),
        Command::Analyse { history } => saved::analyse(&history),
        Command::Keep { group, command } => {
            keeper::main(group, &command).map(|never| match never {})
        }
        Command::Worker => worker::main().map(|()| Exit::Ran),
    }
}
