//! The flags of `run`. Those whose defaults depend on each other get them in [`RunFlags::workload`].

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use super::judging::Judging;
use super::values;
use super::{migrate, programs};
use crate::model::burst::Burst;
use crate::model::pace::Arrivals;
use crate::model::tail::{Tail, Tails};
use crate::model::workload::{
    CrashPoint, HandlerMode, Membership, OffsetReset, ResetTo, StoreKind, Workload,
};
use crate::{driver, fault, strategy};
use commitbench_core::flags::values::{count, span};
use commitbench_core::flags::{self, Flags, Form};
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::info::BrokerKind;
use commitbench_kafka::broker::proxy::request_fault::RequestFault;
use commitbench_kafka::broker::timing::GroupProtocol;
use commitbench_kafka::flags::{ClusterFlags, HEADING as BROKER, LocalFlags, OwnBroker};
use commitbench_service::database;
use commitbench_service::flags::{PROGRAM, ProgramFlags, public_value};

pub const PARTITIONS_PER_CONSUMER: u32 = 3;
/// Among names of strategies or scenarios: those of the default run, and every one.
pub const CORE: &str = "core";
pub const ALL: &str = "all";

const ZERO: HumanDuration = HumanDuration::millis(0);
const MILLISECOND: HumanDuration = HumanDuration::millis(1);
const HOUR: HumanDuration = HumanDuration::millis(3_600_000);
const BUDGET: HumanDuration = HumanDuration::millis(30_000);
const QUICK_BUDGET: HumanDuration = HumanDuration::millis(1500);
/// Time enough to tell a p99 from a limit that lies 20% from it, at 85% of capacity.
const BUDGET_FOR_A_LIMIT: HumanDuration = HumanDuration::millis(90_000);
const QUICK_PACED_BUDGET: HumanDuration = HumanDuration::millis(2200);
const DRAIN_BUDGET: HumanDuration = HumanDuration::millis(300_000);
/// The fewest that give a median a 95% interval.
const RUNS: u32 = 6;
const MOST_RECORDS: u64 = 1_000_000_000;

const WHAT: &str = "What to compare";
const WORKLOAD: &str = "What your workload looks like";
const CADENCE: &str = "How often to commit";
const FAULTS: &str = "Which faults to inject";
const START: &str = "Where to reset offsets to";
const LENGTH: &str = "How long to measure";
pub const RUN: &str = "What to read, print and save";

/// Those that `-h` shows.
pub const EVERYDAY: &[&str] = &[
    "strategy",
    "scenario",
    "broker",
    "bootstrap-server",
    "consumers",
    "handler-time",
    "throughput",
    "rtt",
    "batch-size",
    "max-duplicates",
    "max-p99",
    "tune",
    "quick",
    "out",
];

pub const EXAMPLES: &str = "\
Examples:
  commitbench run --quick
  commitbench run --broker local --brokers 3
  commitbench run --bootstrap-server kafka:9093 --command-config client.properties --dry-run
  commitbench run --handler-time 200us --rtt 5ms --batch-size 500
  commitbench run --tune --throughput 600 --max-duplicates 200 --max-lost 0
  commitbench run --sweep throughput=400,600,800,900 --max-p99 20ms
  commitbench run --throughput 500 --burst 4x:5s --deploys 20 --crashes 1
  commitbench run --scenario crash --partitions 1 --num-records 2000 --fault-at 1234";

fn names(known: impl Iterator<Item = &'static str>) -> PossibleValuesParser {
    PossibleValuesParser::new(known.chain([CORE, ALL]))
}

#[derive(Parser, Clone)]
#[command(args_override_self = true, allow_negative_numbers = true)]
pub struct RunFlags {
    /// Strategy names, `core` (default) or `all`
    ///
    /// Separate names with commas. `commitbench list` explains each strategy and scenario.
    #[arg(long, help_heading = WHAT, value_name = "NAMES", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = names(strategy::ALL.iter().map(|s| s.name)))]
    pub strategy: Vec<String>,
    /// Scenario names, `core` (default) or `all`
    #[arg(long, help_heading = WHAT, value_name = "NAMES", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = migrate::Scenarios(names(fault::ALL.iter().map(|s| s.name))))]
    pub scenario: Vec<String>,

