//! The flags about the user's own programs: how to start them, feed them and see their effects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;

use crate::database::{self, Database};
use crate::downstream::Downstream;
use crate::placeholder::{self, HTTP, STORE};
use crate::programs::{Command, Programs};
use crate::source::EffectSource;
use commitbench_core::error::{BadInput, refuse};
use commitbench_core::flags::key_of;
use commitbench_core::flags::values::{count, span};
use commitbench_core::guarantee::Guarantee;
use commitbench_core::os::text;
use commitbench_core::secret::HIDDEN;
use commitbench_core::secret::{Secret, public};
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::info::BrokerKind;
use commitbench_kafka::client::{secrets::hidden, settings::properties};
use commitbench_kafka::flags::kafka_name;
use commitbench_kafka::payload::{self, Layout, Payload, Template, Values};

pub const PROGRAM: &str = "Your own consumer";
const RECORDS: &str = "Records";
/// Every program gets variables of these names.
const RESERVED: [&str; 4] = ["report", "settings", "batch-size", "handler-seconds"];
/// The flags that are of no use without a program.
pub const FOR_PROGRAMS: [&str; 9] = [
    "claim",
    "downstream",
    "effects",
    "env",
    "topic",
    "group",
    "port",
    "start-timeout",
    "key",
];

#[derive(Args, Clone)]
pub struct ProgramFlags {
    /// What your consumer promises [default: at-least-once]
    #[arg(long, help_heading = PROGRAM, value_name = "GUARANTEE")]
    pub claim: Option<Guarantee>,
    /// Where its effects are: stdout:REGEX, topic:NAME, sql:QUERY on --store, http, http:URL, file:PATH or command:COMMAND [default: it reports them itself]
    #[arg(long, help_heading = PROGRAM, value_name = "SOURCE")]
    pub effects: Option<EffectSource>,
    /// A server that it calls, for commitbench to stand before. Give it {NAME} as that server's address
    #[arg(long, help_heading = PROGRAM, value_name = "NAME=HOST:PORT", value_parser = downstream)]
    downstream: Vec<Downstream>,
    /// A variable to give it, such as KAFKA_BROKERS={bootstrap}. NAME alone takes its value from the environment
    #[arg(long, help_heading = PROGRAM, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// The topic for every trial to read, in place of a new one. On your own cluster it must exist and be empty
    #[arg(long, help_heading = PROGRAM, value_name = "NAME", value_parser = kafka_name)]
    pub topic: Option<String>,
    /// The group that it always joins, on a broker that the run starts
    #[arg(long, help_heading = PROGRAM, value_name = "NAME", value_parser = kafka_name)]
    group: Option<String>,
    /// The port on localhost where it always looks for Kafka. The run starts its broker behind it
    #[arg(long, help_heading = PROGRAM, value_name = "PORT", value_parser = count::<u16>(1..=65_535))]
    port: Option<u16>,
    /// How long it may take to start and join its group
    #[arg(long, help_heading = PROGRAM, value_name = "TIME", default_value = "90s")]
    #[arg(value_parser = span(HumanDuration::millis(1000), HumanDuration::millis(3_600_000)))]
    start_timeout: HumanDuration,

