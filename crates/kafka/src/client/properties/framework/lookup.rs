//! What Spring Boot and Quarkus share: names in many spellings, and `${NAME:default}`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::yaml;
use crate::client::properties::entry::{Entry, Origin, Taken};
use crate::client::properties::names::{self, Kind};
use crate::client::properties::read;
use crate::client::secrets::is_secret;
use commitbench_core::error::refuse;
use commitbench_core::os::text;

/// In one value, with those in the values that it refers to. Any more go round in a circle.
const MOST_PLACEHOLDERS: u32 = 100;
/// Each overrides those before it, in Spring.
const ENDINGS: [&str; 3] = ["yaml", "yml", "properties"];

pub type Environment<'a> = &'a BTreeMap<String, String>;

/// The entries of each document in a YAML, properties or environment file.
pub fn documents(path: &Path) -> Result<Vec<Vec<Entry>>> {
    let text = match text::read(path) {
        Ok(text) => text.replace("\r\n", "\n").replace('\r', "\n"),
        Err(error) => refuse!(
            "cannot read {}: {error}. --command-config takes a properties or YAML file.",
            path.display()
        ),
    };
    if path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("yml") || end.eq_ignore_ascii_case("yaml"))
    {
        return yaml::documents(path, &text);
    }
    let is_break = |(_, line): &(usize, &str)| ["#---", "!---"].contains(&line.trim_end());
    let breaks = Vec::from_iter(
        (1..)
            .zip(text.lines())
            .filter(is_break)
            .map(|(line, _)| Origin::Line(path.into(), line)),
    );
    let mut documents = vec![Vec::new(); breaks.len() + 1];
    for entry in read::parse(path, &text)? {
        documents[breaks.partition_point(|line| *line < entry.origin)].push(unshelled(entry));
    }
    Ok(documents)
}

pub fn is_variable(key: &str) -> bool {
    key.contains('_')
        && key
            .chars()
            .all(|letter| matches!(letter, 'A'..='Z' | '0'..='9' | '_'))
}

pub fn is_on(value: Option<String>) -> bool {
    value.is_some_and(|value| ["true", "yes", "on", "1"].contains(&value.to_lowercase().as_str()))
}

/// A variable's line may have a shell's `export` and quotes.
fn unshelled(mut entry: Entry) -> Entry {
    if let Some((key, value)) = entry
        .value
        .split_once('=')
        .filter(|_| entry.key == "export")
    {
        (entry.key, entry.value) = (key.into(), value.into());
    }
    if is_variable(&entry.key) && entry.value.starts_with(['"', '\'']) {
        let word = shlex::split(&entry.value).filter(|words| words.len() == 1);
        entry.value = word.map_or(entry.value, |words| words.concat());
    }
    entry
}

/// What follows `prefix` in `key`. Case, dashes, dots and underscores in the prefix do not matter.
pub fn after<'a>(key: &'a str, prefix: &str) -> Option<&'a str> {
    let is_mark = |letter: char| !letter.is_alphanumeric();
    let mut rest = key;
    for wanted in prefix.chars().filter(|&letter| !is_mark(letter)) {
        rest = rest
            .trim_start_matches(is_mark)
            .strip_prefix(|letter: char| letter.eq_ignore_ascii_case(&wanted))?;
    }
    rest.chars()
        .next()
        .is_none_or(|next| ".[]_".contains(next))
        .then(|| rest.trim_start_matches(is_mark))
}

/// The files that stand for `path`, or for one of its profiles, as `application-prod.yml` does.
/// In Spring each overrides those before it.
pub fn siblings(path: &Path, profile: Option<&str>) -> Vec<PathBuf> {
    let mut stem = path.file_stem().unwrap_or_default().to_owned();
    stem.push(profile.map_or(String::new(), |name| format!("-{name}")));
    let named = |folder: &str, ending: &str| {
        path.with_file_name(folder)
            .join(&stem)
            .with_added_extension(ending)
    };
    let all = ["", "config"].map(|folder| ENDINGS.map(|ending| named(folder, ending)));
    let found = Vec::from_iter(all.concat().into_iter().filter(|file| file.is_file()));
    match profile.is_some() || found.iter().any(|file| file == path) {
        true => found,
        false => vec![path.into()],
    }
}

/// An application's settings, and the Kafka settings that have been taken from them so far.
pub struct Application<'a> {
    /// Later ones beat earlier ones.
    pub entries: Vec<Entry>,
    pub environment: Environment<'a>,
    /// By Kafka's name.
    pub kafka: BTreeMap<String, Entry>,
}

impl<'a> Application<'a> {
    pub fn new(entries: Vec<Entry>, environment: Environment<'a>) -> Self {
        Self {
            entries,
            environment,
            kafka: BTreeMap::new(),
        }
    }