    /// The Kafka client to use: `rust` (librdkafka), `java`, or `rust,java` for both
    #[arg(long, help_heading = WHAT, value_name = "NAMES", value_delimiter = ',', default_value = driver::ALL[0].name, hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(driver::ALL.iter().filter(|c| !c.runs_programs).map(|c| c.name)))]
    pub client: Vec<String>,
    /// Try several values of a flag or a client property, as in batch-size=10,100,1000
    #[arg(long, help_heading = WHAT, value_name = "NAME=V1,V2,...")]
    pub sweep: Vec<String>,
    /// Find how often to commit
    ///
    /// Finds the best batch size or commit interval for each strategy within your limits, and benchmarks the strategy with it.
    #[arg(long, help_heading = WHAT, conflicts_with_all = ["sweep", "fault_at"])]
    pub tune: bool,

    /// Bytes in a record's value
    #[arg(long, help_heading = WORKLOAD, value_name = "SIZE", default_value = "100", value_parser = values::record_size)]
    #[arg(conflicts_with_all = ["payload", "payload_cmd"])]
    pub record_size: u32,
    /// Partitions in the topic [default: 3 for each consumer]
    #[arg(long, help_heading = WORKLOAD, value_name = "N", value_parser = count::<u32>(1..=10_000))]
    pub partitions: Option<u32>,
    /// Consumers in the group
    #[arg(long, help_heading = WORKLOAD, value_name = "N", default_value = "1", value_parser = count::<u32>(1..=128))]
    pub consumers: u32,
    /// Your load, in records a second
    ///
    /// Latency is measured at this load [default: 200]. If you set it, a strategy that cannot keep up is never recommended.
    #[arg(long, help_heading = WORKLOAD, value_name = "N", value_parser = count::<u64>(1..=10_000_000))]
    pub throughput: Option<u64>,
    /// How the records of that load are spaced in time
    #[arg(long, help_heading = WORKLOAD, value_name = "KIND", default_value = "poisson")]
    pub arrivals: Arrivals,
    /// Also test a burst. 4x:5s means four times the load for five seconds
    ///
    /// The report gives each strategy's peak lag, and the time that it takes to drain.
    #[arg(long, help_heading = WORKLOAD, value_name = "FACTOR:TIME", value_parser = values::burst)]
    pub burst: Option<Burst>,
    /// Time to process a record
    #[arg(long, help_heading = WORKLOAD, value_name = "TIME", default_value = "1ms", value_parser = span(ZERO, HOUR))]
    pub handler_time: HumanDuration,
    /// Make some records slow. 1%:50ms means that 1% of the records take 50 ms. You can give it more than once
    #[arg(long, help_heading = WORKLOAD, value_name = "SHARE:TIME", value_delimiter = ',', value_parser = values::tail)]
    pub handler_tail: Vec<Tail>,
    /// How the handler spends its time
    #[arg(long, help_heading = WORKLOAD, value_name = "MODE", default_value = "sleep")]
    pub handler_mode: HandlerMode,
    /// Model a consumer that buffers records and writes each batch at once. The write takes this long, and the records count as processed only after it
    #[arg(long, help_heading = WORKLOAD, value_name = "TIME", value_parser = span(ZERO, HOUR))]
    pub flush_time: Option<HumanDuration>,
    /// Threads that process records in each consumer. Each thread also has one record waiting in a queue [default: 1, or 4 for the `pool-*` strategies]
    #[arg(long, help_heading = WORKLOAD, value_name = "N", value_parser = count::<u32>(1..=1024))]
    pub handler_threads: Option<u32>,
    /// Poll this many records before processing the first of them
    #[arg(long, help_heading = WORKLOAD, value_name = "N", default_value = "1", value_parser = count::<u32>(1..=1_000_000))]
    pub read_ahead: u32,
    /// Network round-trip time to add
    ///
    /// The default is 2ms, or 0 with --bootstrap-server.
    #[arg(long, help_heading = WORKLOAD, value_name = "TIME", value_parser = span(ZERO, HumanDuration::millis(1000)))]
    pub rtt: Option<HumanDuration>,

