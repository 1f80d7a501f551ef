//! The flags that were actually given. The command line, an experiment file and each cell of a
//! sweep all become this, and go through one parser.

use std::path::PathBuf;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches};

use super::flags::RunFlags;
use crate::client::secrets::hidden;
use crate::client::settings::properties;
use crate::model::effect_source::EffectSource;
use crate::model::error::BadInput;
use crate::model::placeholder;
use crate::model::secret::{HIDDEN, mask_output, public};
use crate::model::shell::quote;
use crate::store;

/// No part of the experiment itself, or put back with the value that was used.
const INCIDENTAL: [&str; 4] = ["out", "verbose", "dry-run", "seed"];
/// Their values are commands, addresses and other free text.
const MAY_HOLD_SECRETS: [&str; 8] = [
    "worker",
    "header",
    "effects",
    "dead-letters",
    "downstream",
    "bootstrap-server",
    "command-property",
    "broker-property",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    /// Without its dashes.
    pub name: String,
    /// Empty for a switch.
    pub values: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Given(pub Vec<Flag>);

/// How a flag takes its values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Switch,
    One,
    /// With commas between.
    List,
    /// `KEY=VALUE`, as often as needed.
    Pairs,
}

fn form(arg: &Arg) -> Form {
    match arg.get_action() {
        ArgAction::Append if arg.get_value_delimiter().is_some() => Form::List,
        ArgAction::Append => Form::Pairs,
        ArgAction::Set => Form::One,
        _ => Form::Switch,
    }
}

/// Every flag of `run`.
pub fn known() -> Vec<(String, Form)> {
    RunFlags::command()
        .get_arguments()
        .filter_map(|arg| Some((arg.get_long()?.into(), form(arg))))
        .collect()
}

pub fn key_of(pair: &str) -> &str {
    pair.split('=').next().unwrap_or_default().trim()
}

/// clap's message, which quotes the word that is wrong.
pub fn without_secrets(error: &clap::Error) -> String {
    let context = |kind| match error.get(kind) {
        Some(ContextValue::String(text)) => text.as_str(),
        _ => "",
    };
    let (argument, text) = (context(ContextKind::InvalidArg), error.to_string());
    let private = match argument
        .strip_prefix("--")
        .and_then(|flag| flag.split(' ').next())
    {
        Some(flag) if MAY_HOLD_SECRETS.contains(&flag) => context(ContextKind::InvalidValue),
        None if !argument.starts_with('-') && !public::is_public("", argument) => argument,
        _ => "",
    };
    match private {
        "" => mask_output(&text),
        word => mask_output(&text.replace(&format!("{word}'"), &format!("{HIDDEN}'"))),
    }
}

fn matches(words: &[String]) -> Result<ArgMatches> {
    let parsed = RunFlags::command()
        .no_binary_name(true)
        .try_get_matches_from(words);
    parsed.map_err(|error| {
        let text = without_secrets(&error);
        let cause = text.lines().take_while(|line| {
            !line.starts_with("Usage:") && !line.starts_with("For more information")
        });
        BadInput(
            cause
                .collect::<Vec<_>>()
                .join("\n")
                .trim_start_matches("error: ")
                .trim()
                .into(),
        )
        .into()
    })
}

impl Given {
    /// From the words that follow `commitbench run`.
    pub fn from_words(words: &[String]) -> Result<Self> {
        Ok(Self::from_matches(&matches(words)?))
    }

    pub fn from_matches(matches: &ArgMatches) -> Self {
        let command = RunFlags::command();
        let given = command.get_arguments().filter(|arg| {
            matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
        });
        let flags = given.filter_map(|arg| {
            let raw = matches
                .get_raw(arg.get_id().as_str())
                .filter(|_| form(arg) != Form::Switch);
            Some(Flag {
                name: arg.get_long()?.into(),
                values: raw
                    .into_iter()
                    .flatten()
                    .map(|value| value.to_string_lossy().into())
                    .collect(),
            })
        });
        Self(flags.collect())
    }

