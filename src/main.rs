//! Joins the subcommands into one program, and turns their outcome into an exit status.

mod allocator;

use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use commitbench_core::error::{BadInput, Interrupted};
use commitbench_core::exit::{Exit, print};
use commitbench_core::flags::{key_of, without_secrets};
use commitbench_core::os::{say, usage};

fn command() -> Command {
    let completions = Command::new("completions")
        .about("Print a completion script, as in `source <(commitbench completions bash)`")
        .arg(
            Arg::new("shell")
                .value_name("SHELL")
                .required(true)
                .value_parser(value_parser!(Shell)),
        );
    commitbench::command().subcommand(completions)
}

fn run(matches: &ArgMatches) -> Result<Exit> {
    match matches.subcommand() {
        Some(("completions", flags)) if let Some(&shell) = flags.get_one::<Shell>("shell") => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "commitbench", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Exit::Ran)
        }
        _ => commitbench::run(matches),
    }
}

fn main() -> ExitCode {
    usage::keep_exit_statuses();
    let mut command = command();
    let matches = match command.try_get_matches_from_mut(std::env::args_os()) {
        Ok(matches) => matches,
        // These quote the word that is wrong, which may be a command with a secret in it.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::ValueValidation | ErrorKind::UnknownArgument
            ) =>
        {
            say(without_secrets(&error).trim_end());
            return ExitCode::from(Exit::BadInput as u8);
        }
        Err(error) => error.exit(),
    };
    if let Some(subcommand) = matches
        .subcommand_name()
        .and_then(|name| command.find_subcommand(name))
    {
        note_repeated_flags(subcommand);
    }
    let exit = run(&matches).unwrap_or_else(|error| {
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
fn note_repeated_flags(subcommand: &Command) {
    let words = std::env::args_os().take_while(|word| word != "--");
    let words = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
    let take_one_value = subcommand
        .get_arguments()
        .filter(|arg| matches!(arg.get_action(), ArgAction::Set));
    for name in take_one_value.filter_map(Arg::get_long) {
        let is_it = |word: &&String| key_of(word).strip_prefix("--") == Some(name);
        if words.iter().filter(is_it).count() > 1 {
            say(format_args!(
                "note: --{name} is given more than once. Only the last applies."
            ));
        }
    }
}