    /// Records per commit [default: 100]
    ///
    /// This is for the strategies that commit after each batch. With the Java client it also sets max.poll.records, unless you use --commit-interval, --read-ahead or --flush-time.
    #[arg(long, help_heading = CADENCE, value_name = "N", value_parser = count::<u64>(1..=10_000_000))]
    pub batch_size: Option<u64>,
    /// Commit after this long, even if the batch is not full. The `*-per-interval` strategies commit only on this timer, by default every 1s
    #[arg(long, help_heading = CADENCE, value_name = "TIME", value_parser = span(MILLISECOND, HOUR))]
    pub commit_interval: Option<HumanDuration>,
    /// Each consumer's auto.commit.interval.ms [default: 5s]
    #[arg(long, help_heading = CADENCE, value_name = "TIME", value_parser = span(MILLISECOND, HOUR))]
    pub auto_commit_interval: Option<HumanDuration>,

    #[command(flatten)]
    pub judging: Judging,

    /// How many faults, such as crashes, to inject in each trial. They come at random times [default: 2]
    #[arg(long, help_heading = FAULTS, value_name = "K", value_parser = count::<u32>(1..=1000), conflicts_with = "fault_at")]
    pub faults: Option<u32>,
    /// Inject the faults at exact points instead. 1234 means at the 1234th record that is processed, counting duplicates
    #[arg(long, help_heading = FAULTS, value_name = "N,...", value_delimiter = ',', value_parser = count::<u64>(1..=MOST_RECORDS))]
    pub fault_at: Vec<u64>,
    /// The exact moment for each fault of --fault-at [default: after-handle]
    #[arg(long, help_heading = FAULTS, value_name = "POINT")]
    pub crash_point: Option<CrashPoint>,
    /// Reject or delay one kind of request to the group coordinator, as in OffsetCommit:delay=200ms
    ///
    /// ACTION is reject, reject=ERROR, delay=TIME or drop-answer (the broker applies the request, but its response is lost). Add @3,6 to affect only the 3rd and 6th request. Without an ERROR, the coordinator answers that it is not ready.
    #[arg(long, help_heading = FAULTS, value_name = "REQUEST:ACTION[@N,...]", value_parser = values::request_fault)]
    pub request_fault: Vec<RequestFault>,
    /// The error to return when a scenario rejects a commit [default: REBALANCE_IN_PROGRESS, or STALE_MEMBER_EPOCH under KIP-848]
    #[arg(long, help_heading = FAULTS, value_name = "NAME", value_parser = values::commit_error)]
    pub commit_error: Option<String>,
    /// The percentage of commits that the scenario `commit-errors` rejects
    #[arg(long, help_heading = FAULTS, value_name = "SHARE", default_value = "30%", value_parser = values::share)]
    pub commit_error_rate: f64,
    /// How long the broker is unreachable in the scenario `broker-outage`
    #[arg(long, help_heading = FAULTS, value_name = "TIME", default_value = "5s", value_parser = span(MILLISECOND, HOUR))]
    pub outage: HumanDuration,
    /// How long the scenario `crash-aimed` may pause a record's processing to wait for an auto commit
    #[arg(long, help_heading = FAULTS, value_name = "TIME", default_value = "35s", value_parser = span(HumanDuration::millis(500), HOUR))]
    pub stall: HumanDuration,
    /// How long a consumer has to shut down after SIGTERM, before it gets SIGKILL
    #[arg(long, help_heading = FAULTS, value_name = "TIME", default_value = "30s", value_parser = span(HumanDuration::millis(100), HOUR))]
    pub grace_period: HumanDuration,

    /// Where the scenarios `reset` and `seek` move the group: earliest, latest or an offset
    #[arg(long, help_heading = START, value_name = "PLACE", default_value = "earliest", value_parser = values::reset_to)]
    pub reset_to: ResetTo,
    /// The partitions that those two scenarios move [default: all]
    #[arg(long, help_heading = START, value_name = "N,...", value_delimiter = ',', value_parser = count::<u32>(0..=9999))]
    pub reset_partitions: Vec<u32>,
    /// auto.offset.reset for the scenarios that leave a partition without a valid offset, such as `expired` [default: earliest]
    #[arg(long, help_heading = START, value_name = "PLACE")]
    pub auto_offset_reset: Option<OffsetReset>,

