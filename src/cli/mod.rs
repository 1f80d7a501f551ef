//! Flags in, exit status out.

mod cell;
mod cleanup;
mod dry_run;
pub mod flags;
mod help;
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
mod verify;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::worker;
use commitbench_core::error::{BadInput, Interrupted};
use commitbench_core::exit::{Exit, print};
use commitbench_core::flags::Form;
use commitbench_core::os::{keeper, say, usage};
use flags::Given;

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
    #[command(after_long_help = flags::EXAMPLES, mut_args = |arg| help::shorten(arg, help::RUN))]
    Run(Box<flags::RunFlags>),
    /// Run your own consumer, unedited, and say whether it can lose a record
    #[command(after_help = verify::EXAMPLES, mut_args = |arg| help::shorten(arg, help::VERIFY))]
    Verify(Box<verify::VerifyFlags>),
    /// Redraw the report and charts from saved results
    Report(saved::ReportFlags),
    /// Show how each strategy changed from one run to another
    Compare(saved::CompareFlags),
    /// Explain each strategy and scenario
    List,
    /// List and remove the topics and groups that killed runs left on a cluster
    Cleanup(cleanup::CleanupFlags),
    /// Print a completion script, as in `source <(commitbench completions bash)`
    Completions { shell: clap_complete::Shell },
    /// Keep a local Apache Kafka up, for several runs or for a command of yours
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

pub fn main() -> ExitCode {
    usage::keep_exit_statuses();
    let matches = match Cli::command().try_get_matches() {
        Ok(matches) => matches,
        // These quote the word that is wrong, which may be a command with a secret in it.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::ValueValidation | ErrorKind::UnknownArgument
            ) =>
        {
            say(commitbench_core::flags::without_secrets(&error).trim_end());
            return ExitCode::from(Exit::BadInput as u8);
        }
        Err(error) => error.exit(),
    };
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    note_repeated_flags(matches.subcommand_name());
    let given = || Given::from_matches(matches.subcommand().map_or(&matches, |(_, own)| own));
    let outcome = match cli.command {
        Command::Run(_) => run::run(&given()),
        Command::Verify(flags) => verify::run(&given(), &flags.command),
        Command::Cleanup(flags) => cleanup::run(&flags),
        Command::Serve(flags) => serve::run(&flags),
        Command::Report(flags) => saved::report(&flags),
        Command::Compare(flags) => saved::compare(&flags),
        Command::List => print(&list::text()).map(|()| Exit::Ran),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "commitbench", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Exit::Ran)
        }
        Command::Analyse { history } => saved::analyse(&history),
        Command::Keep { group, command } => {
            keeper::main(group, &command).map(|never| match never {})
        }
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

/// A later flag overrides an earlier one, so that a script's defaults can be changed. A user may
/// think that both apply.
fn note_repeated_flags(subcommand: Option<&str>) {
    if !matches!(subcommand, Some("run" | "verify")) {
        return;
    }
    let words = std::env::args_os().take_while(|word| word != "--");
    let words = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
    for (name, _) in Given::known().iter().filter(|(_, form)| *form == Form::One) {
        let is_it =
            |word: &&String| commitbench_core::flags::key_of(word).strip_prefix("--") == Some(name);
        if words.iter().filter(is_it).count() > 1 {
            say(format_args!(
                "note: --{name} is given more than once. Only the last applies."
            ));
        }
    }
}
