//! Invented results, for tests only.

use crate::model::burst::Burst;
use crate::model::kinds::Cadence;
use crate::model::spec::TrialSpec;
use crate::saved::distribution::{Distribution, Packed};
use crate::saved::results::*;
use crate::saved::timeline::{Killed, Timeline};
use crate::saved::trial::{
    BurstLag, Commits, Effects, FaultOutcome, Latencies, LostRange, Status, Trial, Verdict, Witness,
};
use commitbench_core::guarantee::Guarantee;
use commitbench_core::os::machine::Machine;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::info::BrokerInfo;

pub const MARKUP: &str = "=<b>\"a\"|b</b> & c";
const CORE: [&str; 5] = [
    "auto",
    "sync-per-message",
    "sync-per-batch",
    "async",
    "async-with-sync-on-close",
];

/// The five core strategies under three scenarios.
pub fn core(runs: u32) -> Results {
    build(&CORE.map(String::from), runs)
}

/// Cut short, with a trial left out, losses, findings and text full of markup.
pub fn awkward() -> Results {
    let mut results = build(&["auto".into(), MARKUP.into(), "w".repeat(70)], 2);
    results.planned_trials += 5;
    results.title = Some(MARKUP.into());
    results.warnings.push("the <clock> is coarse".into());
    results.machine.cpu = Some("Odd\u{1b}[0m CPU".into());
    for trial in results
        .trials
        .iter_mut()
        .filter(|trial| trial.strategy == "auto")
    {
        match (trial.scenario.as_str(), trial.run) {
            ("steady", 0) => {
                trial.status = Status::Inconclusive;
                trial.reason = Some("the worker stalled".into());
                (trial.records_per_second, trial.lost) = (Some(1e6), Some(999));
            }
            ("paced", _) => (trial.lost, trial.findings) = (Some(3), vec!["It lagged.".into(); 2]),
            ("crash", _) => (trial.faults[0].lost, trial.lost) = (1, Some(1)),
            _ => {}
        }
    }
    results
}

/// A Java twin of `auto`, a store judged by its effects, a pool and a control that loses records.
pub fn mixed() -> Results {
    let mut results = build(
        &["auto", "external-store", "pool-watermark", "early", "java"].map(String::from),
        6,
    );
    results.strategies[1].claims = Guarantee::ExactlyOnce;
    results.strategies[2].threads = 4;
    results.strategies[3].control = true;
    results.strategies[4] = StrategyInfo {
        client: "java".into(),
        client_label: Some("Java".into()),
        ..results.strategies[0].clone()
    };
    for trial in &mut results.trials {
        match (trial.strategy.as_str(), trial.scenario.as_str()) {
            ("java", _) => (trial.strategy, trial.client) = ("auto".into(), "java".into()),
            ("external-store", _) => {
                trial.effects = Some(Effects {
                    written: 900,
                    ..Effects::default()
                })
            }
            ("pool-watermark", "paced") => trial.replayed = Some(10),
            ("early", "crash") => {
                (trial.lost, trial.faults[0].lost, trial.verdict) =
                    (Some(5), 5, Some(Verdict::Refuted));
                trial.lost_records = vec![LostRange {
                    partition: 1,
                    first_offset: 40,
                    last_offset: 42,
                }];
                trial.witness = Some(Witness {
                    is_loss: true,
                    happened: true,
                    records: trial.lost_records.clone(),
                    events: vec!["At 1.0000 s the fault came (SIGKILL).".into()],
                    cause: None,
                });
            }
            _ => {}
        }
    }
    results
}

/// The core strategies with a burst, deploys, a month and a limit on the p99.
pub fn review() -> Results {
    let mut results = core(6);
    for (name, like) in [("burst", 1), ("restart", 2)] {
        let mut scenario = results.scenarios[like].clone();
        let model = std::mem::replace(&mut scenario.name, name.into());
        results.scenarios.push(scenario);
        let trials = results
            .trials
            .iter()
            .filter(|t| t.scenario == model && t.run == 0);
        for (kind, mut trial) in Vec::from_iter(trials.cloned()).into_iter().enumerate() {
            (trial.scenario, trial.timeline) = (name.into(), None);
            trial.burst = (name == "burst").then(|| lag(600 + 500 * kind as u64));
            for fault in &mut trial.faults {
                (fault.duplicates, fault.is_kill) = ([0, 0, 0, 30, 20][kind], false);
            }
            trial.duplicates = Some(trial.faults.iter().map(|fault| fault.duplicates).sum());
            results.trials.push(trial);
        }
    }
    results.planned_trials = results.trials.len();
    results.cells[0].workload.burst = Some(Burst::USUAL);
    results.limits.max_p99 = Some(HumanDuration::millis(25));
    results.month = Some(Month {
        deploys: 20.0,
        crashes: 2.0,
    });
    results
}

