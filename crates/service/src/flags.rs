//! The flags about the user's own programs: how to start them, feed them and see their effects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;

use crate::database::{self, Database};
use crate::network::NetworkFlags;
use crate::placeholder::{self, HTTP};
use crate::programs::{Command, Programs};
use crate::source::EffectSource;
use commitbench_core::error::{BadInput, refuse};
use commitbench_core::flags::key_of;
use commitbench_core::flags::values::span;
use commitbench_core::guarantee::Guarantee;
use commitbench_core::os::text;
use commitbench_core::secret::HIDDEN;
use commitbench_core::secret::{Secret, public};
use commitbench_core::time::HumanDuration;
use commitbench_kafka::client::{secrets::hidden, settings::properties};
use commitbench_kafka::flags::kafka_name;
use commitbench_kafka::payload::{self, Layout, Payload, Template, Values};

pub const PROGRAM: &str = "How to run your own service";
const RECORDS: &str = "What your service's records look like";
/// Every program gets variables of these names.
const RESERVED: [&str; 4] = ["report", "settings", "batch-size", "handler-seconds"];
/// The flags that are of no use without a program.
pub const FOR_PROGRAMS: [&str; 11] = [
    "allow",
    "allow-database",
    "claim",
    "downstream",
    "effects",
    "env",
    "topic",
    "group",
    "unrestricted-network",
    "start-timeout",
    "key",
];

#[derive(Args, Clone)]
pub struct ProgramFlags {
    /// The delivery guarantee to test [default: at-least-once]
    #[arg(long, help_heading = PROGRAM, value_name = "GUARANTEE")]
    pub claim: Option<Guarantee>,
    /// How to see that your service has processed a record
    ///
    /// Name something that the service does for each record, and that contains the record's id. This is the record's effect:
    ///
    ///   http://HOST:PORT  the service calls this API, which commitbench mocks
    ///   http              the same, but commitbench picks the URL: --env API_URL={http}
    ///   http:URL          the same, but calls are forwarded to your test server
    ///   sql:QUERY         it writes a row that this query finds in --store
    ///   topic:NAME        it produces a record to this topic
    ///   file:PATH         it appends a line to this file
    ///   stdout:REGEX      it logs a line that matches
    ///   command:COMMAND   it stores the id somewhere, and this command prints the stored ids
    ///
    /// Without this flag, the service must report each record itself. See docs/services.md.
    #[arg(verbatim_doc_comment)]
    #[arg(long, help_heading = PROGRAM, value_name = "SOURCE")]
    pub effects: Option<EffectSource>,
    #[command(flatten)]
    network: NetworkFlags,
    /// Set an environment variable for the service, as in STATE_DIR={dir}. {dir} is an empty folder for each trial. With only a NAME, the value comes from your environment
    #[arg(long, help_heading = PROGRAM, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// The service's input topic. Needed only if it reads several topics or subscribes by a pattern. commitbench normally creates its own input topics. If this topic exists on your cluster and is empty, it uses that instead
    #[arg(long, help_heading = PROGRAM, value_name = "NAME", value_parser = kafka_name)]
    pub topic: Option<String>,
    /// The consumer group to test. Needed only if the service reads its input topic in several groups
    #[arg(long, help_heading = PROGRAM, value_name = "NAME", value_parser = kafka_name)]
    group: Option<String>,
    /// How long the service may take to start and join its group
    #[arg(long, help_heading = PROGRAM, value_name = "TIME", default_value = "90s")]
    #[arg(value_parser = span(HumanDuration::millis(1000), HumanDuration::millis(3_600_000)))]
    start_timeout: HumanDuration,

    /// A file with a sample record value, or one on each line. Write {{id}} where the record's id goes, or {{id32}} for an id that fits 32 bits
    #[arg(long, help_heading = RECORDS, value_name = "FILE")]
    payload: Option<PathBuf>,
    /// Whether the --payload file holds one value, or one value per line. Needed only if commitbench cannot tell
    #[arg(long, help_heading = RECORDS, value_name = "LAYOUT")]
    payload_as: Option<Layout>,
    /// A shell command that creates the values, for formats such as Avro. For each id on its standard input, it prints one value in base64
    #[arg(long, help_heading = RECORDS, value_name = "COMMAND", value_parser = NonEmpty::new())]
    #[arg(conflicts_with = "payload")]
    payload_cmd: Option<String>,
    /// The record key, such as order-{{id}}
    #[arg(long, help_heading = RECORDS, value_name = "TEMPLATE")]
    key: Option<String>,
    /// Add a header to every record
    #[arg(long, help_heading = RECORDS, value_name = "NAME=TEMPLATE", value_parser = header)]
    header: Vec<(String, String)>,
}

