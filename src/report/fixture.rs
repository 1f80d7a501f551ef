//! Invented results, for tests only.

use crate::model::distribution::Distribution;
use crate::model::results::*;
use crate::model::trial::{Commits, Fault, Latencies, Status, Trial};
use crate::model::workload::Workload;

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
        trial.faults.fill(Fault::default());
    }
    let one = build(&["auto".into()], 1);
    vec![
        ("core", core(6)),
        ("empty", core(0)),
        ("one", one),
        ("wide", wide),
        ("zero", zero),
        ("awkward", awkward()),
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
        claims: Guarantee::AtLeastOnce,
        control: false,
        index,
    };
    let scenario = |(name, fault): (&str, Option<&str>)| ScenarioInfo {
        name: name.into(),
        summary: format!("What happens in {name}."),
        fault: fault.map(String::from),
    };
    Results {
        format_version: FORMAT_VERSION,
        started_at: "2026-01-01T00:00:00Z".into(),
        command: "commitbench run --seed 7".into(),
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
            workload: Workload::example(),
            client_settings: Default::default(),
        }],
        planned_trials: trials.len(),
        warnings: Vec::new(),
        trials,
    }
}

/// `kind` is the place in `CORE` of the strategy whose behaviour to imitate.
fn trial(strategy: &str, kind: usize, scenario: &str, run: u32) -> Trial {
    let fault = |i: u64| Fault {
        duplicates: [4000, 0, 96, 108, 108][kind] * (2 * u64::from(run) + i) / 12 + 1,
        ..Fault::default()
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
        faults,
        close_seconds: Some(0.004),
        cpu_seconds: Some(0.08),
        peak_memory_bytes: Some(20 << 20),
        ..Trial::default()
    }
}

/// From `least` upwards, with a long tail.
fn times(least: u64, count: u64) -> Option<Distribution> {
    let mut times = Distribution::default();
    for i in 1..=count {
        times.record((least as f64 * (count as f64 / i as f64).powf(0.2)) as u64);
    }
    times.measured()
}
