//! Records per second and commit round trips, for each core strategy.
//!
//! One iteration is one trial in a fresh group. Criterion gets the trial's own timings, so
//! filling the topic and joining the group stay outside them.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use commitbench::{Bench, Measurement};
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};

const RECORDS: u64 = 1000;

fn flags() -> Result<Vec<String>> {
    let mut flags = vec![format!("--num-records={RECORDS}")];
    if let Ok(servers) = std::env::var("COMMITBENCH_BOOTSTRAP_SERVER") {
        flags.push(format!("--bootstrap-server={servers}"));
    }
    let more = std::env::var("COMMITBENCH_FLAGS").unwrap_or_default();
    flags.extend(
        shlex::split(&more)
            .ok_or_else(|| anyhow::anyhow!("COMMITBENCH_FLAGS has an open quote"))?,
    );
    Ok(flags)
}

/// The broker is in the name, so that criterion never compares one broker's run with another's.
fn group<'a>(
    criterion: &'a mut Criterion,
    name: &str,
    bench: &Bench,
) -> BenchmarkGroup<'a, WallTime> {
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

fn main() -> Result<()> {
    let bench = Bench::start(Path::new(env!("CARGO_BIN_EXE_commitbench")), &flags()?)?;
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
            Some(trial.elapsed)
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
    criterion.final_summary();
    Ok(())
}
