//! The harness beside a bare poll loop, librdkafka's rdkafka_performance and Kafka's own tool,
//! on one topic with the same client settings. scripts/peers builds the tools and runs this.

#[allow(dead_code, unused_imports)]
#[path = "../src/stats/mod.rs"]
mod stats;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use commitbench::Bench;
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};

const RECORDS: u64 = 2_000_000;
const ROUNDS: usize = 11;

type Settings = BTreeMap<String, String>;
/// Gives records per second.
type Runner<'a> = (&'a str, &'a dyn Fn() -> Result<f64>);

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

/// Runs each once a round, in rotating order after one round of warm-up, and prints the ratio
/// of the first to each of the others.
fn race(title: &str, runners: &[Runner]) -> Result<()> {
    let mut rates = vec![Vec::new(); runners.len()];
    for round in 0..=ROUNDS {
        for index in (0..runners.len()).map(|turn| (turn + round) % runners.len()) {
            let rate = runners[index].1()?;
            rates[index].extend((round > 0).then_some(rate));
        }
    }
    println!("\n| {title} | Records/s | commitbench's ratio | 95% interval |\n|---|--:|--:|--:|");
    for (index, ((name, _), theirs)) in runners.iter().zip(&rates).enumerate() {
        let ratios: Vec<f64> = rates[0]
            .iter()
            .zip(theirs)
            .map(|(ours, theirs)| ours / theirs)
            .collect();
        let ratio = stats::median_estimate(&ratios).context("no rounds")?;
        let (low, high) = ratio.interval.context("too few rounds")?;
        let ratio = if index == 0 {
            "|".into()
        } else {
            format!("{:.2} | {low:.2} to {high:.2}", ratio.value)
        };
        println!(
            "| {name} | {:.0} | {ratio} |",
            stats::median(theirs).unwrap_or(f64::NAN)
        );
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
    race(
        "Consumer",
        &[
            ("commitbench, `auto`", &|| {
                bench
                    .measure("auto")
                    .map(|trial| trial.records as f64 / trial.elapsed.as_secs_f64())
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
        ],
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
    race(
        "Producer",
        &[
            ("commitbench", &fill),
            ("rdkafka_performance", &|| {
                rdkafka_performance(&["-P", "-s", "100", "-k", "0:123456"], &topic, &address)
            }),
        ],
    )
}