/// The flag that gave a program's fixed address for Kafka. It takes any value, only to refuse it.
pub fn removed_port() -> clap::Arg {
    let refuse = |_: &str| {
        Err::<String, _>("leave it out. Kafka is now found at whatever address the program uses")
    };
    clap::Arg::new("port")
        .long("port")
        .value_name("PORT")
        .hide(true)
        .value_parser(refuse)
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    let pair = text
        .split_once('=')
        .filter(|(name, _)| !name.trim().is_empty());
    pair.map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or_else(|| "write a name, `=` and a value".into())
}

/// `Name: value` would split at the padding of a token in base64.
fn header(text: &str) -> Result<(String, String), String> {
    let header = pair(text).ok().filter(|(name, _)| !name.contains(": "));
    header.ok_or_else(|| "write a name, `=` and a value".into())
}

/// An error names the variable only if that cannot be its value.
fn variable(number: usize, word: &String) -> Result<(String, Secret)> {
    let (name, value) = match word.split_once('=') {
        Some((name, value)) => (name.trim(), Some(value.to_owned())),
        None => (
            word.as_str(),
            std::env::var_os(word).and_then(|value| value.into_string().ok()),
        ),
    };
    let is_plain = |c: char| matches!(c, 'A'..='Z' | '0'..='9' | '_');
    match value {
        _ if name.is_empty() || name.contains([' ', ':', '\0']) => {
            refuse!("--env number {number} has no name. Write NAME=VALUE, or NAME alone.")
        }
        Some(value) => Ok((name.into(), Secret::named(name, &value))),
        None => refuse!(
            "--env {} takes its value from the environment, where it is not set. Export it, or write --env NAME=VALUE.",
            if name.chars().all(is_plain) {
                name.into()
            } else {
                format!("number {number}")
            }
        ),
    }
}

impl ProgramFlags {
    /// `commands` gives the programs by name. It is called once the secrets in `--env` are known.
    pub fn programs(
        &self,
        commands: impl FnOnce() -> Result<BTreeMap<String, Command>>,
        other_source: Option<EffectSource>,
        store: Option<&str>,
    ) -> Result<Programs> {
        let env = (1..)
            .zip(&self.env)
            .map(|(number, word)| variable(number, word));
        let env = env.collect::<Result<_>>()?;
        // Its password is masked even if nothing uses the database.
        store.into_iter().for_each(|url| _ = Secret::address(url));
        let names = self.placeholders();
        let mut variables = BTreeSet::from(RESERVED.map(placeholder::variable));
        if let Some(name) = names
            .iter()
            .find(|name| !variables.insert(placeholder::variable(name)))
        {
            refuse!("the name `{name}` is taken. Give each --downstream a name of its own.");
        }
        let mut programs = Programs {
            commands: commands()?,
            env,
            topic: self.topic.clone(),
            group: self.group.clone(),
            start_timeout: self.start_timeout,
            ..Programs::default()
        };
        // What is left of the placeholders in a name then shows that each trial has its own.
        let fixed = Vec::from_iter(programs.fixed_names());
        let fill = |text: &str| placeholder::fill(text, fixed.clone());
        [programs.effects, programs.other_source] =
            [self.effects.clone(), other_source].map(|source| match source? {
                EffectSource::Topic(name) => Some(EffectSource::Topic(fill(&name))),
                EffectSource::File(path) => Some(EffectSource::File(fill(&path))),
                other => Some(other),
            });
        self.check_sources(&programs)?;
        programs.store = match store {
            Some(store) if programs.use_store() => Some(Database::parse(&fill(store))?),
            Some(store) if database::sqlite_path(store).is_none() => Database::parse(store).ok(),
            None if programs.use_store() => refuse!(
                "sql: and {{store}} need the database. Add --store, with a postgres:// URL or the path of an SQLite file."
            ),
            _ => None,
        };
        self.network.add_to(&mut programs).and(Ok(programs))
    }

