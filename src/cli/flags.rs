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
const WORKLOAD: &str = "Workload";
const CADENCE: &str = "Commit cadence";
const FAULTS: &str = "Faults";
const START: &str = "Where consumption starts";
const RUN: &str = "Run and output";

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
    "max-lost",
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
    /// Strategies, `core` (default) or `all`
    ///
    /// `commitbench list` explains each strategy and scenario.
    #[arg(long, help_heading = WHAT, value_name = "NAMES", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = names(strategy::ALL.iter().map(|s| s.name)))]
    pub strategy: Vec<String>,
    /// Scenarios, `core` (default) or `all`
    #[arg(long, help_heading = WHAT, value_name = "NAMES", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = migrate::Scenarios(names(fault::ALL.iter().map(|s| s.name))))]
    pub scenario: Vec<String>,

    /// Whose consumer runs the strategies: rust, java or both
    #[arg(long, help_heading = WHAT, value_name = "NAMES", value_delimiter = ',', default_value = driver::ALL[0].name, hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(driver::ALL.iter().filter(|c| !c.runs_programs).map(|c| c.name)))]
    pub client: Vec<String>,
    /// A named shell command that runs your consumer, with {bootstrap}, {topic} and {group} replaced. Repeat it to compare several
    #[arg(long, help_heading = PROGRAM, value_name = "NAME=COMMAND", value_parser = programs::worker)]
    pub worker: Vec<(String, String)>,
    #[command(flatten)]
    pub program: ProgramFlags,

    /// Records for every trial to drain [default: trials are limited by time]
    #[arg(long, help_heading = WORKLOAD, value_name = "N", value_parser = count::<u64>(1..=MOST_RECORDS))]
    pub num_records: Option<u64>,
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
    /// Time limit for a trial without faults [default: what its figures need, from 1s; none with --num-records]
    #[arg(long, help_heading = WORKLOAD, value_name = "TIME", value_parser = span(HumanDuration::millis(10), HOUR))]
    pub duration: Option<HumanDuration>,
    /// The most time for all of one strategy's trials under `steady` or `paced` [default: 30s; 90s for `paced` with --max-p99; about 2s with --quick]
    ///
    /// The combinations of a sweep share the default for `paced`, and each keeps at least 30s.
    /// It is also the longest wait for the lag to drain after a burst [default: 5m; 30s with --quick].
    #[arg(long, help_heading = WORKLOAD, value_name = "TIME", value_parser = span(HumanDuration::millis(1000), HOUR))]
    #[arg(conflicts_with_all = ["duration", "num_records"])]
    pub budget: Option<HumanDuration>,
    /// Records arriving each second
    ///
    /// The paced producer sends this many, or 200 by default. A design that cannot keep up with a rate that you give is never recommended.
    #[arg(long, help_heading = WORKLOAD, value_name = "N", value_parser = count::<u64>(1..=10_000_000))]
    pub throughput: Option<u64>,
    /// How those records are spaced
    #[arg(long, help_heading = WORKLOAD, value_name = "KIND", default_value = "poisson")]
    pub arrivals: Arrivals,
    /// Add a trial in which the load is multiplied for a while, such as 4x:5s
    ///
    /// The report gives each strategy's peak lag, and the time that it takes to drain.
    #[arg(long, help_heading = WORKLOAD, value_name = "FACTOR:TIME", value_parser = values::burst)]
    pub burst: Option<Burst>,
    /// Work on each record
    #[arg(long, help_heading = WORKLOAD, value_name = "TIME", default_value = "1ms", value_parser = span(ZERO, HOUR))]
    pub handler_time: HumanDuration,
    /// A share of records that take longer, such as 1%:50ms. Repeat it for several kinds
    #[arg(long, help_heading = WORKLOAD, value_name = "SHARE:TIME", value_delimiter = ',', value_parser = values::tail)]
    pub handler_tail: Vec<Tail>,
    /// How the handler spends its time
    #[arg(long, help_heading = WORKLOAD, value_name = "MODE", default_value = "sleep")]
    pub handler_mode: HandlerMode,
    /// The handler buffers, and writes each batch at this cost. Only then are its records done
    #[arg(long, help_heading = WORKLOAD, value_name = "TIME", value_parser = span(ZERO, HOUR))]
    pub flush_time: Option<HumanDuration>,
    /// Handler threads in each worker, with as many records queued for them [default: 1, or 4 for the pool strategies]
    #[arg(long, help_heading = WORKLOAD, value_name = "N", value_parser = count::<u32>(1..=1024))]
    pub handler_threads: Option<u32>,
    /// Records to poll before handling the first of them
    #[arg(long, help_heading = WORKLOAD, value_name = "N", default_value = "1", value_parser = count::<u32>(1..=1_000_000))]
    pub read_ahead: u32,
    /// The database that the consumer writes to: postgres://USER@HOST/DATABASE, or your program's SQLite file
    #[arg(long, help_heading = WORKLOAD, value_name = "URL")]
    pub store: Option<String>,
    /// Network round trip to add [default: 2ms]
    ///
    /// With --bootstrap-server, the default is 0.
    #[arg(long, help_heading = WORKLOAD, value_name = "TIME", value_parser = span(ZERO, HumanDuration::millis(1000)))]
    pub rtt: Option<HumanDuration>,

    /// Records in a batch [default: 100]
    ///
    /// For Java, this is max.poll.records, unless a batch spans polls.
    #[arg(long, help_heading = CADENCE, value_name = "N", value_parser = count::<u64>(1..=10_000_000))]
    pub batch_size: Option<u64>,
    /// Also end a batch after this long. The per-interval strategies go by it alone [their default: 1s]
    #[arg(long, help_heading = CADENCE, value_name = "TIME", value_parser = span(MILLISECOND, HOUR))]
    pub commit_interval: Option<HumanDuration>,
    /// Each consumer's auto.commit.interval.ms [default: 5s]
    #[arg(long, help_heading = CADENCE, value_name = "TIME", value_parser = span(MILLISECOND, HOUR))]
    pub auto_commit_interval: Option<HumanDuration>,

    /// Faults in each trial, at seeded random instants [default: 2]
    #[arg(long, help_heading = FAULTS, value_name = "K", value_parser = count::<u32>(1..=1000), conflicts_with = "fault_at")]
    pub faults: Option<u32>,
    /// Instead, a fault exactly at each of these handler calls of the trial, from 1
    #[arg(long, help_heading = FAULTS, value_name = "N,...", value_delimiter = ',', value_parser = count::<u64>(1..=MOST_RECORDS))]
    pub fault_at: Vec<u64>,
    /// Where in that call the fault comes [default: after-handle]
    #[arg(long, help_heading = FAULTS, value_name = "POINT")]
    pub crash_point: Option<CrashPoint>,
    /// Reject a group request, delay it, or apply it and drop the answer, such as OffsetCommit:delay=200ms or OffsetFetch:reject@1
    ///
    /// The action is reject, reject=ERROR, delay=TIME or drop-answer. A plain reject gives the error of a coordinator that is not ready.
    #[arg(long, help_heading = FAULTS, value_name = "REQUEST:ACTION[@N,...]", value_parser = values::request_fault)]
    pub request_fault: Vec<RequestFault>,
    /// The error with which a scenario rejects commits [default: REBALANCE_IN_PROGRESS, or STALE_MEMBER_EPOCH under KIP-848]
    #[arg(long, help_heading = FAULTS, value_name = "NAME", value_parser = values::commit_error)]
    pub commit_error: Option<String>,
    /// The share of commits that `commit-errors` rejects
    #[arg(long, help_heading = FAULTS, value_name = "SHARE", default_value = "30%", value_parser = values::share)]
    pub commit_error_rate: f64,
    /// How long `broker-outage` keeps the broker away
    #[arg(long, help_heading = FAULTS, value_name = "TIME", default_value = "5s", value_parser = span(MILLISECOND, HOUR))]
    pub outage: HumanDuration,
    /// The longest that `crash-aimed` stalls a record, while it waits for the client's timer to commit
    #[arg(long, help_heading = FAULTS, value_name = "TIME", default_value = "35s", value_parser = span(HumanDuration::millis(500), HOUR))]
    pub stall: HumanDuration,
    /// How long a worker has from SIGTERM to SIGKILL
    #[arg(long, help_heading = FAULTS, value_name = "TIME", default_value = "30s", value_parser = span(HumanDuration::millis(100), HOUR))]
    pub grace_period: HumanDuration,

    /// Where `reset` and `seek` go: earliest, latest or an offset
    #[arg(long, help_heading = START, value_name = "PLACE", default_value = "earliest", value_parser = values::reset_to)]
    pub reset_to: ResetTo,
    /// The partitions that they move [default: all]
    #[arg(long, help_heading = START, value_name = "N,...", value_delimiter = ',', value_parser = count::<u32>(0..=9999))]
    pub reset_partitions: Vec<u32>,
    /// Where a partition without a valid offset starts, in the scenarios about that [default: earliest]
    #[arg(long, help_heading = START, value_name = "PLACE")]
    pub auto_offset_reset: Option<OffsetReset>,

    /// `embedded` (default), or `local` Kafka
    ///
    /// The embedded broker is librdkafka's mock. Local Kafka is in the release archive, and otherwise needs Java 17 and Maven.
    #[arg(long, help_heading = BROKER, value_name = "KIND", hide_possible_values = true, conflicts_with = "bootstrap_server")]
    pub broker: Option<OwnBroker>,
    #[command(flatten)]
    pub local: LocalFlags,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    /// Copies of each topic that the run makes [default: the cluster's own]
    #[arg(long, help_heading = BROKER, value_name = "N", value_parser = count::<u16>(1..=99))]
    pub replication_factor: Option<u16>,
    /// The consumer group protocol [default: classic]
    #[arg(long, help_heading = BROKER, value_name = "PROTOCOL")]
    pub group_protocol: Option<GroupProtocol>,
    /// How members share partitions [default: eager, or KIP-848 with --group-protocol consumer]
    #[arg(long, help_heading = BROKER, value_name = "KIND")]
    pub membership: Option<Membership>,

    /// Trials for each strategy and scenario [default: 6, the fewest that give a 95% interval]
    ///
    /// By default `paced` has one long trial, and a scenario with faults has 6 divided by the number of consumers.
    /// With --tune there are 4 on a backlog and 1 with faults. With --fault-at there is 1.
    #[arg(long, help_heading = RUN, value_name = "N", value_parser = count::<u32>(1..=1000))]
    pub runs: Option<u32>,
    /// The most trials to run at once [default: as many as the machine can take]
    #[arg(long, help_heading = RUN, value_name = "N", value_parser = count::<u32>(1..=1000))]
    pub jobs: Option<u32>,
    /// Seeds payloads, the order of trials and fault timing [default: random]
    #[arg(long, help_heading = RUN, value_name = "N", value_parser = count::<u64>(0..=u64::MAX))]
    pub seed: Option<u64>,
    /// Take a short first look
    ///
    /// Each strategy and scenario gets one short trial, with one fault and a 1s auto-commit timer.
    #[arg(long, help_heading = RUN)]
    pub quick: bool,
    /// Run every value of a flag or a client property, such as batch-size=10,100,1000
    #[arg(long, help_heading = RUN, value_name = "NAME=V1,V2,...")]
    pub sweep: Vec<String>,
    /// Find the best cadence for the limits
    ///
    /// Each strategy gets its own cadence, and is then timed and killed at it.
    #[arg(long, help_heading = RUN, conflicts_with_all = ["sweep", "fault_at"])]
    pub tune: bool,
    /// An experiment in TOML, whose keys are these flags. Flags given here win
    #[arg(long, help_heading = RUN, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the plan and the effective settings, and connect to nothing
    #[arg(long, help_heading = RUN)]
    pub dry_run: bool,
    /// Log what the supervisor is doing and waiting for
    #[arg(long, help_heading = RUN)]
    pub verbose: bool,
    /// The folder to write to
    ///
    /// The default is a new one under commitbench-results.
    #[arg(long, help_heading = RUN, value_name = "DIR")]
    pub out: Option<PathBuf>,

    #[command(flatten)]
    pub judging: Judging,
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