    /// A list may be written as `name[0]`, `name[1]` and so on.
    pub fn find(&self, name: &str) -> Option<Entry> {
        let mut found: Option<Entry> = None;
        for entry in &self.entries {
            match after(&entry.key, name).map(|rest| rest.trim_end_matches(']')) {
                Some("" | "0") => found = Some(entry.clone()),
                Some(index) if index.parse::<u32>().is_ok() => {
                    found
                        .iter_mut()
                        .for_each(|list| list.value += &format!(",{}", entry.value));
                }
                _ => {}
            }
        }
        found
    }

    /// `None` too where its placeholders cannot be filled in.
    pub fn value(&self, name: &str) -> Option<String> {
        self.expand(&self.find(name)?.value, &mut 0)
            .ok()
            .filter(|value| !value.is_empty())
    }

    /// The entries of a map, each with the rest of its key.
    pub fn under(&self, prefix: &str) -> Vec<Entry> {
        let within = |entry: &Entry| {
            let rest = after(&entry.key, prefix).filter(|rest| !rest.is_empty())?;
            let key = match is_variable(&entry.key) {
                true => rest.to_lowercase().replace('_', "."),
                false => rest.replace(".[", ".").replace('[', ".").replace(']', ""),
            };
            Some(Entry {
                key,
                ..entry.clone()
            })
        };
        self.entries.iter().filter_map(within).collect()
    }

    /// Takes entries whose keys are Kafka's names, over any that were taken before.
    pub fn take(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.kafka
            .extend(entries.into_iter().map(|entry| (entry.key.clone(), entry)));
    }

    /// The variables that would override a file in the application, but for those that fill a placeholder.
    pub fn unused_variables(&self, overrides: impl Fn(&str) -> bool) -> Vec<String> {
        let is_used = |name: &str| {
            let marks = ['}', ':'].map(|end| format!("${{{name}{end}"));
            let mut values = self.entries.iter().map(|entry| &entry.value);
            values.any(|value| marks.iter().any(|mark| value.contains(mark)))
        };
        let names = self.environment.keys();
        Vec::from_iter(
            names
                .filter(|name| overrides(name) && !is_used(name))
                .cloned(),
        )
    }

    pub fn filled(&self, entry: Entry) -> Result<Entry> {
        match self.expand(&entry.value, &mut 0) {
            Ok(value) => Ok(Entry { value, ..entry }),
            Err(name) if is_secret(&entry.key) && !is_variable(&name) => {
                refuse!(
                    "{entry} has a `${{…}}` that has no value. Set that variable in the environment."
                )
            }
            Err(name) => refuse!(
                "{entry} needs `${{{name}}}`, which has no value. Set that variable in the environment."
            ),
        }
    }

    /// An error is the name of the placeholder that has no value.
    fn expand(&self, text: &str, filled: &mut u32) -> Result<String, String> {
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, inside, later)) = split_placeholder(rest) {
            let (name, default) = inside
                .split_once(':')
                .map_or((inside, None), |(name, default)| (name, Some(default)));
            let variable = name.to_uppercase().replace('.', "_");
            let spellings = [
                name.into(),
                variable.replace('-', "_"),
                variable.replace('-', ""),
            ];
            let value = match spellings.iter().find_map(|name| self.environment.get(name)) {
                Some(value) => value.clone(),
                None if name.starts_with("random.") => std::process::id().to_string(),
                None => {
                    let written = self
                        .find(name)
                        .map(|entry| entry.value)
                        .or(default.map(String::from));
                    *filled += 1;
                    self.expand(
                        &written
                            .filter(|_| *filled <= MOST_PLACEHOLDERS)
                            .ok_or(name)?,
                        filled,
                    )?
                }
            };
            (done, rest) = (done + before + &value, later);
        }
        Ok(done + rest)
    }

    /// `introduction` says how the file was read, and `ignored` names what would override it.
    /// A name that no client has is left out, as Java would.
    pub fn finish(self, path: &Path, introduction: String, ignored: Vec<String>) -> Result<Taken> {
        let mut taken = Taken {
            entries: Vec::new(),
            notices: vec![introduction.clone()],
        };
        if self.kafka.is_empty() {
            refuse!(
                "{} holds no settings for Kafka where its framework looks for them. {introduction}",
                path.display()
            );
        }
        if !ignored.is_empty() {
            taken.notices.push(format!(
                "Ignored here, although your application would read them: {}. Give their settings with -X, or the address with --bootstrap-server.",
                ignored.join(", ")
            ));
        }
        for entry in self.kafka.values().cloned() {
            match names::kind(names::translated(&entry.key)) {
                Some(Kind::Used) => taken.entries.push(self.filled(entry)?),
                Some(_) => taken
                    .entries
                    .push(self.filled(entry.clone()).unwrap_or(entry)),
                None => taken.notices.push(format!(
                    "{entry} is ignored: no Kafka client has it.{}",
                    names::suggestion(&entry.key)
                )),
            }
        }
        Ok(taken)
    }
}

/// What comes before the first `${…}`, what is inside it, and what follows.
fn split_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let mut open = 1;
    let end = rest.find(|letter| {
        open += i32::from(letter == '{') - i32::from(letter == '}');
        open == 0
    })?;
    Some((before, &rest[..end], &rest[end + 1..]))
}