/// Rises for the 5 s of the burst, and falls by 100 records a second.
fn lag(peak: u64) -> BurstLag {
    let drain = peak as f64 / 100.0;
    BurstLag {
        usual: 0.0,
        peak,
        drain_seconds: Some(drain),
        watched_seconds: 30.0,
        series: vec![
            (-2.0, 0),
            (0.0, 0),
            (5.0, peak),
            (5.0 + drain, 0),
            (35.0, 0),
        ],
    }
}

/// Uneven loads, each with twice the p99 of the one before. `sync-per-message` keeps up with only two.
pub fn load_curve() -> Results {
    let mut results = swept(review(), &[("throughput", &["100", "150", "400", "450"])]);
    for trial in results
        .trials
        .iter_mut()
        .filter(|trial| trial.scenario == "paced")
    {
        trial.latency_ns.end_to_end = times(2_000_000 << trial.cell, 200);
    }
    results
}

/// Every combination of the values. Each cell is a tenth slower than the one before.
pub fn swept(mut results: Results, sweeps: &[(&str, &[&str])]) -> Results {
    for (name, values) in sweeps {
        let with = |cell: &Cell, value: &str| {
            let mut cell = cell.clone();
            cell.swept.push(Swept {
                name: (*name).into(),
                value: value.into(),
            });
            match *name {
                "batch-size" => cell.workload.batch_size = value.parse().unwrap(),
                "throughput" => {
                    cell.workload.throughput = value.parse().unwrap();
                    cell.workload.demand = value.parse().ok();
                }
                _ => {}
            }
            cell
        };
        results.cells = Vec::from_iter(
            results
                .cells
                .iter()
                .flat_map(|cell| values.iter().map(|value| with(cell, value))),
        );
    }
    let trials = std::mem::take(&mut results.trials);
    for cell in 0..results.cells.len() {
        results.trials.extend(trials.iter().map(|trial| {
            Trial {
                cell,
                records_per_second: trial
                    .records_per_second
                    .map(|rate| rate * 0.9_f64.powi(cell as i32)),
                ..trial.clone()
            }
        }));
    }
    results.planned_trials = results.trials.len();
    results
}

/// The cases that strain a layout.
pub fn extremes() -> Vec<(&'static str, Results)> {
    let mut wide = build(
        &Vec::from_iter((0..20).map(|i| format!("pool-commit-on-completion-{i:02}"))),
        6,
    );
    let mut zero = core(6);
    for (i, trial) in wide.trials.iter_mut().enumerate() {
        let scale = 10_u64.pow(i as u32 % 20 / 3);
        trial.records_per_second = trial
            .records_per_second
            .map(|rate| rate * scale as f64 / 100.0);
        trial.latency_ns.blocked = times(200 * scale, 50);
        for fault in &mut trial.faults {
            (fault.duplicates, fault.lost) = (fault.duplicates % 7 * scale, scale / 10);
        }
    }
    for trial in &mut zero.trials {
        (trial.records_per_second, trial.duplicates) = (Some(0.0), Some(0));
        trial.latency_ns.blocked = times(0, 50);
        trial.faults.fill(FaultOutcome::default());
        (trial.exposure, trial.commits_per_second) = (exposure(0), Some(0.0));
    }
    let mut limited = swept(core(6), &[("batch-size", &["500", "10"])]);
    (limited.limits.max_duplicates, limited.limits.min_throughput) = (Some(100), Some(580.0));
    for cell in &mut limited.cells {
        (cell.workload.throughput, cell.workload.demand) = (600, Some(600));
    }
    let one = build(&["auto".into()], 1);
    vec![
        ("core", core(6)),
        ("empty", core(0)),
        ("one", one),
        ("limited", limited),
        ("wide", wide),
        ("zero", zero),
        ("awkward", awkward()),
        ("mixed", mixed()),
        ("review", review()),
        ("loads", load_curve()),
        (
            "sweep",
            swept(
                core(6),
                &[
                    ("batch-size", &["500", "10", "100"]),
                    ("rtt", &["0", MARKUP]),
                ],
            ),
        ),
    ]
}

