//! The harness beside a bare poll loop, librdkafka's rdkafka_performance and Kafka's own tool,
//! on one topic with the same client settings. scripts/peers builds the tools and runs this.

#[allow(dead_code, unused_imports)]
#[path = "../src/stats/mod.rs"]
mod stats;

use std::collections::BTreeMap;
use std::convert::identity;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use commitbench::Bench;
use procfs::process::Process;
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rustix::thread::{CpuSet, gettid, sched_getcpu, sched_setaffinity};

const RECORDS: u64 = 2_000_000;
const ROUNDS: usize = 21;

type Settings = BTreeMap<String, String>;
/// Gives records per second.
type Runner<'a> = (&'a str, &'a (dyn Fn() -> Result<f64> + Sync));

fn variable(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("{name} is not set: run scripts/peers"))
}

fn fresh_group() -> String {
    format!("peers-{}", jiff::Timestamp::now().as_nanosecond())
}

fn start() -> Result<Bench> {
    let address = variable("COMMITBENCH_BOOTSTRAP_SERVER")?;
    let flags = format!(
        "--bootstrap-server={address} --strategy=auto --handler-time=0 --num-records={RECORDS}"
    );
    Bench::start(
        Path::new(env!("CARGO_BIN_EXE_commitbench")),
        &flags.split(' ').map(Into::into).collect::<Vec<_>>(),
    )
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// In a process of its own, as the others are.
fn bare_loop(topic: &str, settings: &str) -> Result<()> {
    let mut config: ClientConfig = serde_json::from_str::<Settings>(settings)?
        .into_iter()
        .collect();
    let consumer: BaseConsumer = config.set("group.id", fresh_group()).create()?;
    consumer.subscribe(&[topic])?;
    let (mut seen, mut first) = (0, None);
    while seen < RECORDS {
        if let Some(Ok(_)) = consumer.poll(Duration::from_millis(10)) {
            first.get_or_insert_with(Instant::now);
            seen += 1;
        }
    }
    print!(
        "{}",
        RECORDS as f64 / first.context("no record")?.elapsed().as_secs_f64()
    );
    Ok(())
}

/// It times from its first record.
fn rdkafka_performance(mode: &[&str], topic: &str, settings: &Settings) -> Result<f64> {
    let mut command = Command::new(variable("RDKAFKA_PERFORMANCE")?);
    command
        .args(mode)
        .args(["-t", topic, "-c", &RECORDS.to_string(), "-i", "3600000"]);
    command.args(
        settings
            .iter()
            .map(|(key, value)| format!("-X{key}={value}")),
    );
    let text = output(&mut command)?;
    let before = text
        .rsplit_once(" msgs/s")
        .with_context(|| format!("no rate in {text}"))?
        .0;
    Ok(before
        .rsplit([' ', '('])
        .next()
        .unwrap_or_default()
        .parse()?)
}

/// Its last column leaves out the group join.
fn kafka_tool(topic: &str, settings: &Settings) -> Result<f64> {
    let mut command = Command::new("java");
    command.args([
        "-cp",
        &variable("COMMITBENCH_KAFKA_CLASSPATH")?,
        "org.apache.kafka.tools.ConsumerPerformance",
    ]);
    command.args([
        "--bootstrap-server",
        &settings["bootstrap.servers"],
        "--topic",
        topic,
        "--group",
        &fresh_group(),
    ]);
    command.args([
        "--num-records",
        &RECORDS.to_string(),
        "--fetch-size",
        &settings["max.partition.fetch.bytes"],
    ]);
    command.args([
        "--command-property",
        &format!("fetch.max.wait.ms={}", settings["fetch.wait.max.ms"]),
    ]);
    Ok(output(&mut command)?
        .rsplit(',')
        .next()
        .unwrap_or_default()
        .trim()
        .parse()?)
}

/// Processor time for each record, in nanoseconds, on the main thread of the consumer that `run`
/// starts. Every consumer is read from outside in the same way, with its start and its close.
fn loop_time(run: impl FnOnce() -> Result<f64>) -> Result<f64> {
    let thread = Process::myself()?.task_from_tid(gettid().as_raw_pid())?;
    let (running, ended) = mpsc::channel::<()>();
    let watcher = std::thread::spawn(move || {
        let time_of = |child: u32| {
            let times = Process::new(child as i32).and_then(|child| child.schedstat());
            Some(times.ok()?.sum_exec_runtime)
        };
        let mut longest = 0;
        while ended.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout) {
            let children = thread.children().unwrap_or_default().into_iter();
            longest = children.filter_map(time_of).fold(longest, u64::max);
        }
        longest
    });
    run()?;
    drop(running);
    let longest = watcher.join().unwrap_or(0);
    ensure!(
        longest > 0,
        "cannot read the consumer's processor time from /proc"
    );
    Ok(longest as f64 / RECORDS as f64)
}

