//! Figures that must hold in production: latency under random arrivals, deploys, and interrupted calls.

use serde_json::json;

use crate::histories::check;
use crate::kafka::address;
use crate::support::{Sandbox, run};

#[test]
fn every_strategy_meets_the_same_random_arrivals() {
    let offsets = |more: &str| {
        let results = run(&format!(
            "--strategy async,sync-per-batch --scenario paced --num-records 300 --throughput 600 {more}"
        ));
        assert_eq!(results.trials().len(), 2);
        let [first, second] =
            [0, 1].map(|index| results.trials()[index]["committed_offsets"].clone());
        assert_eq!(first, second);
        first
    };
    assert_eq!(offsets("--arrivals even"), json!([100, 100, 100]));
    assert_ne!(offsets(""), json!([100, 100, 100]));
}

/// The load is fixed by arithmetic: 95% of what a 2 ms handler allows.
#[test]
fn a_trial_too_short_for_its_queue_to_settle_meets_no_limit() {
    let sandbox = Sandbox::new();
    let said = sandbox.call(
        "run --out out --strategy async --scenario paced --handler-time 2ms --throughput 475 --duration 2s --max-p99 60s",
    );
    assert!(
        said.code != Some(0) && !said.stdout.contains("ms ✓") && !said.stdout.contains(") ✓"),
        "{said:?}"
    );
}

/// By itself the mock gives one batch a fetch, which here is 25 records a second, and sits out the whole wait.
#[test]
fn the_embedded_broker_answers_a_fetch_as_kafka_does() {
    let results = run(
        "--strategy async --scenario paced --partitions 1 --rtt 40ms --duration 2s -X fetch.wait.max.ms=5000",
    );
    assert_eq!(results.figure("async", "/unseen"), 0.0);
    assert!(results.figure("async", "/latency_ns/end_to_end/p50") < 1e9);
}

#[test]
fn a_group_is_deployed_by_default_and_the_strategies_that_commit_on_revoke_compete() {
    let plan = |flags: &str| {
        Sandbox::new()
            .call(&format!("run --dry-run {flags}"))
            .expect(0, "")
            .stdout
    };
    for name in [
        "rolling-restart",
        "commit-on-revoke",
        "auto-store-after-handle",
    ] {
        assert!(
            plan("--consumers 2").contains(name) && !plan("").contains(name),
            "{name}"
        );
    }
    assert!(!plan("--consumers 2 --handler-threads 4").contains("auto-store-after-handle"));

    let results = run(
        "--consumers 3 --scenario rolling-restart --runs 1 --faults 1 --batch-size 700 --auto-commit-interval 1s \
         --strategy async,commit-on-revoke,auto-store-after-handle",
    );
    assert_eq!(results.harm("commit-on-revoke"), (0, 0));
    assert_eq!(results.harm("auto-store-after-handle"), (0, 0));
    assert!(results.harm("async").0 > 0);
}

#[test]
fn a_call_that_a_kill_interrupts_counts_if_its_record_comes_again() {
    let kill = json!({
        "spec": {"kills": true, "triggers": [{"call": 1}]},
        "workers": [{"dismissed_at": 9_000_000}, {"stayed": true}],
        "faults": [{"trigger": {"call": 1}, "at": 9_000_000, "outcome": {"fired": "SIGKILL"}}],
    });
    let first = "1 0 began 0; 2 0 handled 0; 3 0 wire-commit 1; 3 0 wire-offset 1; 4 0 wire-answer 1; 5 0 began 1";
    check(
        Some(1),
        kill.clone(),
        &format!("{first}; 20 1 began 1; 21 1 handled 1"),
        json!({"/duplicates": 0, "/faults/0/interrupted": 1, "/every_crash/worst_duplicates": 1}),
    );
    check(
        Some(2),
        kill,
        &format!(
            "{first}; 6 0 wire-commit 2; 6 0 wire-offset 2; 7 0 wire-answer 2; 20 1 began 2; 21 1 handled 2"
        ),
        json!({"/lost": 1, "/faults/0/interrupted": 0}),
    );
}

#[test]
fn a_crash_in_a_slow_handler_is_counted_on_a_backlog_and_at_the_offered_load() {
    let sandbox = Sandbox::new();
    let said = sandbox
        .call("run --out out --strategy sync-per-message --scenario paced,crash --handler-time 250ms --throughput 2 --duration 3s --runs 1 --faults 4")
        .expect(0, "");
    let faults = sandbox.results().trials().last().unwrap()["faults"].clone();
    assert!(
        faults
            .as_array()
            .unwrap()
            .iter()
            .any(|fault| fault["interrupted"] == 1),
        "{faults}"
    );
    let slide = sandbox.read("out/charts/summary.svg");
    assert!(
        slide.contains("at full speed") && slide.contains(" at 2 records/s"),
        "{said:?}"
    );
}

/// The stall holds every worker, so the first commit to pass a record may be any worker's.
#[test]
fn an_aimed_kill_may_strike_another_worker_than_the_stalled_one() {
    let results = run(
        "--strategy auto --scenario crash-aimed --consumers 4 --handler-time 50ms --auto-commit-interval 3s --runs 4",
    );
    for trial in results.trials() {
        assert!(trial["lost"].as_u64() > Some(0), "{trial}");
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn javas_auto_commit_loses_records_under_the_consumer_protocol() {
    let sandbox = Sandbox::new();
    sandbox
        .call(&format!(
            "run --out out --bootstrap-server {} --client java --group-protocol consumer --strategy auto \
             --scenario crash-aimed --runs 1 --auto-commit-interval 200ms",
            address()
        ))
        .expect(0, "");
    assert!(sandbox.results().harm("auto").1 > 0);
    let report = sandbox.read("out/report.md");
    assert!(
        report.contains("the Java client's auto commit") && !report.contains("librdkafka"),
        "{report}"
    );
}
