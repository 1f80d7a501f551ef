//! The flags about the user's own programs: how to start them, feed them and see their effects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;

use crate::downstream::Downstream;
use crate::model::effect_source::EffectSource;
use crate::model::job::StoreAddress;
use crate::model::placeholder::{self, HTTP, STORE};
use crate::model::program::{Command, Programs};
use crate::{store, strategy};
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

const PROGRAM: &str = "Your own consumer";
const RECORDS: &str = "Records";
/// Every program gets variables of these names.
const RESERVED: [&str; 4] = ["report", "settings", "batch-size", "handler-seconds"];
/// The flags that are of no use without a program.
pub const FOR_PROGRAMS: [&str; 10] = [
    "claim",
    "dead-letters",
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
    /// A named shell command that runs your consumer, with {bootstrap}, {topic} and {group} replaced. Repeat it to compare several
    #[arg(long, help_heading = PROGRAM, value_name = "NAME=COMMAND", value_parser = worker)]
    pub worker: Vec<(String, String)>,
    /// What your consumer promises [default: at-least-once]
    #[arg(long, help_heading = PROGRAM, value_name = "GUARANTEE")]
    pub claim: Option<Guarantee>,
    /// Where its effects are: stdout:REGEX, topic:NAME, sql:QUERY on --store, http, http:URL, file:PATH or command:COMMAND [default: it reports them itself]
    #[arg(long, help_heading = PROGRAM, value_name = "SOURCE")]
    pub effects: Option<EffectSource>,
    /// A server that it calls, to be stalled and failed. Give it {NAME} as that server's address
    #[arg(long, help_heading = PROGRAM, value_name = "NAME=HOST:PORT", value_parser = downstream)]
    downstream: Vec<Downstream>,
    /// Where it puts the records that it gives up on, if not in a topic. Written as for --effects
    #[arg(long, help_heading = PROGRAM, value_name = "SOURCE")]
    dead_letters: Option<EffectSource>,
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
    #[arg(long, help_heading = RECORDS, value_name = "FILE", conflicts_with = "record_size")]
    payload: Option<PathBuf>,
    /// How that file is meant, where that is not evident
    #[arg(long, help_heading = RECORDS, value_name = "LAYOUT")]
    payload_as: Option<Layout>,
    /// A shell command that reads an id on each line, and writes that record's value in base64
    #[arg(long, help_heading = RECORDS, value_name = "COMMAND", value_parser = NonEmpty::new())]
    #[arg(conflicts_with_all = ["payload", "record_size"])]
    payload_cmd: Option<String>,
    /// The keys that your consumer gets, such as order-{{id}}
    #[arg(long, help_heading = RECORDS, value_name = "TEMPLATE")]
    key: Option<String>,
    /// A header for every record
    #[arg(long, help_heading = RECORDS, value_name = "NAME=TEMPLATE", value_parser = header)]
    header: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), String> {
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
    })
}

fn worker(text: &str) -> Result<(String, String), String> {
    let named = pair(text).ok().filter(|(name, line)| {
        kafka_name(name).is_ok() && name.len() <= 40 && !line.trim().is_empty()
    });
    match named {
        Some((name, _)) if strategy::find(&name).is_some() => Err(format!(
            "`{name}` is a built-in strategy. Choose another name"
        )),
        Some(named) => Ok(named),
        None => Err(
            "write NAME=COMMAND, with a name of up to 40 letters, digits, `.`, `_` or `-`".into(),
        ),
    }
}

impl ProgramFlags {
    pub fn programs(&self, broker: BrokerKind) -> Result<Programs> {
        // First, so that a command which repeats one of their values is not shown with it.
        let env = (1..)
            .zip(&self.env)
            .map(|(number, word)| variable(number, word));
        let env = env.collect::<Result<_>>()?;
        let names = placeholder::all(self.downstream.iter().map(|to| to.name.as_str()));
        let mut variables = BTreeSet::from(RESERVED.map(placeholder::variable));
        if let Some(name) = names
            .iter()
            .find(|name| !variables.insert(placeholder::variable(name)))
        {
            refuse!("the name `{name}` is taken. Give each --downstream a name of its own.");
        }
        let mut commands = BTreeMap::new();
        for (name, line) in &self.worker {
            let command = Command {
                line: Secret::shell_line(line),
                shown: public::shell_line(line),
            };
            if commands.insert(name.clone(), command).is_some() {
                refuse!("two programs are called `{name}`. Give each --worker a name of its own.");
            }
        }
        let is_external = broker == BrokerKind::External;
        if is_external && (self.group.is_some() || self.port.is_some()) {
            refuse!(
                "--group and --port need a broker that the run starts, since each trial empties the group. \
                 Use --broker local, or pass the program {{bootstrap}} and {{group}}."
            );
        }
        let programs = Programs {
            commands,
            env,
            effects: self.effects.clone(),
            dead_letters: self.dead_letters.clone(),
            topic: self.topic.clone().filter(|_| !is_external),
            group: self.group.clone(),
            port: self.port,
            start_timeout: self.start_timeout,
        };
        self.check_sources(&programs).and(Ok(programs))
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

    /// A file is a database only to a program. `external-store` makes its own.
    pub fn database(programs: &Programs, store: Option<&str>) -> Result<Option<StoreAddress>> {
        Ok(match (store, store.and_then(store::sqlite_path)) {
            (None, _) if programs.use_store() => refuse!(
                "sql: and {{store}} need the database. Add --store, with a postgres:// URL or the path of an SQLite file."
            ),
            (None, _) => None,
            (_, Some(path)) if programs.use_store() => Some(StoreAddress::Sqlite(path.into())),
            (Some(url), _) => store::check_url(url).map(|_| {
                Some(StoreAddress::Postgres {
                    url: Secret::address(url),
                    prefix: String::new(),
                })
            })?,
        })
    }

    pub fn downstreams(
        &self,
        programs: &Programs,
        store: Option<&StoreAddress>,
    ) -> Result<Vec<Downstream>> {
        let mut all = self.downstream.clone();
        if let Some(StoreAddress::Postgres { url, .. }) = store.filter(|_| programs.mention(STORE))
        {
            all.push(Downstream {
                name: STORE.into(),
                address: store::address(url.expose())?,
                url: Some(url.clone()),
            });
        }
        Ok(all)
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