/// Runs them all at once on one core, where they take turns every few milliseconds. Whatever
/// slows the machine then slows them alike, and no thread of a consumer contends with another.
fn loop_times(runners: &[Runner]) -> Result<Vec<f64>> {
    let mut core = CpuSet::new();
    core.set(sched_getcpu());
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(runners.iter().map(|&(_, run)| {
            // The consumer inherits its thread's core.
            scope.spawn(move || sched_setaffinity(None, &core).map(|()| loop_time(run))?)
        }));
        threads
            .into_iter()
            .map(|thread| thread.join().ok().context("a runner panicked")?)
            .collect()
    })
}

/// Runs them one at a time, in an order that rotates with the round.
fn rates(runners: &[Runner], round: usize) -> Result<Vec<f64>> {
    let mut rates = vec![0.0; runners.len()];
    for index in (0..runners.len()).map(|turn| (turn + round) % runners.len()) {
        rates[index] = runners[index].1()?;
    }
    Ok(rates)
}

/// Prints each runner's figure, and the first runner's speed over that one's. The first round
/// is a warm-up. `speed` turns a figure into one where more is faster.
fn race(
    heading: &str,
    runners: &[Runner],
    round: impl Fn(usize) -> Result<Vec<f64>>,
    speed: fn(f64) -> f64,
) -> Result<()> {
    let rounds = (0..=ROUNDS)
        .map(round)
        .collect::<Result<Vec<_>>>()?
        .split_off(1);
    println!("\n| {heading} | commitbench's relative speed | 95% interval |\n|---|--:|--:|--:|");
    for (index, (name, _)) in runners.iter().enumerate() {
        let ratios = Vec::from_iter(
            rounds
                .iter()
                .map(|round| speed(round[0]) / speed(round[index])),
        );
        let ratio = stats::median_estimate(&ratios).context("no rounds")?;
        let (low, high) = ratio.interval.context("too few rounds")?;
        let ratio = match index {
            0 => "|".into(),
            _ => format!("{:.2} | {low:.2} to {high:.2}", ratio.value),
        };
        let median = stats::median(&Vec::from_iter(rounds.iter().map(|round| round[index])));
        println!("| {name} | {:.0} | {ratio} |", median.context("no rounds")?);
    }
    Ok(())
}

fn main() -> Result<()> {
    if let [_, mode, topic, settings] = &std::env::args().collect::<Vec<_>>()[..]
        && mode == "bare"
    {
        return bare_loop(topic, settings);
    }
    let bench = start()?;
    let (topic, settings) = bench.backlog()?;
    let json = serde_json::to_string(&settings)?;
    let consumers: [Runner; 4] = [
        ("commitbench, `auto`", &|| {
            let trial = bench.measure("auto")?;
            Ok(trial.records as f64 / trial.elapsed.as_secs_f64())
        }),
        ("A bare rdkafka poll loop", &|| {
            Ok(
                output(Command::new(std::env::current_exe()?).args(["bare", &topic, &json]))?
                    .parse()?,
            )
        }),
        ("rdkafka_performance", &|| {
            rdkafka_performance(&["-G", &fresh_group()], &topic, &settings)
        }),
        ("Kafka's ConsumerPerformance", &|| {
            kafka_tool(&topic, &settings)
        }),
    ];
    // A JVM's start would count as its loop's time, so it has only a rate.
    let native = &consumers[..3];
    race(
        "Consumer | Nanoseconds a record",
        native,
        |_| loop_times(native),
        f64::recip,
    )?;
    race(
        "Consumer | Records/s",
        &consumers,
        |round| rates(&consumers, round),
        identity,
    )?;

    // Ours includes making the topic. Theirs gets its own defaults, and a key as long as ours.
    let fill = || {
        let bench = start()?;
        let started = Instant::now();
        bench
            .backlog()
            .map(|_| RECORDS as f64 / started.elapsed().as_secs_f64())
    };
    let address = settings
        .iter()
        .filter(|(key, _)| *key == "bootstrap.servers")
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let producers: [Runner; 2] = [
        ("commitbench", &fill),
        ("rdkafka_performance", &|| {
            rdkafka_performance(&["-P", "-s", "100", "-k", "0:123456"], &topic, &address)
        }),
    ];
    race(
        "Producer | Records/s",
        &producers,
        |round| rates(&producers, round),
        identity,
    )
}