    pub fn parse(&self) -> Result<RunFlags> {
        Ok(RunFlags::from_arg_matches(&matches(&self.words())?)?)
    }

    pub fn values(&self, name: &str) -> &[String] {
        self.0
            .iter()
            .find(|flag| flag.name == name)
            .map_or(&[], |flag| &flag.values)
    }

    /// Lets `over` win: over the same flag or key, a flag that it conflicts with, and a sweep of it.
    pub fn overridden_by(mut self, over: &Self) -> Self {
        let command = RunFlags::command();
        let conflict = |a: &str, b: &str| {
            let arg = command
                .get_arguments()
                .find(|arg| arg.get_long() == Some(a));
            arg.is_some_and(|arg| {
                command
                    .get_arg_conflicts_with(arg)
                    .iter()
                    .any(|other| other.get_long() == Some(b))
            })
        };
        for flag in &over.0 {
            let is_pairs = flag.form() == Form::Pairs;
            let settles = |key: &str| {
                key == flag.name || is_pairs && flag.values.iter().any(|pair| key_of(pair) == key)
            };
            let mut values = Vec::new();
            self.0.retain_mut(|under| {
                if under.name == "sweep" || is_pairs && under.name == flag.name {
                    under.values.retain(|pair| !settles(key_of(pair)));
                }
                if is_pairs && under.name == flag.name {
                    values = std::mem::take(&mut under.values);
                }
                let is_spent =
                    under.name == flag.name || under.name == "sweep" && under.values.is_empty();
                !is_spent
                    && !conflict(&under.name, &flag.name)
                    && !conflict(&flag.name, &under.name)
            });
            values.extend(flag.values.iter().cloned());
            self.0.push(Flag {
                name: flag.name.clone(),
                values,
            });
        }
        self
    }

    pub fn placeholders(&self) -> Vec<String> {
        let pairs = self.values("downstream");
        placeholder::all(
            pairs
                .iter()
                .filter_map(|pair| Some(pair.split_once('=')?.0.trim())),
        )
    }

    /// What can be shown and saved, with the seed that was used. Also says whether anything is left out.
    pub fn public(&self, seed: u64) -> (Self, bool) {
        let (mut kept, mut lacks_values) = (Vec::new(), false);
        for Flag { name, values } in self.without(&INCIDENTAL).0 {
            let public =
                Vec::from_iter(values.iter().filter_map(|value| public_value(&name, value)));
            lacks_values |= public != values;
            if public.is_empty() == values.is_empty() {
                kept.push(Flag {
                    name,
                    values: public,
                });
            }
        }
        kept.push(Flag::new("seed", seed.to_string()));
        (Self(kept), lacks_values)
    }

    /// As [`Self::public`], for typed flags that gave `merged` together with their `--config`.
    /// What that file holds is spelt out, unless it may be secret.
    pub fn to_repeat(&self, merged: &Self, seed: u64) -> (Self, bool) {
        match merged.public(seed) {
            (_, true) => self.public(seed),
            whole => whole,
        }
    }

    fn words(&self) -> Vec<String> {
        self.0.iter().flat_map(Flag::words).collect()
    }

    pub fn without(&self, names: &[&str]) -> Self {
        Self(
            self.0
                .iter()
                .filter(|flag| !names.contains(&flag.name.as_str()))
                .cloned()
                .collect(),
        )
    }

    pub fn command(&self, subcommand: &str) -> String {
        // Under `cargo run` it is not on the PATH. A full path would mean nothing on another machine.
        let program = std::env::args_os().next().map(PathBuf::from);
        let program = program.filter(|path| path.is_relative() && path.ends_with("commitbench"));
        let program = program.map_or("commitbench".into(), |path| quote(&path.to_string_lossy()));
        format!("{program} {subcommand} {}", self.quoted())
    }