    /// The records' values: a template in which {{id}} is the record's id, or a sample on each line
    #[arg(long, help_heading = RECORDS, value_name = "FILE")]
    payload: Option<PathBuf>,
    /// How that file is meant, where that is not evident
    #[arg(long, help_heading = RECORDS, value_name = "LAYOUT")]
    payload_as: Option<Layout>,
    /// A shell command that reads an id on each line, and writes that record's value in base64
    #[arg(long, help_heading = RECORDS, value_name = "COMMAND", value_parser = NonEmpty::new())]
    #[arg(conflicts_with = "payload")]
    payload_cmd: Option<String>,
    /// The keys that your consumer gets, such as order-{{id}}
    #[arg(long, help_heading = RECORDS, value_name = "TEMPLATE")]
    key: Option<String>,
    /// A header for every record
    #[arg(long, help_heading = RECORDS, value_name = "NAME=TEMPLATE", value_parser = header)]
    header: Vec<(String, String)>,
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

fn is_same_server(one: &str, other: &str) -> bool {
    one.replace("localhost", "127.0.0.1") == other.replace("localhost", "127.0.0.1")
}

fn downstream(text: &str) -> Result<Downstream, String> {
    const FORM: &str =
        "write NAME=HOST:PORT, as in db=localhost:5432, with a name of letters, digits, `_` or `-`";
    let (name, address) = pair(text).map_err(|_| FORM)?;
    let is_plain = |text: &str, more: &str| {
        !text.is_empty()
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    let (host, port) = address.trim().rsplit_once(':').ok_or(FORM)?;
    if !is_plain(&name, "_-")
        || !is_plain(host, "._-[]:")
        || !matches!(port.parse::<u16>(), Ok(1..))
    {
        return Err(FORM.into());
    }
    Ok(Downstream {
        name,
        address: address.trim().into(),
        url: None,
        is_store: false,
    })
}

impl ProgramFlags {
    /// `commands` gives the programs by name. It is called once the secrets in `--env` are known.
    pub fn programs(
        &self,
        commands: impl FnOnce() -> Result<BTreeMap<String, Command>>,
        other_source: Option<EffectSource>,
        store: Option<&str>,
        broker: BrokerKind,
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
        let is_external = broker == BrokerKind::External;
        if is_external && (self.group.is_some() || self.port.is_some()) {
            refuse!(
                "--group and --port need a broker that the run starts, since each trial empties the group. \
                 Use --broker local, or pass the program {{bootstrap}} and {{group}}."
            );
        }
        let mut programs = Programs {
            commands: commands()?,
            env,
            effects: self.effects.clone(),
            other_source,
            store: None,
            downstreams: self.downstream.clone(),
            topic: self.topic.clone().filter(|_| !is_external),
            group: self.group.clone(),
            port: self.port,
            start_timeout: self.start_timeout,
        };
        self.check_sources(&programs)?;
        if programs.use_store() {
            let Some(store) = store else {
                refuse!(
                    "sql: and {{store}} need the database. Add --store, with a postgres:// URL or the path of an SQLite file."
                );
            };
            programs.store = Some(Database::parse(store)?);
        }
        if let Some(Database::Postgres(url)) = &programs.store
            && programs.mention(STORE)
        {
            programs.downstreams.push(Downstream {
                name: STORE.into(),
                address: database::address(url.expose())?,
                url: Some(url.clone()),
                is_store: true,
            });
        }
        if let Some(Database::Postgres(url)) = &programs.store {
            let store = database::address(url.expose()).ok();
            for downstream in &mut programs.downstreams {
                downstream.is_store = store
                    .as_ref()
                    .is_some_and(|store| is_same_server(store, &downstream.address));
            }
        }
        Ok(programs)
    }

    /// The names of those that a program may use.
    pub fn placeholders(&self) -> Vec<String> {
        placeholder::all(self.downstream.iter().map(|to| to.name.as_str()))
    }

    fn check_sources(&self, programs: &Programs) -> Result<()> {
        let is_input = |source: &EffectSource| matches!(source, EffectSource::Topic(name) if name == "{topic}" || Some(name) == self.topic.as_ref());
        let served = programs
            .sources()
            .filter(|source| matches!(source, EffectSource::Http(_)))
            .count();
        let names = BTreeSet::from_iter(programs.sources().map(ToString::to_string));
        if programs.sources().any(is_input) {
            refuse!(
                "--effects or --dead-letters names the topic that the program reads. Name one that it writes to."
            );
        } else if served > 1 || names.len() < programs.sources().count() {
            refuse!(
                "--effects and --dead-letters name one place, where they could not be told apart. Give each its own."
            );
        } else if served == 0 && programs.mention(HTTP) {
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
