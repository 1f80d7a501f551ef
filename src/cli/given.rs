//! The flags that were actually given, so that a run can say how to repeat it.

use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory};

use super::flags::RunFlags;
use crate::client::properties::is_secret;

/// Where a run writes and whether it runs at all are no part of the experiment.
const INCIDENTAL: [&str; 3] = ["out", "dry-run", "seed"];

pub struct Flag {
    pub name: String,
    /// Empty for a switch.
    pub values: Vec<String>,
    /// Whether several values go in one word, with commas between.
    is_list: bool,
}

pub struct Given(pub Vec<Flag>);

impl Given {
    pub fn from_matches(matches: &ArgMatches) -> Self {
        let command = RunFlags::command();
        let given = command.get_arguments().filter(|arg| {
            matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
        });
        let flags = given.filter_map(|arg| {
            let raw = matches
                .get_raw(arg.get_id().as_str())
                .filter(|_| arg.get_action().takes_values());
            Some(Flag {
                name: arg.get_long()?.into(),
                values: raw
                    .into_iter()
                    .flatten()
                    .map(|value| value.to_string_lossy().into())
                    .collect(),
                is_list: arg.get_value_delimiter().is_some(),
            })
        });
        Self(flags.collect())
    }

    /// What can be shown and saved: no secrets, and the seed that was used.
    pub fn repeatable(&self, seed: u64) -> Self {
        let kept = self
            .0
            .iter()
            .filter(|flag| !INCIDENTAL.contains(&flag.name.as_str()))
            .filter_map(|flag| {
                let is_shown = |value: &&String| !flag.holds_secret(value);
                let values: Vec<String> = flag.values.iter().filter(is_shown).cloned().collect();
                (values.is_empty() == flag.values.is_empty()).then(|| Flag {
                    name: flag.name.clone(),
                    values,
                    is_list: flag.is_list,
                })
            });
        Self(
            kept.chain([Flag {
                name: "seed".into(),
                values: vec![seed.to_string()],
                is_list: false,
            }])
            .collect(),
        )
    }

    pub fn words(&self) -> Vec<String> {
        self.0.iter().flat_map(Flag::words).collect()
    }

    pub fn command(&self) -> String {
        let words = self.words();
        let quoted = words.iter().map(|word| match word.split_once('=') {
            Some((name, value)) if !value.starts_with('-') => format!("{name} {}", quote(value)),
            _ => quote(word),
        });
        format!("commitbench run {}", quoted.collect::<Vec<_>>().join(" "))
    }
}

impl Flag {
    fn holds_secret(&self, value: &str) -> bool {
        match self.name.as_str() {
            "command-property" | "broker-property" => {
                value.split('=').next().is_some_and(is_secret)
            }
            "store" => value
                .parse::<postgres::Config>()
                .map_or(true, |config| config.get_password().is_some()),
            _ => false,
        }
    }

    fn words(&self) -> Vec<String> {
        match self.values.as_slice() {
            [] => vec![format!("--{}", self.name)],
            values if self.is_list => vec![format!("--{}={}", self.name, values.join(","))],
            values => values
                .iter()
                .map(|value| format!("--{}={value}", self.name))
                .collect(),
        }
    }
}

/// Quotes for a shell, but leaves lists and `key=value` readable.
fn quote(word: &str) -> String {
    match !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.,=:/".contains(c))
    {
        true => word.into(),
        false => shlex::try_quote(word).unwrap_or_default().into(),
    }
}