    /// As they would be typed.
    pub fn quoted(&self) -> String {
        let words = self.words();
        let quoted = words.iter().map(|word| match word.split_once('=') {
            Some((name, value)) if !value.starts_with('-') => format!("{name} {}", quote(value)),
            _ => quote(word),
        });
        quoted.collect::<Vec<_>>().join(" ")
    }
}

impl Flag {
    pub fn new(name: &str, value: String) -> Self {
        Self {
            name: name.into(),
            values: vec![value],
        }
    }

    pub fn form(&self) -> Form {
        known()
            .into_iter()
            .find(|(name, _)| *name == self.name)
            .map_or(Form::One, |(_, form)| form)
    }

    fn words(&self) -> Vec<String> {
        match self.form() {
            Form::Switch => vec![format!("--{}", self.name)],
            Form::Pairs => self
                .values
                .iter()
                .map(|value| format!("--{}={value}", self.name))
                .collect(),
            Form::One | Form::List => vec![format!("--{}={}", self.name, self.values.join(","))],
        }
    }
}

/// `None` if nothing of the value can be shown.
fn public_value(flag: &str, value: &str) -> Option<String> {
    let shown = match (flag, value.split_once('=')) {
        // A name alone takes its value from the environment.
        ("env", Some((name, text))) if !public::is_public(name, text) => name.trim().into(),
        // The name may hold the start of a value that was written after a colon.
        ("header", Some((name, _))) if name.contains(':') => format!("{HIDDEN}={HIDDEN}"),
        ("header", Some((name, text))) if !public::is_public(name, text) => {
            format!("{name}={HIDDEN}")
        }
        ("worker", Some((name, line))) => format!("{name}={}", public::shell_line(line)),
        ("payload-cmd", _) => public::shell_line(value),
        ("effects" | "dead-letters", _) => {
            let shown = value.parse::<EffectSource>().ok()?.to_string();
            if shown.contains(HIDDEN) {
                shown
            } else {
                value.into()
            }
        }
        ("command-property" | "broker-property" | "sweep", pair) => {
            let pair = properties([(key_of(value), pair?.1)]);
            (hidden(&pair) == pair).then(|| value.into())?
        }
        ("store", _) if store::sqlite_path(value).is_none() => store::without_password(value)?,
        ("token-command", _) => return None,
        _ => value.into(),
    };
    Some(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(line: &str) -> Given {
        Given::from_words(&shlex::split(line).unwrap()).unwrap()
    }

    #[test]
    fn flags_override_a_file_in_every_form() {
        let file = given(
            "--strategy auto,async --faults 3 -X a.b=1 -X c.d=2 --sweep rtt=1ms,2ms --sweep batch-size=1,2 --quick",
        );
        let merged = file.overridden_by(&given("--strategy none --fault-at 9 -X c.d=3 --rtt 5ms"));
        assert_eq!(
            merged.command("run"),
            "commitbench run --quick --sweep batch-size=1,2 --strategy none --rtt 5ms --fault-at 9 --command-property a.b=1 --command-property c.d=3"
        );
    }

    #[test]
    fn the_repeat_command_keeps_text_as_text_and_drops_secrets() {
        let given = given(
            r#"--title '$(id) "x"; y' -X sasl.password=hunter2 -X schema.registry.url=https://bob:hunter2@host --store postgres://u:hunter2@h/db --out here --env A=hunter2 --env USERS_TOPIC={topic} --worker 'key=s --pass hunter2'"#,
        );
        let words = shlex::split(&given.public(7).0.command("run")).unwrap();
        assert_eq!(
            words,
            [
                "commitbench",
                "run",
                "--worker",
                "key=s --pass [hidden]",
                "--env",
                "A",
                "--env",
                "USERS_TOPIC={topic}",
                "--store",
                "postgres://u@h/db",
                "--title",
                r#"$(id) "x"; y"#,
                "--seed",
                "7"
            ]
        );
    }
}