fn build(names: &[String], runs: u32) -> Results {
    let scenarios = [("steady", None), ("paced", None), ("crash", Some("crash"))];
    let mut trials = Vec::new();
    for run in 0..runs {
        for (scenario, _) in scenarios {
            trials.extend(
                names
                    .iter()
                    .enumerate()
                    .map(|(i, name)| trial(name, i % 5, scenario, run)),
            );
        }
    }
    let strategy = |(index, name): (usize, &String)| StrategyInfo {
        name: name.clone(),
        summary: "Commits somehow.".into(),
        shares_partitions: false,
        claims: Guarantee::AtLeastOnce,
        client: String::new(),
        client_label: None,
        threads: 1,
        uses_store: false,
        cadence: [Cadence::ClientTimer, Cadence::EachRecord]
            .get(index % 5)
            .copied()
            .unwrap_or(Cadence::EachBatch),
        settings: [("enable.auto.commit".into(), (index % 5 == 0).to_string())].into(),
        control: false,
        index,
        commits_on_revoke: false,
        commits_on_close: index == 4,
        commits_async: index % 5 > 2,
        cell: None,
        ignores: Vec::new(),
        recipe: None,
        command: None,
        effects: None,
    };
    let scenario = |(name, fault): (&str, Option<&str>)| ScenarioInfo {
        name: name.into(),
        summary: format!("What happens in {name}."),
        fault: fault.map(String::from),
        ..ScenarioInfo::default()
    };
    Results {
        format_version: FORMAT_VERSION,
        title: None,
        limits: Limits::default(),
        month: None,
        started_at: "2026-01-01T00:00:00Z".into(),
        command: "commitbench run --seed 7".into(),
        base_command: None,
        lacks_private_values: false,
        seed: 7,
        versions: Versions::default(),
        machine: Machine {
            os: "linux".into(),
            arch: "x86_64".into(),
            cores: 2,
            ..Machine::default()
        },
        broker: BrokerInfo::default(),
        strategies: names.iter().enumerate().map(strategy).collect(),
        scenarios: scenarios.map(scenario).into(),
        cells: vec![Cell {
            swept: Vec::new(),
            workload: (&TrialSpec::example().workload).try_into().unwrap(),
            client_settings: Default::default(),
            given_settings: Vec::new(),
        }],
        planned_trials: trials.len(),
        warnings: Vec::new(),
        tuning: None,
        trials,
    }
}

/// `kind` is the place in `CORE` of the strategy whose behaviour to imitate.
fn trial(strategy: &str, kind: usize, scenario: &str, run: u32) -> Trial {
    let fault = |i: u64| FaultOutcome {
        duplicates: [4000, 0, 96, 108, 108][kind] * (2 * u64::from(run) + i) / 12 + 1,
        action: "SIGKILL".into(),
        is_kill: true,
        at_seconds: 2.0 + 3.0 * i as f64,
        recovery_seconds: Some(0.5),
        idle_seconds: Some(0.4),
        ..FaultOutcome::default()
    };
    let faults = if scenario == "crash" {
        vec![fault(0), fault(1)]
    } else {
        Vec::new()
    };
    let requested = [1, 300, 9, 9, 10][kind];
    let commits = Commits {
        requested,
        acknowledged: requested,
        ..Commits::default()
    };
    let manual = kind > 0;
    Trial {
        strategy: strategy.into(),
        scenario: scenario.into(),
        run,
        duplicates: Some(faults.iter().map(|fault| fault.duplicates).sum()),
        lost: Some(0),
        records_per_second: Some([930.0, 300.0, 880.0, 928.0, 926.0][kind] + f64::from(run) * 4.0),
        commits: manual.then(|| commits.clone()),
        wire_commits: Some(commits),
        latency_ns: Latencies {
            commit: times(2_200_000, requested).filter(|_| manual),
            wire_commit: times(2_100_000, requested),
            blocked: times(if kind < 3 { 2_200_000 } else { 9_000 }, requested).filter(|_| manual),
            per_record: times(if kind == 1 { 3_200_000 } else { 1_050_000 }, 900),
            end_to_end: times(4_000_000, 200).filter(|_| scenario == "paced"),
        },
        verdict: Some(Verdict::Confirmed),
        commits_per_second: Some([0.2, 300.0, 8.8, 9.3, 9.3][kind])
            .filter(|_| manual || scenario == "crash"),
        exposure: exposure([4000, 1, 96, 108, 108][kind]),
        timeline: (run == 0 && scenario == "crash").then(|| timeline(faults[1].duplicates)),
        faults,
        elapsed_seconds: (scenario == "paced").then_some(5.0),
        close_seconds: Some(0.004),
        cpu_seconds: Some(0.08),
        peak_memory_bytes: Some(20 << 20),
        ..Trial::default()
    }
}

fn exposure(most: u64) -> Option<Packed> {
    let mut exposure = Distribution::default();
    (0..=most).for_each(|records| exposure.record_n(records, 1_000_000));
    exposure.packed()
}

/// Commits each second, and is killed at 5 s with `repeats` records uncommitted.
fn timeline(repeats: u64) -> Timeline {
    let at = |step: u64| match step {
        ..50 => (step * repeats / 10, step / 10 * repeats),
        50 => (5 * repeats, 4 * repeats),
        _ => (
            4 * repeats + step.saturating_sub(55).min(10) * repeats / 10,
            4 * repeats,
        ),
    };
    let (handled, committed) = (0..80).map(at).unzip();
    Timeline {
        seconds: Vec::from_iter((0..80).map(|step| f64::from(step) / 10.0)),
        close_up_seconds: Some(2.4),
        killed: Some(Killed { handled, committed }),
        ..Timeline::default()
    }
}

/// From `least` upwards, with a long tail.
pub fn times(least: u64, count: u64) -> Option<Packed> {
    let mut times = Distribution::default();
    for i in 1..=count {
        times.record((least as f64 * (count as f64 / i as f64).powf(0.2)) as u64);
    }
    times.packed()
}
