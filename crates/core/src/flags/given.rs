//! The flags that were actually given. The command line, an experiment file and each cell of a
//! sweep all become this, and go through one parser.

use std::marker::PhantomData;
use std::path::PathBuf;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches};

use super::config;
use crate::error::{BadInput, refuse};
use crate::secret::{HIDDEN, mask_output, public};
use crate::shell::quote;

/// No part of the experiment itself, or put back with the value that was used.
const INCIDENTAL: [&str; 4] = ["out", "verbose", "dry-run", "seed"];
/// Their values are commands, addresses and other free text.
const MAY_HOLD_SECRETS: [&str; 9] = [
    "allow",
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

/// The flags of one subcommand.
pub trait Flags: CommandFactory + FromArgMatches + Clone {
    const SUBCOMMAND: &str;
    /// The keys that files of earlier releases may have.
    const FORMER_KEYS: &[(&str, Form)];

    /// Puts a file's keys, former ones too, into today's flags.
    fn migrate(written: &Given<Self>) -> Result<Given<Self>>;

    /// What may be shown and saved of a flag's value, if anything.
    fn public_value(flag: &str, value: &str) -> Option<String>;
}

#[derive(Clone)]
pub struct Given<F>(pub Vec<Flag>, PhantomData<F>);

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

fn matches<F: Flags>(words: &[String]) -> Result<ArgMatches> {
    let parsed = F::command()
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

impl<F: Flags> Given<F> {
    pub fn new(flags: Vec<Flag>) -> Self {
        Self(flags, PhantomData)
    }

    /// Every flag of the subcommand.
    pub fn known() -> Vec<(String, Form)> {
        F::command()
            .get_arguments()
            .filter_map(|arg| Some((arg.get_long()?.into(), form(arg))))
            .collect()
    }

    pub fn form(flag: &Flag) -> Form {
        let mut known = Self::known().into_iter();
        known
            .find(|(name, _)| *name == flag.name)
            .map_or(Form::One, |(_, form)| form)
    }

    /// From the words that follow the subcommand.
    pub fn from_words(words: &[String]) -> Result<Self> {
        Ok(Self::from_matches(&matches::<F>(words)?))
    }

    pub fn from_matches(matches: &ArgMatches) -> Self {
        let command = F::command();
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
        Self::new(flags.collect())
    }

    pub fn parse(&self) -> Result<F> {
        Ok(F::from_arg_matches(&matches::<F>(&self.words())?)?)
    }

    pub fn values(&self, name: &str) -> &[String] {
        self.0
            .iter()
            .find(|flag| flag.name == name)
            .map_or(&[], |flag| &flag.values)
    }

    /// These flags over those of their `--config`, if they name one.
    pub fn with_config(&self) -> Result<Self> {
        Ok(match self.values("config").last() {
            Some(path) => config::load(path.as_ref())?
                .overridden_by(self)
                .without(&["config"]),
            None => self.clone(),
        })
    }

    /// Refuses a saved command from which a value was left out.
    pub fn check_whole(&self) -> Result<()> {
        let mut values = self.0.iter().flat_map(|flag| &flag.values);
        if values.any(|value| value.contains(HIDDEN)) {
            refuse!(
                "a saved command has {HIDDEN} in the place of what may be a secret. Put the secret back, or have the program read it from a variable and add --env NAME."
            );
        }
        Ok(())
    }

    /// Lets `over` win: over the same flag or key, a flag that it conflicts with, and a sweep of it.
    pub fn overridden_by(mut self, over: &Self) -> Self {
        let command = F::command();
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
            let is_pairs = Self::form(flag) == Form::Pairs;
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

    /// What can be shown and saved, with the seed that was used. Also says whether anything is left out.
    pub fn public(&self, seed: u64) -> (Self, bool) {
        let (mut kept, mut lacks_values) = (Vec::new(), false);
        for Flag { name, values } in self.without(&INCIDENTAL).0 {
            let public = Vec::from_iter(
                values
                    .iter()
                    .filter_map(|value| F::public_value(&name, value)),
            );
            lacks_values |= public != values;
            if public.is_empty() == values.is_empty() {
                kept.push(Flag {
                    name,
                    values: public,
                });
            }
        }
        kept.push(Flag::new("seed", seed.to_string()));
        (Self::new(kept), lacks_values)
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
        self.0
            .iter()
            .flat_map(|flag| flag.words(Self::form(flag)))
            .collect()
    }

    pub fn without(&self, names: &[&str]) -> Self {
        Self::new(
            self.0
                .iter()
                .filter(|flag| !names.contains(&flag.name.as_str()))
                .cloned()
                .collect(),
        )
    }

    pub fn command(&self) -> String {
        // Under `cargo run` it is not on the PATH. A full path would mean nothing on another machine.
        let program = std::env::args_os().next().map(PathBuf::from);
        let program = program.filter(|path| path.is_relative() && path.ends_with("commitbench"));
        let program = program.map_or("commitbench".into(), |path| quote(&path.to_string_lossy()));
        format!("{program} {} {}", F::SUBCOMMAND, self.quoted())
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

    fn words(&self, form: Form) -> Vec<String> {
        match form {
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
