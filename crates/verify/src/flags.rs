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

const TRIALS: &str = "What to test";
const LIMITS: &str = "Which limits your service must meet (exit status 3 if it does not)";
const OUTPUT: &str = "What to read, print and save";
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
verify starts a local Kafka and runs your service against it. It kills, restarts and rebalances the
service, makes its dependencies hang and fail, and checks that every record was still processed.
The exit status is 0 for HELD, 3 for REFUTED (guarantee broken) or FAILED (limit exceeded), and 1
for COULD NOT TELL.

Examples:
  commitbench verify --payload order.json --effects http://shipping:8080 -- ./service
  commitbench verify --payload order.json --effects topic:invoices -- ./service
  commitbench verify --payload order.json --effects 'sql:SELECT id FROM orders' \\
      --store postgres://me@localhost/test --downstream db:5432=localhost:5432 -- java -jar orders.jar
  commitbench verify --max-duplicates 500 -- python3 scripts/python/consumer.py";

/// Test whether your own service, unchanged, can lose a record
#[derive(Parser, Clone)]
#[command(name = "verify", args_override_self = true, allow_negative_numbers = true, after_help = EXAMPLES)]
#[command(mut_args = |arg| help::shorten(arg, &EVERYDAY))]
pub struct VerifyFlags {
    /// The command that starts your service, with its usual configuration
    #[arg(last = true, value_name = "COMMAND", help_heading = PROGRAM)]
    pub words: Vec<String>,
    /// The command that starts your service, as one shell string. Use this form in a --config file
    #[arg(long, help_heading = PROGRAM, value_name = "LINE")]
    pub command: Option<String>,
    #[command(flatten)]
    pub program: ProgramFlags,
    /// The test database that the service writes to: postgres://USER@HOST/DATABASE, or an SQLite file
    #[arg(long, help_heading = PROGRAM, value_name = "URL")]
    pub store: Option<String>,
    /// Where the service puts dead letters, in the same syntax as --effects. Dead-letter topics are found without this flag
    #[arg(long, help_heading = PROGRAM, value_name = "SOURCE")]
    pub dead_letters: Option<EffectSource>,
    /// The service's commit interval, if it commits on a timer. This tells commitbench how long to wait for a commit [default: 5s]
    #[arg(long, help_heading = PROGRAM, value_name = "TIME", value_parser = span(HumanDuration::millis(1), HOUR))]
    pub auto_commit_interval: Option<HumanDuration>,

    /// Scenarios to run in place of the default ones. `commitbench list` explains each
    #[arg(long, help_heading = TRIALS, value_name = "NAMES", value_delimiter = ',')]
    pub scenario: Vec<String>,
    /// Tests to skip, separated by commas, such as the scenario no-offsets or the HTTP status 429. Use any name from the verdict's tables
    #[arg(long, help_heading = TRIALS, value_name = "NAMES", value_delimiter = ',')]
    pub skip: Vec<String>,
    /// How long a dependency hangs or fails. It must be longer than your service's commit interval
    #[arg(long, help_heading = TRIALS, value_name = "TIME", default_value = "35s", value_parser = span(HumanDuration::millis(500), HOUR))]
    pub stall: HumanDuration,
    /// How long the service has to shut down after SIGTERM, before it gets SIGKILL
    #[arg(long, help_heading = TRIALS, value_name = "TIME", default_value = "30s", value_parser = span(HumanDuration::millis(100), HOUR))]
    pub grace_period: HumanDuration,
    /// Instances of the service in each trial's consumer group
    #[arg(long, help_heading = TRIALS, value_name = "N", default_value = "1", value_parser = count::<u32>(1..=20))]
    pub consumers: u32,
    /// Partitions in the topic [default: 3 for each consumer]
    #[arg(long, help_heading = TRIALS, value_name = "N", value_parser = count::<u32>(1..=1000))]
    pub partitions: Option<u32>,
    /// The most records a second to produce in each trial. A slower service gets fewer
    #[arg(long, help_heading = TRIALS, value_name = "N", default_value = "2000", value_parser = count::<u64>(1..=100_000))]
    pub throughput: u64,
    /// The most trials to run at once [default: as many as fit in memory, with at most 24 instances of the service in total]
    #[arg(long, help_heading = TRIALS, value_name = "N", value_parser = count::<u32>(1..=1000))]
    pub jobs: Option<u32>,
    /// The random seed for the times of kills [default: random]
    #[arg(long, help_heading = TRIALS, value_name = "N", value_parser = count::<u64>(0..=u64::MAX))]
    pub seed: Option<u64>,

    /// `local` Kafka (default), or `embedded`
    #[arg(long, help_heading = BROKER, value_name = "KIND", hide_possible_values = true, conflicts_with = "bootstrap_server")]
    pub broker: Option<OwnBroker>,
    /// The Kafka version (3.9 or later) of the local broker
    #[arg(long, help_heading = BROKER, value_name = "X.Y.Z", value_parser = kafka_version)]
    pub kafka_version: Option<String>,
    /// Set one property of the local broker
    #[arg(long, help_heading = BROKER, value_name = "KEY=VALUE")]
    pub broker_property: Vec<String>,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    /// The replication factor of the topics that commitbench creates [default: the cluster's default]
    #[arg(long, help_heading = BROKER, value_name = "N", value_parser = count::<u16>(1..=99))]
    pub replication_factor: Option<u16>,

    #[command(flatten)]
    pub judging: Judging,
    /// Read flags from a TOML file, with each flag's name as a key. The command line overrides the file
    #[arg(long, help_heading = OUTPUT, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The folder to write to [default: a new folder under commitbench-results/]
    #[arg(long, help_heading = OUTPUT, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the plan, without running anything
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
    /// The most records that one crash or restart may duplicate
    #[arg(long, help_heading = LIMITS, value_name = "N", value_parser = count::<u64>(0..=u64::MAX))]
    pub max_duplicates: Option<u64>,
    /// The most records that may be lost in one trial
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
