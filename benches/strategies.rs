//! Records per second, commit round trips and duplicates per crash, for each core strategy.
//!
//! One iteration is one trial in a fresh group. Criterion gets the trial's own timings, so
//! filling the topic and joining the group stay outside them.

mod plots;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use commitbench::{Bench, Measurement};
use criterion::measurement::{Measurement as Unit, ValueFormatter, WallTime};
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};

const RECORDS: u64 = 1000;
const CRASHES: usize = 12;

/// Starts a broker with `own` flags, and with the user's.
fn start(own: &str) -> Result<Bench> {
    let mut flags = Vec::from_iter(own.split(' ').map(String::from));
    if let Ok(servers) = std::env::var("COMMITBENCH_BOOTSTRAP_SERVER") {
        flags.push(format!("--bootstrap-server={servers}"));
    }
    let more = std::env::var("COMMITBENCH_FLAGS").unwrap_or_default();
    flags.extend(
        shlex::split(&more)
            .ok_or_else(|| anyhow::anyhow!("COMMITBENCH_FLAGS has an open quote"))?,
    );
    Bench::start(Path::new(env!("CARGO_BIN_EXE_commitbench")), &flags)
}

/// The broker is in the name, so that criterion never compares one broker's run with another's.
fn group<'a, M: Unit>(
    criterion: &'a mut Criterion<M>,
    name: &str,
    bench: &Bench,
) -> BenchmarkGroup<'a, M> {
    let mut group = criterion.benchmark_group(format!("{name} on {}", bench.broker()));
    group.sampling_mode(SamplingMode::Flat);
    group
}

fn time(
    group: &mut BenchmarkGroup<WallTime>,
    bench: &Bench,
    strategy: &str,
    figure: fn(Measurement) -> Option<Duration>,
) {
    let trial =
        || figure(bench.measure(strategy).expect("the trial ran")).expect("the trial measured it");
    group.bench_function(strategy, |b| {
        b.iter_custom(|trials| (0..trials).map(|_| trial()).sum())
    });
}

fn timings() -> Result<()> {
    let bench = start(&format!("--num-records={RECORDS}"))?;
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(12))
        .configure_from_args();
    let mut probes = Vec::new();
    for strategy in bench.strategies() {
        probes.push((strategy, bench.measure(strategy)?));
    }

    let mut throughput = group(&mut criterion, "throughput", &bench);
    for (strategy, probe) in &probes {
        throughput.throughput(Throughput::Elements(probe.records));
        time(&mut throughput, &bench, strategy, |trial| {
            Some(Duration::from_secs_f64(
                trial.records as f64 / trial.records_per_second,
            ))
        });
    }
    throughput.finish();

    let mut round_trips = group(&mut criterion, "commit round trip", &bench);
    // A worker cannot time the commits that the client makes on its own.
    for (strategy, _) in probes
        .iter()
        .filter(|(_, probe)| probe.commit_round_trip.is_some())
    {
        time(&mut round_trips, &bench, strategy, |trial| {
            trial.commit_round_trip
        });
    }
    round_trips.finish();
    Ok(())
}

/// A count of records, in the place of criterion's clock.
struct Duplicates;

impl Unit for Duplicates {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        0.0
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Duplicates {
    fn format_value(&self, value: f64) -> String {
        format!("{value:.1} duplicates")
    }

    fn scale_values(&self, _: f64, values: &mut [f64]) -> &'static str {
        self.scale_for_machines(values)
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, values: &mut [f64]) -> &'static str {
        self.scale_for_machines(values)
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        "duplicates"
    }
}

/// One sample is one real SIGKILL. A strategy's kills run side by side before criterion asks for
/// them, because each mostly waits for a session to end.
fn crashes() -> Result<()> {
    let bench = start(&format!("--scenario=crash --runs={CRASHES} --faults=1"))?;
    let mut criterion = Criterion::default()
        .with_measurement(Duplicates)
        .configure_from_args();
    let mut group = group(&mut criterion, "duplicates per crash", &bench);
    group
        .sample_size(CRASHES)
        .warm_up_time(Duration::from_nanos(1))
        .measurement_time(Duration::from_millis(10));
    for strategy in bench.strategies() {
        let mut kills = None;
        group.bench_function(strategy, |b| {
            let kills = kills.get_or_insert_with(|| {
                let duplicates = bench.duplicates(strategy).expect("the trials ran");
                duplicates.into_iter().enumerate().cycle()
            });
            let (index, duplicates) = kills.next().expect("a kill came");
            // Criterion refuses a sample of 0, and cannot plot samples that are all equal.
            let sample = duplicates as f64 + 1e-4 * (index + 1) as f64;
            b.iter_custom(|iterations| sample * iterations as f64);
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}

fn main() -> Result<()> {
    plots::provide_a_font();
    timings()?;
    crashes()
}
