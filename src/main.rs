//! Joins the subcommands into one program, and turns their outcome into an exit status.

mod allocator;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use commitbench_core::error::{BadInput, Interrupted, refuse};
use commitbench_core::exit::{Exit, print};
use commitbench_core::flags::{key_of, without_secrets};
use commitbench_core::os::{say, usage};
use commitbench_verify as verify;

fn command() -> Command {
    let completions = Command::new("completions")
        .about("Print a completion script, as in `source <(commitbench completions bash)`")
        .arg(
            Arg::new("shell")
                .value_name("SHELL")
                .required(true)
                .value_parser(value_parser!(Shell)),
        );
    let verify = verify::command().display_order(0);
    commitbench::command().subcommands([verify, completions])
}

fn run(matches: &ArgMatches) -> Result<Exit> {
    let (name, flags) = matches.subcommand().unwrap_or(("", matches));
    let path = |id| flags.get_one::<PathBuf>(id);
    match name {
        "verify" => verify::run(flags),
        // Earlier releases said to give `run` the experiment file of a verdict too.
        "run" if path("config").is_some_and(|file| verify::is_experiment(file)) => {
            let words = std::env::args_os().skip(1);
            verify::run(
                &verify::command()
                    .try_get_matches_from(words)
                    .unwrap_or_else(|error| exit_with(error)),
            )
        }
        "report" if let Some(exit) = verify::report(flags)? => Ok(exit),
        "compare"
            if ["a", "b"]
                .into_iter()
                .filter_map(path)
                .any(|run| verify::is_verdict(run)) =>
        {
            refuse!(
                "a verdict has no rates or latencies to compare. Measure both programs with `commitbench run --worker NAME=COMMAND`."
            )
        }
        "list" => commitbench::run(matches).and_then(|exit| print(&verify::list()).and(Ok(exit))),
        "completions" if let Some(&shell) = flags.get_one::<Shell>("shell") => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "commitbench", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Exit::Ran)
        }
        _ => commitbench::run(matches),
    }
}

/// For a command line that cannot be parsed, or that asks for help.
fn exit_with(error: clap::Error) -> ! {
    // These quote the word that is wrong, which may be a command with a secret in it.
    if !matches!(
        error.kind(),
        ErrorKind::ValueValidation | ErrorKind::UnknownArgument
    ) {
        error.exit();
    }
    match flag_of_run(&error).filter(|_| {
        std::env::args_os()
            .nth(1)
            .is_some_and(|name| name == "verify")
    }) {
        Some(flag) => say(format_args!(
            "error: --{flag} is for `commitbench run`. To measure your consumer with it, use `commitbench run --worker NAME=COMMAND`."
        )),
        None => say(without_secrets(&error).trim_end()),
    }
    std::process::exit(Exit::BadInput as i32)
}

/// The unknown flag of this error, if `run` has it.
fn flag_of_run(error: &clap::Error) -> Option<String> {
    let unknown = error
        .get(ContextKind::InvalidArg)
        .filter(|_| error.kind() == ErrorKind::UnknownArgument)?
        .to_string();
    let (flag, command) = (key_of(&unknown).strip_prefix("--")?, commitbench::command());
    let mut known = command.find_subcommand("run")?.get_arguments();
    known
        .any(|arg| arg.get_long() == Some(flag))
        .then(|| flag.into())
}

fn main() -> ExitCode {
    usage::keep_exit_statuses();
    let mut command = command();
    let matches = command.try_get_matches_from_mut(std::env::args_os());
    let matches = matches.unwrap_or_else(|error| exit_with(error));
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
