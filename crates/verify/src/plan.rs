//! From flags to what a run does.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;

use crate::flags::{ALL, CORE, Given, LIMITS_ON_TIME, VerifyFlags, WORKER};
use crate::saved::Limits;
use crate::scenario::{self, Scenario};
use commitbench_core::error::{bad_input, refuse};
use commitbench_core::flags::{Flag, config};
use commitbench_core::guarantee::Guarantee;
use commitbench_core::secret::{HIDDEN, Secret, public};
use commitbench_core::suggest::did_you_mean;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::target::{Place, Target};
use commitbench_kafka::client::secrets::hidden;
use commitbench_kafka::client::settings::{ClientSettings, Properties};
use commitbench_kafka::flags::{LocalFlags, OwnBroker};
use commitbench_kafka::payload::Payload;
use commitbench_kafka::producer::{BATCH_HEADER_BYTES, stored_bytes};
use commitbench_service::downstream::Skipped;
use commitbench_service::placeholder;
use commitbench_service::programs::{Command, Programs};

/// The most that a run writes to its input topics, in all trials together.
pub const MOST_BYTES: u64 = 8 << 30;
const MOST_COPIES: u32 = 24;
const RECORD_SIZE: u32 = 100;
const NAME: &str = "service";

pub struct Plan {
    pub programs: Programs,
    pub payload: Payload,
    /// Of the largest value.
    pub record_size: u32,
    pub claim: Guarantee,
    pub limits: Limits,
    pub scenarios: Vec<&'static Scenario>,
    pub skipped: Skipped,
    pub stall: Duration,
    pub grace_period: Duration,
    pub commit_interval: Duration,
    /// The longest wait for a commit.
    pub commit_timeout: Duration,
    pub consumers: u32,
    pub partitions: u32,
    pub throughput: u64,
    pub jobs: u32,
    pub seed: u64,
    pub target: Target,
    pub settings: ClientSettings,
    /// The user's settings as they were written.
    pub written: Properties,
    pub title: Option<String>,
    pub out: Option<PathBuf>,
    pub is_dry_run: bool,
    pub is_verbose: bool,
    /// The command and the experiment file that repeat the run.
    pub repeat: String,
    pub experiment: String,
    pub lacks_private_values: bool,
    /// What the user should be told about their flags.
    pub notices: Vec<String>,
}

