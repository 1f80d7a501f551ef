//! The flags of `verify`, and the keys that files of earlier releases have in their place.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser};

use crate::scenario;
use commitbench_core::error::BadInput;
use commitbench_core::flags::values::{count, span, title};
use commitbench_core::flags::{self, Flag, Form, help};
use commitbench_core::time::HumanDuration;
use commitbench_kafka::flags::{ClusterFlags, HEADING as BROKER, OwnBroker, kafka_version};
use commitbench_service::flags::{PROGRAM, ProgramFlags};
use commitbench_service::source::EffectSource;

pub type Given = flags::Given<VerifyFlags>;

const TRIALS: &str = "Trials";
const LIMITS: &str = "Limits (exit status 3 when one is missed)";
const OUTPUT: &str = "Run and output";
const HOUR: HumanDuration = HumanDuration::millis(3_600_000);
/// Among names of scenarios: the default ones, and every one.
pub const CORE: &str = "core";
pub const ALL: &str = "all";
/// What `-h` shows.
const EVERYDAY: [&str; 10] = [
    "effects",
    "payload",
    "store",
    "downstream",
    "allow",
    "claim",
    "stall",
    "max-duplicates",
    "config",
    "out",
];

const EXAMPLES: &str = "\
Unless told otherwise it starts local Kafka. It stalls, stops, rebalances and kills your consumer,
fails each of its dependencies and its connections to Kafka, and sends it a bad record.
Exit status: 0 held, 3 refuted or a limit missed, 1 could not tell.

Examples:
  commitbench verify --payload order.json --effects http://shipping:8080 -- ./service
  commitbench verify --payload order.json --effects topic:invoices -- ./service
  commitbench verify --payload order.json --effects 'sql:SELECT id FROM orders' \\
      --store postgres://me@localhost/test --downstream db:5432=localhost:5432 -- java -jar orders.jar
  commitbench verify --max-duplicates 500 -- python3 scripts/python/consumer.py";

/// Run your own consumer, unedited, and say whether it can lose a record
#[derive(Parser, Clone)]
#[command(name = "verify", args_override_self = true, allow_negative_numbers = true, after_help = EXAMPLES)]
#[command(mut_args = |arg| help::shorten(arg, &EVERYDAY))]
pub struct VerifyFlags {
    /// Your consumer and its arguments. It keeps its own configuration
    #[arg(last = true, value_name = "COMMAND", help_heading = "Program")]
    pub words: Vec<String>,
    /// The same as one shell command. An experiment file has it in this form
    #[arg(long, help_heading = PROGRAM, value_name = "LINE")]
    pub command: Option<String>,
    #[command(flatten)]
    pub program: ProgramFlags,
    /// The database that it writes to: postgres://USER@HOST/DATABASE, or an SQLite file
    #[arg(long, help_heading = PROGRAM, value_name = "URL")]
    pub store: Option<String>,
    /// Where it puts the records that it gives up on, if not in a topic. Written as for --effects
    #[arg(long, help_heading = PROGRAM, value_name = "SOURCE")]
    pub dead_letters: Option<EffectSource>,
    /// How often it commits, if that is by a timer. Trials wait this long for a commit [default: 5s]
    #[arg(long, help_heading = PROGRAM, value_name = "TIME", value_parser = span(HumanDuration::millis(1), HOUR))]
    pub auto_commit_interval: Option<HumanDuration>,

    /// Scenarios to run in place of the default ones. `commitbench list` explains each
    #[arg(long, help_heading = TRIALS, value_name = "NAMES", value_delimiter = ',')]
    pub scenario: Vec<String>,
    /// A scenario, or a dependency, request or failure in the verdict's table, that is not to be tried. The verdict records it
    #[arg(long, help_heading = TRIALS, value_name = "NAMES", value_delimiter = ',')]
    pub skip: Vec<String>,
    /// How long a record is stalled, or the downstream fails. It must outlast your consumer's commit timer
    #[arg(long, help_heading = TRIALS, value_name = "TIME", default_value = "35s", value_parser = span(HumanDuration::millis(500), HOUR))]
    pub stall: HumanDuration,
    /// How long it has from SIGTERM to SIGKILL
    #[arg(long, help_heading = TRIALS, value_name = "TIME", default_value = "30s", value_parser = span(HumanDuration::millis(100), HOUR))]
    pub grace_period: HumanDuration,
    /// Copies of it in each trial's group
    #[arg(long, help_heading = TRIALS, value_name = "N", default_value = "1", value_parser = count::<u32>(1..=20))]
    pub consumers: u32,
    /// Partitions in the topic [default: 3 for each consumer]
    #[arg(long, help_heading = TRIALS, value_name = "N", value_parser = count::<u32>(1..=1000))]
    pub partitions: Option<u32>,
    /// The most records that a trial produces in a second. It produces no more than the service reads
    #[arg(long, help_heading = TRIALS, value_name = "N", default_value = "2000", value_parser = count::<u64>(1..=100_000))]
    pub throughput: u64,
    /// The most trials to run at once [default: as many as make 24 copies and fit in memory]
    #[arg(long, help_heading = TRIALS, value_name = "N", value_parser = count::<u32>(1..=1000))]
    pub jobs: Option<u32>,
    /// Seeds the instants of random kills [default: random]
    #[arg(long, help_heading = TRIALS, value_name = "N", value_parser = count::<u64>(0..=u64::MAX))]
    pub seed: Option<u64>,