    /// The names of those that a program may use.
    pub fn placeholders(&self) -> Vec<String> {
        placeholder::all(self.network.names())
    }

    fn check_sources(&self, programs: &Programs) -> Result<()> {
        let is_input = |source: &EffectSource| matches!(source, EffectSource::Topic(name) if name == "{topic}" || Some(name) == self.topic.as_ref());
        let name = |source: &EffectSource| source.server().unwrap_or_else(|| source.to_string());
        let names = BTreeSet::from_iter(programs.sources().map(name));
        if programs.sources().any(is_input) {
            refuse!(
                "--effects or --dead-letters names the topic that the program reads. Name one that it writes to."
            );
        } else if names.len() < programs.sources().count() {
            refuse!(
                "--effects and --dead-letters name one place, where they could not be told apart. Give each its own."
            );
        } else if programs.mention(HTTP)
            && programs.sources().all(|source| source.server().is_none())
        {
            refuse!(
                "the program is given {{http}}, which nothing serves. Add --effects http, or use --downstream."
            );
        }
        Ok(())
    }

    pub fn has_payload(&self) -> bool {
        self.payload.is_some() || self.payload_cmd.is_some()
    }

    pub fn payload(&self, record_size: u32) -> Result<Payload> {
        let values = match (&self.payload, &self.payload_cmd) {
            (Some(path), _) => {
                let name = path.display();
                let file = text::read_bytes(path)
                    .map_err(|error| BadInput(format!("cannot read --payload {name}: {error}")))?;
                let samples = payload::samples(&file, self.payload_as)
                    .map_err(|cause| BadInput(format!("--payload {name} {cause}.")))?;
                Values::Samples(samples)
            }
            (None, Some(line)) => Values::Command(Secret::shell_line(line)),
            (None, None) if self.effects.is_some() => {
                let padding = "x".repeat(
                    (record_size as usize)
                        .saturating_sub(r#"{"id":100000000000001,"padding":""}"#.len()),
                );
                Values::Samples(vec![Template::new(format!(
                    r#"{{"id":{{{{id}}}},"padding":"{padding}"}}"#
                ))])
            }
            (None, None) => Values::Noise,
        };
        // A service may write down the key alone, and it must then tell the trial too.
        let key = self
            .key
            .as_deref()
            .or(self.effects.as_ref().map(|_| "{{partition}}:{{id}}"));
        let headers = self.header.iter().map(|(name, text)| {
            (
                name.clone(),
                Template::new(Secret::named(name, text).expose()),
            )
        });
        let payload = Payload {
            values,
            key: key.map(Template::new),
            headers: headers.collect(),
        };
        let goes_by_offset = self
            .effects
            .as_ref()
            .is_some_and(EffectSource::goes_by_offset);
        if !payload.has_id() && !goes_by_offset {
            refuse!(
                "the records would hold no id. Put {{{{id}}}} in --key, in --payload or in a --header."
            );
        }
        Ok(payload)
    }
}

/// `None` if nothing of the value can be shown.
pub fn public_value(flag: &str, value: &str) -> Option<String> {
    let shown = match (flag, value.split_once('=')) {
        // A name alone takes its value from the environment.
        ("env", Some((name, text))) if !public::is_public(name, text) => name.trim().into(),
        // The name may hold the start of a value that was written after a colon.
        ("header", Some((name, _))) if name.contains(':') => format!("{HIDDEN}={HIDDEN}"),
        ("header", Some((name, text))) if !public::is_public(name, text) => {
            format!("{name}={HIDDEN}")
        }
        ("worker", Some((name, line))) => format!("{name}={}", public::shell_line(line)),
        ("payload-cmd" | "command", _) => public::shell_line(value),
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
        ("store", _) if database::sqlite_path(value).is_none() => {
            database::without_password(value)?
        }
        ("token-command", _) => return None,
        _ => value.into(),
    };
    Some(shown)
}