impl Plan {
    /// `words` are those after `--`.
    pub fn resolve(typed: &Given, words: &[String]) -> Result<Self> {
        let merged = typed.with_config()?;
        let (flags, mut given): (VerifyFlags, _) = (merged.parse()?, merged.without(&["former"]));
        given.check_whole()?;
        let mut user = flags.cluster.settings()?;
        let target = target(&flags, &mut user)?;
        let command = || {
            let command = match (words, &flags.command) {
                ([], None) => refuse!(
                    "name the COMMAND that runs your consumer after `--`, as in `commitbench verify -- ./service`."
                ),
                ([], Some(line)) => Command::of_line(line),
                (words, _) => Command {
                    line: Secret::shell_line(&shell_line(words, &flags.program.placeholders())),
                    shown: public::command(words),
                },
            };
            Ok([(NAME.into(), command)].into())
        };
        let programs =
            flags
                .program
                .programs(command, flags.dead_letters.clone(), flags.store.as_deref())?;
        let payload = flags.program.payload(RECORD_SIZE)?;
        let size = flags
            .program
            .has_payload()
            .then(|| payload.largest())
            .transpose()
            .map_err(bad_input)?;
        let claim = flags.program.claim.unwrap_or(Guarantee::AtLeastOnce);
        let mut notices = former_keys(&flags.former)?;
        let mut scenarios = scenarios(&flags, &mut notices)?;
        if flags.former.iter().any(|key| key == WORKER) {
            given =
                given.overridden_by(&Given::new(vec![Flag::new("scenario", names(&scenarios))]));
        }
        // Only a kill just before a commit shows whether records are repeated, and how many.
        let needs_peak = claim.forbids_duplicates() || flags.judging.max_duplicates.is_some();
        for (is_needed, scenario) in [
            (needs_peak, &scenario::AIMED),
            (programs.reads_log(), &scenario::stall_log::STALL_LOG),
        ] {
            if is_needed && scenarios.iter().all(|chosen| chosen.name != scenario.name) {
                scenarios.push(scenario);
            }
        }
        let skipped = Skipped(flags.skip.clone());
        scenarios.retain(|scenario| !skipped.has(scenario.name));
        if scenarios.is_empty() {
            refuse!("--skip leaves no scenario to run. Skip fewer.");
        }
        notices.extend(
            user.adaptations
                .iter()
                .map(|adaptation| adaptation.text.clone()),
        );
        notices.append(&mut user.notices);

        let timer = user
            .settings
            .consumer
            .get("auto.commit.interval.ms")
            .and_then(|millis| millis.parse().ok());
        let commit_interval = (flags.auto_commit_interval)
            .map_or(Duration::from_millis(timer.unwrap_or(5000)), |time| time.0);
        let seed = flags
            .seed
            .unwrap_or_else(|| RandomState::new().hash_one(0) >> 32);
        let shown = &programs.commands[NAME].shown;
        let with_command = given
            .clone()
            .overridden_by(&Given::new(vec![Flag::new("command", shown.clone())]));
        let (repeat, lacks_values) = typed.to_repeat(&given, seed);
        Ok(Self {
            repeat: match words {
                [] => repeat.command(),
                _ => format!("{} -- {shown}", repeat.without(&["command"]).command()),
            },
            experiment: config::render(&with_command.public(seed).0)?,
            lacks_private_values: lacks_values || shown.contains(HIDDEN),
            record_size: size.flatten().unwrap_or(RECORD_SIZE),
            limits: Limits {
                max_duplicates: flags.judging.max_duplicates,
                max_lost: flags.judging.max_lost,
                ..Limits::default()
            },
            stall: flags.stall.0,
            grace_period: flags.grace_period.0,
            commit_timeout: flags
                .stall
                .0
                .max(commit_interval.mul_f64(1.5) + Duration::from_secs(2)),
            consumers: flags.consumers,
            partitions: flags.partitions.unwrap_or(3 * flags.consumers),
            throughput: flags.throughput,
            jobs: flags.jobs.unwrap_or(MOST_COPIES / flags.consumers),
            settings: user.settings,
            written: user.as_written,
            title: flags.judging.title,
            out: flags.out,
            is_dry_run: flags.dry_run,
            is_verbose: flags.verbose,
            programs,
            payload,
            claim,
            scenarios,
            skipped,
            commit_interval,
            seed,
            target,
            notices,
        })
    }

    pub fn command(&self) -> &Command {
        &self.programs.commands[NAME]
    }

    /// The longest wait for a missing record, which an outbox or a retry may bring back.
    pub fn patience(&self) -> Duration {
        (self.stall / 4).max(Duration::from_secs(3))
    }

    /// Whether `--skip` has any of these names.
    pub fn skips(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.skipped.has(name))
    }

    /// How long a fault lasts that shares its trial with others.
    pub fn brief_fault(&self) -> Duration {
        self.stall / 8
    }

    /// About as long as a trial produces records.
    pub fn longest_trial(&self) -> Duration {
        self.stall + 2 * self.commit_timeout
    }

    /// At most, in the log. Each record may have a batch to itself.
    pub fn record_bytes(&self) -> u64 {
        stored_bytes(self.record_size) + self.payload.key_and_header_bytes() + BATCH_HEADER_BYTES
    }

    /// What `--dry-run` prints.
    pub fn describe(&self) -> String {
        let broker = match &self.target.place {
            Place::Embedded => "embedded (librdkafka's mock, not Apache Kafka)",
            Place::Local(_) => "local Apache Kafka",
            Place::External => &self.settings.common["bootstrap.servers"],
        };
        let topics =
            (self.target.topic.clone()).unwrap_or(format!("topics named {}*", self.target.prefix));
        let (label, caveat) = match self.lacks_private_values {
            true => ("Command:", " (without what may be secret)"),
            false => ("Repeat: ", ""),
        };
        let settings = hidden(&self.settings.for_consumer(Properties::new())).into_iter();
        format!(
            "Broker:     {broker}\nClaim:      {}\nScenarios:  {}\nStall:      {}\n\
             Writes:     at most {} before replication, or half of the free disk, to {topics}\n{label}    {}{caveat}\n{}",
            self.claim.label(),
            names(&self.scenarios).replace(',', ", "),
            HumanDuration(self.stall),
            ByteSize(MOST_BYTES),
            self.repeat,
            String::from_iter(settings.map(|(key, value)| format!("\n  {key}={value}"))),
        )
    }
}

