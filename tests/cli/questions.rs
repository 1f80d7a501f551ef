//! The reviewers' questions: bursts, what-ifs and duplicates a month.

use crate::support::Sandbox;

#[test]
fn a_burst_builds_a_lag_that_then_drains() {
    let sandbox = Sandbox::new();
    let flags = "--strategy async --scenario burst --handler-time 10ms --throughput 40 --arrivals even --burst 5x:2s";
    let said = sandbox
        .call(&format!("run --out out {flags}"))
        .expect(0, "");
    assert!(
        said.stdout.contains("A burst of 5x for 2s"),
        "{}",
        said.stdout
    );
    // Of the burst's 400 records, the consumer handles at most 200 meanwhile. A busy machine only adds to both figures.
    let results = sandbox.results();
    assert!((195.0..=405.0).contains(&results.figure("async", "/burst/peak")));
    let lag = &results.trial("async")["burst"];
    let drain = lag["drain_seconds"]
        .as_f64()
        .or(lag["watched_seconds"].as_f64());
    assert!(drain > Some(0.95 * 200.0 / 60.0), "{lag}");
    assert!(sandbox.read("out/report.md").contains("charts/burst."));
    let repeated = sandbox
        .call("run --dry-run --config out/experiment.toml")
        .expect(0, "");
    assert!(
        repeated.stdout.contains("--burst 5x:2s"),
        "{}",
        repeated.stdout
    );
}

#[test]
fn a_bad_burst_or_month_is_refused() {
    for (flags, words) in [
        ("--burst 4x", "4x:5s"),
        ("--burst 0.5x:5s", "4x:5s"),
        ("--burst 4x:5", "needs a unit"),
        ("--deploys many", "--deploys"),
        ("--deploys 20 --scenario steady", "--scenario restart"),
        ("--crashes 2 --scenario restart", "--scenario crash"),
    ] {
        Sandbox::new()
            .call(&format!("run --dry-run {flags}"))
            .expect(2, words);
    }
}

#[test]
fn a_sweep_runs_only_the_trials_that_its_value_can_change() {
    let sandbox = Sandbox::new();
    let flags = "--strategy sync-per-message,sync-per-batch --scenario crash --partitions 1 --num-records 300 --fault-at 190";
    let said = sandbox
        .call(&format!("run --out out {flags} --sweep batch-size=20,100"))
        .expect(0, "");
    let results = sandbox.results();
    let copies = results
        .trials()
        .iter()
        .filter(|trial| trial["copied_from_cell"] == 0);
    let copies =
        Vec::from_iter(copies.map(|trial| format!("{} {}", trial["strategy"], trial["cell"])));
    assert_eq!(
        (results.trials().len(), copies),
        (4, vec![r#""sync-per-message" 1"#.into()])
    );
    assert!(said.stdout.contains("from 3 trials"), "{}", said.stdout);
    let slide = sandbox.read("out/charts/summary.svg");
    assert!(slide.contains("batch-size=20") && slide.contains("batch-size=100"));
}

#[test]
fn report_gives_duplicates_a_month_with_no_new_run() {
    let sandbox = Sandbox::new();
    let flags =
        "--strategy off-by-one --scenario restart --partitions 1 --num-records 300 --fault-at 190";
    sandbox
        .call(&format!("run --out out {flags}"))
        .expect(0, "");
    assert!(!sandbox.read("out/charts/summary.svg").contains("per month"));
    sandbox.call("report out --deploys 37").expect(0, "");
    // This control duplicates one record in each restart.
    assert!(sandbox.read("out/report.md").contains("| 37 |"));
    assert!(
        sandbox
            .read("out/charts/summary.svg")
            .contains("assume 37 deploys and 0 crashes")
    );
    sandbox
        .call("report out --crashes 1")
        .expect(2, "--scenario crash");
}

#[test]
fn a_dry_run_warns_of_limits_that_arithmetic_rules_out() {
    let warnings = |flags: &str| {
        let said = Sandbox::new().call(&format!(
            "run --dry-run --strategy sync-per-batch --handler-time 10ms --throughput 20 {flags}"
        ));
        let said = said.expect(0, "");
        said.stdout + &said.stderr
    };
    for (limit, missed, met) in [
        ("--max-p99", "5ms", "50ms"),
        ("--min-throughput", "150", "90"),
        ("--max-duplicates", "50", "100"),
    ] {
        assert!(
            warnings(&format!("{limit} {missed}"))
                .contains(&format!("{limit} {missed} is out of reach"))
        );
        assert!(
            !warnings(&format!("{limit} {met}")).contains("out of reach"),
            "{limit}"
        );
    }
    // A load that nobody stated is no limit, and a database's commit makes no round trip to Kafka.
    for flags in [
        "--handler-time 20ms --max-lost 0",
        "--strategy external-store --rtt 40ms --batch-size 10 --min-throughput 500",
    ] {
        let said = Sandbox::new()
            .call(&format!("run --dry-run {flags}"))
            .expect(0, "");
        assert!(
            !(said.stdout + &said.stderr).contains("no strategy can"),
            "{flags}"
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_burst_that_the_producer_cannot_send_gives_no_figure() {
    let sandbox = Sandbox::new();
    let flags = "--strategy async --scenario burst --handler-time 0 --rtt 0 --record-size 10 --throughput 10000 --burst 1000x:100ms --budget 1s";
    let said = sandbox.call(&format!("run --out out {} {flags}", crate::kafka::shared()));
    assert_eq!(said.code, Some(1), "{said:?}");
    assert!(
        sandbox
            .read("out/report.md")
            .contains("so the lag would be its own")
    );
}
