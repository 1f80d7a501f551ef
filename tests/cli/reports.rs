//! Sweeps, limits, experiment files, comparisons and stored results.

use std::path::Path;

use serde_json::Value;

use crate::support::{Sandbox, files_in};

fn repository(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn assert_fits_the_schema(results: &Value) {
    let schema = serde_json::from_str(include_str!("../../docs/results.schema.json")).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    validator.validate(results).unwrap();
    let mut broken = results.clone();
    broken["trials"][0]["status"] = "fine".into();
    assert!(!validator.is_valid(&broken));
}

#[test]
fn limits_choose_a_cadence_from_a_sweep_and_the_saved_experiment_repeats_it() {
    let sandbox = Sandbox::new();
    let title = "=cmd|<script>alert(\"x\")</script>";
    let experiment = format!(
        "title = '{title}'\nstrategy = 'sync-per-batch'\nscenario = ['steady', 'crash']\npartitions = 1\nnum-records = 900\n\
         fault-at = 190\nmax-duplicates = 50\n[sweep]\nbatch-size = [20, 100]\n"
    );
    std::fs::write(sandbox.path("e.toml"), experiment).unwrap();
    let said = sandbox
        .call("run --config e.toml --num-records 300 --out out")
        .expect(0, "will take about");
    let results = sandbox.results();
    assert_fits_the_schema(&results.0);
    let crashes = results
        .trials()
        .iter()
        .filter(|trial| trial["scenario"] == "crash");
    assert_eq!(
        crashes
            .map(|trial| (&trial["cell"], &trial["duplicates"], &trial["records"]))
            .map(|t| format!("{} {} {}", t.0, t.1, t.2))
            .collect::<Vec<_>>(),
        ["0 10 300", "1 90 300"]
    );
    let answer = said.stdout.split("Throughput").next().unwrap();
    assert!(
        answer.contains("batch-size=20")
            && sandbox
                .read("out/report.md")
                .contains("enable.auto.commit=false"),
        "{answer}"
    );
    assert!(sandbox.path("out/charts/sweep-batch-size.png").exists());
    assert!(
        !sandbox.read("out/report.html").contains("<script>")
            && sandbox.read("out/report.html").contains("&lt;script&gt;")
    );

    sandbox.call("report out --max-duplicates 5").expect(3, "");
    sandbox
        .call("report out --max-p99 5ms")
        .expect(2, "--scenario paced");
    let repeat = sandbox
        .call("run --config out/experiment.toml --dry-run")
        .expect(0, "")
        .stdout;
    let words = |command: &str| {
        shlex::split(command)
            .unwrap()
            .into_iter()
            .collect::<std::collections::BTreeSet<_>>()
    };
    let command = repeat
        .lines()
        .find_map(|line| line.strip_prefix("Repeat:"))
        .unwrap();
    assert_eq!(
        words(command),
        words(results.0["command"].as_str().unwrap())
    );
}

#[test]
fn bad_sweeps_and_experiments_are_refused() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("e.toml"), "runs = 2\nhandler-tim = \"1ms\"\n").unwrap();
    sandbox.call("run --config e.toml").expect(
        2,
        "line 2: unknown key `handler-tim`. Did you mean `handler-time`",
    );
    let many = (1..=15)
        .map(|n| n.to_string())
        .collect::<Vec<_>>()
        .join(",");
    for (flags, words) in [
        ("--sweep batchsize=1,2", "Did you mean `batch-size`"),
        ("--sweep rtt=1ms,2", "needs a unit"),
        ("--sweep rtt=1ms,1000us", "same settings"),
        (
            "--sweep auto.commit.interval.ms=100,200 --auto-commit-interval 1s",
            "same settings",
        ),
        (
            &format!("--sweep batch-size={many} --sweep consumers={many}"),
            "over 200",
        ),
        ("--sweep outage=1s,2s", "nothing in this run uses"),
        ("--config /dev/zero", "over 1 MiB"),
        ("--command-config /dev/zero", "over 1 MiB"),
        ("--partitions 10001", "1 to 10000"),
        ("--consumers 129", "1 to 128"),
        ("--runs 1000 --strategy all", "at most 5000"),
    ] {
        sandbox
            .call(&format!("run --dry-run {flags}"))
            .expect(2, words);
    }
}

#[test]
fn the_example_experiments_are_valid() {
    let examples = files_in(&repository("experiments"));
    assert!(examples.len() >= 3);
    for example in examples {
        assert!(
            Sandbox::new()
                .call(&format!("run --dry-run --config '{}'", example.display()))
                .expect(0, "")
                .stdout
                .contains("Trials:")
        );
    }
}

/// A sandbox with a stored version 1 run as `out`. These files must never be regenerated.
fn stored() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("out")).unwrap();
    for name in ["results.json", "experiment.toml"] {
        std::fs::copy(
            repository("tests/stored/v1").join(name),
            sandbox.path("out").join(name),
        )
        .unwrap();
    }
    sandbox
}

#[test]
fn version_1_files_open_whole() {
    let sandbox = stored();
    let results = sandbox.results();
    assert_fits_the_schema(&results.0);
    sandbox.call("report out").expect(0, "");
    let mut csv = csv::Reader::from_path(sandbox.path("out/summary.csv")).unwrap();
    let column = csv
        .headers()
        .unwrap()
        .iter()
        .position(|name| name == "duplicates_total")
        .unwrap();
    let shown: u64 = csv
        .records()
        .filter_map(|row| row.unwrap()[column].parse::<u64>().ok())
        .sum();
    assert_eq!(
        shown,
        results
            .trials()
            .iter()
            .filter_map(|trial| trial["duplicates"].as_u64())
            .sum::<u64>()
    );
    assert!(shown > 0);
    assert!(
        sandbox
            .read("out/charts/timeline.svg")
            .contains("duplicated 90 records")
    );
    sandbox
        .call("run --dry-run --config out/experiment.toml")
        .expect(0, "");
}

#[test]
fn damaged_and_newer_results_get_a_clear_error() {
    let sandbox = stored();
    let text = sandbox.read("out/results.json");
    for (text, words) in [
        (text[..text.len() / 2].to_owned(), "truncated"),
        (
            text.replacen("\"format_version\": 1", "\"format_version\": 2", 1),
            "upgrade",
        ),
    ] {
        std::fs::write(sandbox.path("out/results.json"), text).unwrap();
        sandbox.call("report out").expect(2, words);
    }
}

#[test]
fn compare_fails_on_a_clear_slowdown_and_warns_of_another_machine() {
    let sandbox = stored();
    let mut slower = sandbox.results().0;
    slower["machine"]["cores"] = 64.into();
    for trial in slower["trials"].as_array_mut().unwrap() {
        trial["records_per_second"] = trial["records_per_second"]
            .as_f64()
            .map(|rate| rate * 0.7)
            .into();
    }
    std::fs::write(sandbox.path("slower.json"), slower.to_string()).unwrap();
    sandbox.call("compare out out --out same").expect(0, "");
    sandbox
        .call("compare out slower.json --out worse")
        .expect(3, "64 in B");
    sandbox
        .call("compare out slower.json --threshold 50%")
        .expect(0, "");
    assert!(sandbox.path("worse/charts/compare.png").exists());
}

#[test]
fn a_sweep_of_consumers_keeps_the_partitions_fixed() {
    let plan = Sandbox::new()
        .call("run --dry-run --sweep consumers=1,2,4")
        .expect(0, "")
        .stdout;
    assert_eq!(plan.matches("  partitions=12\n").count(), 3, "{plan}");
}