fn names(scenarios: &[&Scenario]) -> String {
    Vec::from_iter(scenarios.iter().map(|scenario| scenario.name)).join(",")
}

fn target(
    flags: &VerifyFlags,
    user: &mut commitbench_kafka::client::properties::UserSettings,
) -> Result<Target> {
    let local = LocalFlags {
        brokers: None,
        kafka_version: flags.kafka_version.clone(),
        broker_property: flags.broker_property.clone(),
        session_timeout: None,
    };
    let has_cluster = user.settings.common.contains_key("bootstrap.servers");
    let mut place = local.place(
        flags.broker.or((!has_cluster).then_some(OwnBroker::Local)),
        false,
        user,
    )?;
    if let Place::Local(options) = &mut place {
        options.is_timed = false;
    }
    let is_external = matches!(place, Place::External);
    let topic = flags.program.topic.clone().filter(|_| is_external);
    if flags
        .replication_factor
        .is_some_and(|copies| topic.is_some() || copies > 1 && !is_external)
    {
        refuse!(
            "--replication-factor is for topics that the run makes on your own cluster. Drop it."
        );
    }
    let session = user
        .settings
        .consumer
        .get("session.timeout.ms")
        .and_then(|millis| millis.parse().ok());
    Ok(Target {
        place,
        prefix: flags.cluster.prefix.clone(),
        session: session.map(HumanDuration::millis),
        topic,
        // It may only be what the service calls its input.
        may_spare_topic: true,
        replication: flags.replication_factor,
    })
}

const IN_RUN: &str = "`commitbench run --worker NAME=COMMAND`";

/// A saved experiment must open. A file that someone wrote must not lose a limit unnoticed.
fn former_keys(keys: &[String]) -> Result<Vec<String>> {
    let is_saved = keys.iter().any(|key| key == WORKER);
    if let Some(limit) = keys
        .iter()
        .find(|key| LIMITS_ON_TIME.contains(&key.as_str()) && !is_saved)
    {
        refuse!(
            "`verify` has no limits on rate or latency. Take {limit} out of --config, and give it to {IN_RUN}."
        );
    }
    let ignored = keys.iter().filter(|key| {
        ![WORKER, "port", "group-protocol", "session-timeout"].contains(&key.as_str())
    });
    Ok(ignored
        .map(|key| format!("{key} in --config is ignored. It is a flag of {IN_RUN}."))
        .collect())
}

fn scenarios(flags: &VerifyFlags, notices: &mut Vec<String>) -> Result<Vec<&'static Scenario>> {
    let known = || {
        scenario::ALL
            .iter()
            .map(|scenario| scenario.name)
            .chain([CORE, ALL])
    };
    let (asked, others): (Vec<_>, Vec<_>) = flags
        .scenario
        .iter()
        .partition(|name| known().any(|own| own == *name));
    for name in others {
        match flags.former.iter().any(|key| key == WORKER) {
            true => notices.push(format!(
                "the scenario {name} is left out. It is one of {IN_RUN}."
            )),
            false => refuse!(
                "`verify` has no scenario `{}`.{} `commitbench list` shows its own, and those of {IN_RUN}.",
                name.escape_debug(),
                did_you_mean(name, known())
            ),
        }
    }
    let is_asked = |name: &str| asked.iter().any(|asked| *asked == name);
    let is_wanted = |scenario: &&Scenario| {
        is_asked(scenario.name)
            || is_asked(ALL)
            || scenario.is_default && (asked.is_empty() || is_asked(CORE))
    };
    Ok(scenario::ALL.into_iter().filter(is_wanted).collect())
}

/// Each word stays one word and stays text, but for its placeholders.
fn shell_line(words: &[String], placeholders: &[String]) -> String {
    let word = |word: &String| {
        let quoted = format!("'{}'", word.replace('\'', r"'\''"));
        let variable = |name| (name, format!("'\"${}\"'", placeholder::variable(name)));
        placeholder::fill(
            &quoted,
            placeholders.iter().map(String::as_str).map(variable),
        )
    };
    Vec::from_iter(words.iter().map(word)).join(" ")
}