    /// `embedded` (default), or `local` Kafka
    ///
    /// `embedded` is librdkafka's mock broker. `local` starts real Apache Kafka, which needs Java 17 and Maven unless you use the release archive.
    #[arg(long, help_heading = BROKER, value_name = "KIND", hide_possible_values = true, conflicts_with = "bootstrap_server")]
    pub broker: Option<OwnBroker>,
    #[command(flatten)]
    pub local: LocalFlags,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    /// The replication factor of the topics that commitbench creates [default: the cluster's default]
    #[arg(long, help_heading = BROKER, value_name = "N", value_parser = count::<u16>(1..=99))]
    pub replication_factor: Option<u16>,
    /// The consumer group protocol [default: classic]
    #[arg(long, help_heading = BROKER, value_name = "PROTOCOL")]
    pub group_protocol: Option<GroupProtocol>,
    /// How the group rebalances under the classic protocol [default: eager]
    #[arg(long, help_heading = BROKER, value_name = "KIND")]
    pub membership: Option<Membership>,

    /// How many times to run each strategy in each scenario. Each such run is called a trial
    ///
    /// By default, throughput gets 6 trials, which is the fewest that give a 95% confidence interval. Latency gets one long trial. A scenario with faults gets 6 trials, or fewer if there are several consumers.
    /// With --tune, throughput gets 4 trials, and each scenario with faults gets 1. With --fault-at, everything gets 1 trial.
    #[arg(long, help_heading = LENGTH, value_name = "N", value_parser = count::<u32>(1..=1000))]
    pub runs: Option<u32>,
    /// The most trials to run at once [default: as many as the machine can take]
    #[arg(long, help_heading = LENGTH, value_name = "N", value_parser = count::<u32>(1..=1000))]
    pub jobs: Option<u32>,
    /// The random seed for the records, the order of trials and the times of faults [default: random]
    #[arg(long, help_heading = LENGTH, value_name = "N", value_parser = count::<u64>(0..=u64::MAX))]
    pub seed: Option<u64>,
    /// Take a short first look
    ///
    /// Runs one short trial of each strategy and scenario, with one fault and auto.commit.interval.ms=1000.
    #[arg(long, help_heading = LENGTH)]
    pub quick: bool,
    /// Run each trial on this many records, instead of for a length of time
    #[arg(long, help_heading = LENGTH, value_name = "N", value_parser = count::<u64>(1..=MOST_RECORDS))]
    pub num_records: Option<u64>,
    /// Run each throughput or latency trial for this long [default: as long as needed, up to --budget]
    #[arg(long, help_heading = LENGTH, value_name = "TIME", value_parser = span(HumanDuration::millis(10), HOUR))]
    pub duration: Option<HumanDuration>,
    /// The time limit for each strategy, applied separately to throughput and to latency [default: 30s]
    ///
    /// With --max-p99, the default for latency is 90s. If you also use --sweep, the 90s is split among the swept values, with at least 30s each. With --quick, the default is about 2s.
    /// This flag also limits the wait for a burst to drain, which is otherwise 5 minutes, or 30s with --quick.
    #[arg(long, help_heading = LENGTH, value_name = "TIME", value_parser = span(HumanDuration::millis(1000), HOUR))]
    #[arg(conflicts_with_all = ["duration", "num_records"])]
    pub budget: Option<HumanDuration>,

    /// Read flags from a TOML file, with each flag's name as a key. The command line overrides the file
    #[arg(long, help_heading = RUN, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the plan and the client settings, without running anything
    #[arg(long, help_heading = RUN)]
    pub dry_run: bool,
    /// Log each step of each trial
    #[arg(long, help_heading = RUN)]
    pub verbose: bool,
    /// The folder to write to
    ///
    /// The default is a new folder under commitbench-results/.
    #[arg(long, help_heading = RUN, value_name = "DIR")]
    pub out: Option<PathBuf>,

    /// Benchmark your own service, which this shell command starts. {bootstrap}, {topic} and {group} in it are filled in. Repeat the flag to compare several services
    #[arg(long, help_heading = PROGRAM, value_name = "NAME=COMMAND", value_parser = programs::worker)]
    pub worker: Vec<(String, String)>,
    /// The test database of your service, or of the `external-store` strategy: postgres://USER@HOST/DATABASE. Your service may also use an SQLite file
    #[arg(long, help_heading = PROGRAM, value_name = "URL")]
    pub store: Option<String>,
    #[command(flatten)]
    pub program: ProgramFlags,
}

impl RunFlags {
    pub fn commit_error(&self, protocol: GroupProtocol) -> &str {
        self.commit_error.as_deref().unwrap_or(match protocol {
            GroupProtocol::Classic => "REBALANCE_IN_PROGRESS",
            GroupProtocol::Consumer => "STALE_MEMBER_EPOCH",
        })
    }