    /// `local` Kafka (default), or `embedded`
    #[arg(long, help_heading = BROKER, value_name = "KIND", hide_possible_values = true, conflicts_with = "bootstrap_server")]
    pub broker: Option<OwnBroker>,
    /// The Apache Kafka to fetch for the local broker, from 3.9 on
    #[arg(long, help_heading = BROKER, value_name = "X.Y.Z", value_parser = kafka_version)]
    pub kafka_version: Option<String>,
    /// One setting of the local broker
    #[arg(long, help_heading = BROKER, value_name = "KEY=VALUE")]
    pub broker_property: Vec<String>,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    /// Copies of each topic that the run makes [default: the cluster's own]
    #[arg(long, help_heading = BROKER, value_name = "N", value_parser = count::<u16>(1..=99))]
    pub replication_factor: Option<u16>,

    #[command(flatten)]
    pub judging: Judging,
    /// A TOML file whose keys are these flags. Flags given here win
    #[arg(long, help_heading = OUTPUT, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The folder to write to [default: a new one under commitbench-results]
    #[arg(long, help_heading = OUTPUT, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the plan, and connect to nothing
    #[arg(long, help_heading = OUTPUT)]
    pub dry_run: bool,
    /// Log what happens in each trial
    #[arg(long, help_heading = OUTPUT)]
    pub verbose: bool,
    /// The keys of a file that are now flags of `run` alone.
    #[arg(long, hide = true)]
    pub former: Vec<String>,
}

/// `report` takes these too.
#[derive(Args, Clone)]
pub struct Judging {
    /// The most duplicates allowed in one crash or restart
    #[arg(long, help_heading = LIMITS, value_name = "N", value_parser = count::<u64>(0..=u64::MAX))]
    pub max_duplicates: Option<u64>,
    /// The most losses allowed in one trial
    #[arg(long, help_heading = LIMITS, value_name = "N", value_parser = count::<u64>(0..=u64::MAX))]
    pub max_lost: Option<u64>,
    /// A title for the report
    #[arg(long, help_heading = OUTPUT, value_name = "TEXT", value_parser = title)]
    pub title: Option<String>,
}

/// Earlier releases saved the service as `run` takes it.
pub const WORKER: &str = "worker";
pub const LIMITS_ON_TIME: [&str; 2] = ["min-throughput", "max-p99"];

impl flags::Flags for VerifyFlags {
    const SUBCOMMAND: &str = "verify";
    const FORMER_KEYS: &[(&str, Form)] = &[
        (WORKER, Form::Pairs),
        ("arrivals", Form::One),
        ("auto-offset-reset", Form::One),
        ("batch-size", Form::One),
        ("brokers", Form::One),
        ("budget", Form::One),
        ("commit-error", Form::One),
        ("commit-error-rate", Form::One),
        ("crash-point", Form::One),
        ("duration", Form::One),
        ("fail-commit", Form::List),
        ("fault-at", Form::List),
        ("faults", Form::One),
        ("group-protocol", Form::One),
        ("handler-time", Form::One),
        ("max-p99", Form::One),
        ("membership", Form::One),
        ("min-throughput", Form::One),
        ("num-records", Form::One),
        ("outage", Form::One),
        ("port", Form::One),
        ("record-size", Form::One),
        ("request-fault", Form::Pairs),
        ("reset-partitions", Form::List),
        ("reset-to", Form::One),
        ("rtt", Form::One),
        ("runs", Form::One),
        ("session-timeout", Form::One),
    ];

    fn migrate(written: &Given) -> Result<Given> {
        let keys = Vec::from_iter(Self::FORMER_KEYS.iter().map(|&(key, _)| key));
        let mut given = written.without(&keys);
        let is_set = |key: &&str| match written.values(key) {
            // Every file that `verify` saved has these, as its defaults.
            [value] if ["runs", "faults"].contains(key) => value != "1",
            values => !values.is_empty(),
        };
        let former = Vec::from_iter(keys.into_iter().filter(is_set).map(String::from));
        if let Some((_, line)) = written
            .values(WORKER)
            .last()
            .and_then(|pair| pair.split_once('='))
        {
            given.0.push(Flag::new("command", line.into()));
        }
        let mut properties = Vec::new();
        if let [protocol] = written.values("group-protocol") {
            properties.push(format!("group.protocol={protocol}"));
        }
        if let [time] = written.values("session-timeout") {
            let time: HumanDuration = time.parse().map_err(BadInput)?;
            properties.push(format!("session.timeout.ms={}", time.0.as_millis()));
        }
        for property in properties {
            given = given.overridden_by(&Given::new(vec![Flag::new("command-property", property)]));
        }
        given.0.extend((!former.is_empty()).then(|| Flag {
            name: "former".into(),
            values: former,
        }));
        Ok(given)
    }

    fn public_value(flag: &str, value: &str) -> Option<String> {
        commitbench_service::flags::public_value(flag, value)
    }
}

/// Whether only `verify` can run this file, which earlier releases said to give to `run`.
pub fn is_experiment(path: &std::path::Path) -> bool {
    flags::config::load::<VerifyFlags>(path).is_ok_and(|given| {
        let is_ours = |name: &String| {
            scenario::ALL
                .iter()
                .any(|own| own.name == name && !own.limits_duplicates)
        };
        let is_new = !given.values("former").iter().any(|key| key == WORKER);
        !given.values("command").is_empty()
            && (is_new || given.values("scenario").iter().any(is_ours))
    })
}