    pub fn workload(&self, broker: BrokerKind) -> Workload {
        let fault_at = Vec::from_iter(BTreeSet::from_iter(self.fault_at.iter().copied()));
        let exact = !fault_at.is_empty();
        let default_duration = self
            .num_records
            .is_none()
            .then_some(HumanDuration::millis(if self.quick { 400 } else { 1000 }));
        let default_rtt = HumanDuration::millis(if broker == BrokerKind::External { 0 } else { 2 });
        let group_protocol = self.group_protocol.unwrap_or(GroupProtocol::Classic);
        let is_fixed = self.duration.is_some() || self.num_records.is_some();
        let budget = |usual| self.budget.or((!is_fixed).then_some(usual));
        let (runs, fault_runs) = match self.tune {
            _ if self.quick || exact => (1, 1),
            true => (4, 1),
            // A fault rebalances the whole group, so each consumer is a sample of what it does.
            false => (RUNS, RUNS.div_ceil(self.consumers)),
        };
        let asks_for_burst = |name: &String| name == fault::BURST.name || name == ALL;
        let burst = self.burst.or(self
            .scenario
            .iter()
            .any(asks_for_burst)
            .then_some(Burst::USUAL));
        Workload {
            burst,
            drain_budget: burst.map(|_| {
                self.budget
                    .unwrap_or(if self.quick { BUDGET } else { DRAIN_BUDGET })
            }),
            num_records: self.num_records,
            record_size: self.record_size,
            partitions: self
                .partitions
                .unwrap_or(PARTITIONS_PER_CONSUMER * self.consumers),
            consumers: self.consumers,
            duration: self.duration.or(default_duration),
            budget: budget(if self.quick { QUICK_BUDGET } else { BUDGET }),
            paced_budget: budget(match self.judging.limits_p99() {
                _ if self.quick => QUICK_PACED_BUDGET,
                true => BUDGET_FOR_A_LIMIT,
                false => BUDGET,
            }),
            arrivals: self.arrivals,
            throughput: self.throughput.unwrap_or(200),
            demand: self.throughput,
            batch_size: self.batch_size.unwrap_or(100),
            commit_interval: self.commit_interval,
            auto_commit_interval: self.auto_commit_interval.unwrap_or(HumanDuration::millis(
                if self.quick && !exact { 1000 } else { 5000 },
            )),
            handler_time: self.handler_time,
            rtt: self.rtt.unwrap_or(default_rtt),
            runs: self.runs.unwrap_or(runs),
            paced_runs: self.runs.unwrap_or(1),
            fault_runs: self.runs.unwrap_or(fault_runs),
            faults: if exact {
                fault_at.len() as u32
            } else {
                self.faults.unwrap_or(if self.quick { 1 } else { 2 })
            },
            fault_at,
            crash_point: self.crash_point.unwrap_or(CrashPoint::AfterHandle),
            request_fault: self.request_fault.clone(),
            commit_error: self.commit_error(group_protocol).into(),
            group_protocol,
            handler_tail: Tails(self.handler_tail.clone()),
            handler_mode: self.handler_mode,
            flush_time: self.flush_time,
            handler_threads: self.handler_threads,
            read_ahead: self.read_ahead,
            commit_error_rate: self.commit_error_rate,
            outage: self.outage,
            stall: self.stall,
            grace_period: self.grace_period,
            reset_to: self.reset_to,
            reset_partitions: self.reset_partitions.clone(),
            auto_offset_reset: self.auto_offset_reset.unwrap_or(OffsetReset::Earliest),
            membership: self.membership,
            shares_partitions: false,
            store: if self
                .store
                .as_deref()
                .is_some_and(|store| database::sqlite_path(store).is_none())
            {
                StoreKind::Postgresql
            } else {
                StoreKind::Sqlite
            },
        }
    }
}

pub type Given = flags::Given<RunFlags>;

impl Flags for RunFlags {
    const SUBCOMMAND: &str = "run";
    const FORMER_KEYS: &[(&str, Form)] = &migrate::FORMER_KEYS;

    fn migrate(written: &Given) -> anyhow::Result<Given> {
        migrate::to_present_flags(written)
    }

    fn public_value(flag: &str, value: &str) -> Option<String> {
        public_value(flag, value)
    }
}
