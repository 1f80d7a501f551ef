//! What people run into, where the embedded broker can answer honestly.

use crate::support::{Results, Sandbox, run};

#[track_caller]
pub fn assert_finds(results: &Results, strategy: &str, words: &str) {
    let findings = &results.trial(strategy)["findings"];
    assert!(findings.to_string().contains(words), "{findings}");
}

#[test]
fn off_by_one_repeats_a_record_of_each_partition_read() {
    // 40 records a partition, so the 100th call is on the third.
    let results = run(
        "--strategy off-by-one --scenario restart --partitions 3 --num-records 120 --fault-at 100",
    );
    assert_eq!(results.harm("off-by-one"), (3, 0));
}

#[test]
fn a_plain_drop_loses_records_where_a_paused_close_does_not() {
    let results = run(
        "--strategy auto,auto-plain-drop --scenario restart --partitions 1 --num-records 20000 --handler-time 100us --rtt 0 --fault-at 500 --runs 4",
    );
    let lost = |strategy: &str| {
        results
            .trials()
            .iter()
            .filter(|trial| trial["strategy"] == strategy && trial["lost"] != 0)
            .count()
    };
    assert!(
        lost("auto") == 0 && lost("auto-plain-drop") >= 1,
        "{}",
        results.0
    );
    assert!(
        results
            .trials()
            .iter()
            .all(|trial| trial["lost"] == 0 || trial["verdict"] == "refuted")
    );
}

#[test]
fn a_kill_before_a_slow_handlers_effect_loses_exactly_that_record() {
    let results = run(
        "--strategy auto,auto-store-after-handle --scenario crash --partitions 1 --num-records 5 --handler-time 500ms \
         --auto-commit-interval 50ms --fault-at 3 --crash-point before-handle",
    );
    assert_eq!(
        [
            results.harm("auto"),
            results.harm("auto-store-after-handle")
        ],
        [(0, 1), (0, 0)]
    );
}

#[test]
fn auto_commit_loses_what_was_read_ahead() {
    let shape = "--strategy auto --scenario crash --partitions 1 --num-records 1000 --auto-commit-interval 20ms --fault-at 200";
    let (_, lost) = run(&format!("{shape} --read-ahead 500 --handler-time 2ms")).harm("auto");
    assert!((1..500).contains(&lost), "{lost}");
    let (_, lost) = run("--strategy auto --scenario crash --partitions 1 --num-records 24 --auto-commit-interval 20ms --fault-at 6 --handler-threads 4 --handler-time 300ms").harm("auto");
    assert!((1..=8).contains(&lost), "{lost}");
}

#[test]
fn a_pool_with_skewed_times_needs_a_watermark() {
    let results = run(
        "--strategy pool-watermark,pool-commit-on-completion --scenario crash --partitions 1 --num-records 600 --batch-size 10 \
         --handler-threads 8 --handler-time 5ms --handler-tail 2%:1s --fault-at 200",
    );
    let (duplicates, lost) = results.harm("pool-watermark");
    assert!(duplicates > 0 && lost == 0, "{duplicates} {lost}");
    assert!(results.harm("pool-commit-on-completion").1 > 0);
}

#[test]
fn batches_wait_for_their_pool() {
    let results = run(
        "--strategy sync-per-batch,sync-per-message --scenario crash --num-records 600 --handler-threads 4 --handler-tail 5%:30ms --fault-at 250",
    );
    let (duplicates, lost) = results.harm("sync-per-batch");
    assert!(
        (1..=100).contains(&duplicates) && lost == 0,
        "{duplicates} {lost}"
    );
    assert_eq!(results.trial("sync-per-message")["status"], "unsupported");
}

#[test]
fn a_retried_async_commit_moves_the_offset_back() {
    let sandbox = Sandbox::new();
    let line = "run --out out --strategy async --scenario steady --runs 1 --partitions 1 --num-records 30 --batch-size 10 --handler-time 0 \
                --request-fault OffsetCommit:reject@1 -X retry.backoff.ms=1000";
    let said = sandbox.call(line).expect(0, "");
    assert_eq!(sandbox.results().figure("async", "/commits/backwards"), 1.0);
    assert_eq!(
        sandbox.results().figure("async", "/committed_offsets/0"),
        10.0
    );
    assert!(
        said.stdout.contains("went backwards") && said.stdout.contains("histories/1-async-steady"),
        "{}",
        said.stdout
    );
}

#[test]
fn a_record_that_outlasts_the_poll_interval_is_reported_and_does_not_hang() {
    let results = run(
        "--strategy sync-per-message --scenario slow-handler --partitions 1 --num-records 100 --fault-at 20",
    );
    assert_finds(&results, "sync-per-message", "Redelivery without end");
    assert_finds(&results, "sync-per-message", "evicted");
    assert!(
        results.figure("sync-per-message", "/commits/failed") >= 2.0
            && matches!(results.harm("sync-per-message"), (2.., 0))
    );
}

#[test]
fn a_close_without_a_broker_ends_at_the_grace_period() {
    let results = run(
        "--strategy sync-per-batch --scenario restart-during-outage --partitions 1 --num-records 300 --fault-at 150 --grace-period 500ms",
    );
    assert_finds(&results, "sync-per-batch", "grace period of 500ms");
    assert!(
        results.trial("sync-per-batch")["faults"][0]["action"]
            .as_str()
            .unwrap()
            .contains("SIGKILL")
    );
    assert_eq!(results.harm("sync-per-batch"), (50, 0));
}

/// `store` holds the flags that choose the database.
pub fn killed_around_the_database_write(store: &str) {
    for (point, repeated_rows) in [
        ("after-handle", 0.0),
        ("mid-commit", 100.0),
        ("after-commit", 0.0),
    ] {
        let results = run(&format!(
            "{store} --strategy external-store,external-store-non-atomic --scenario crash --partitions 1 --num-records 400 --fault-at 200 --crash-point {point}"
        ));
        let effects = |strategy| {
            ["duplicates", "lost"]
                .map(|count| results.figure(strategy, &format!("/effects/{count}")))
        };
        assert_eq!(
            [
                effects("external-store"),
                effects("external-store-non-atomic")
            ],
            [[0.0, 0.0], [repeated_rows, 0.0]],
            "{point}"
        );
        assert_eq!(
            results.harm("external-store"),
            (if point == "after-commit" { 0 } else { 100 }, 0),
            "{point}"
        );
    }
}

#[test]
fn sqlite_rows_repeat_only_without_one_transaction() {
    killed_around_the_database_write("");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_rows_repeat_only_without_one_transaction() {
    let url = std::env::var("COMMITBENCH_STORE")
        .expect("COMMITBENCH_STORE is not set: run under scripts/postgres");
    killed_around_the_database_write(&format!("--store {url}"));
}

#[test]
fn a_seek_is_a_replay_or_a_skip_and_no_harm() {
    let shape =
        "--strategy sync-per-batch --scenario seek --partitions 1 --num-records 400 --fault-at 150";
    for (place, replayed, skipped) in [
        ("earliest", 150.0, 0.0),
        ("100", 50.0, 0.0),
        ("300", 0.0, 150.0),
        ("latest", 0.0, 250.0),
    ] {
        let results = run(&format!("{shape} --reset-to {place}"));
        assert_eq!(
            ["/replayed", "/skipped"].map(|count| results.figure("sync-per-batch", count)),
            [replayed, skipped],
            "{place}"
        );
        assert_eq!(results.harm("sync-per-batch"), (0, 0), "{place}");
    }
}

#[test]
fn the_reset_policy_decides_for_a_group_without_offsets() {
    for scenario in ["new-group-id", "crash-before-first-commit"] {
        let shape = format!(
            "--strategy sync-per-batch --scenario {scenario} --partitions 1 --num-records 300 --fault-at 60"
        );
        assert_eq!(run(&shape).harm("sync-per-batch"), (60, 0), "{scenario}");
        assert_eq!(
            run(&format!("{shape} --auto-offset-reset latest")).harm("sync-per-batch"),
            (0, 240),
            "{scenario}"
        );
    }
}

#[test]
fn the_timeline_shows_why_a_crash_repeats_records() {
    let results = run(
        "--strategy sync-per-batch --scenario crash --partitions 1 --num-records 900 --batch-size 500 --fault-at 890",
    );
    let trial = results.trial("sync-per-batch");
    let (timeline, at) = (
        &trial["timeline"],
        trial["faults"][0]["at_seconds"].as_f64().unwrap(),
    );
    let fault = timeline["seconds"]
        .as_array()
        .unwrap()
        .iter()
        .rposition(|second| second.as_f64().unwrap() <= at)
        .unwrap();
    let partition = &timeline["partitions"][0];
    assert_eq!(
        [
            &partition["position"][fault],
            &partition["log_end"][fault],
            &timeline["exposure"][fault]
        ],
        [890, 900, 390]
    );
    assert!(
        partition["committed"]
            .as_array()
            .unwrap()
            .contains(&500.into())
    );
    let killed = &timeline["killed"];
    assert_eq!(
        [&killed["handled"][fault], &killed["committed"][fault]],
        [890, 500]
    );
    assert_eq!(timeline["rebalances"].as_array().unwrap().len(), 1);
    assert!(
        results.figure("sync-per-batch", "/faults/0/idle_seconds")
            <= results.figure("sync-per-batch", "/faults/0/recovery_seconds")
    );
}

#[test]
fn what_the_embedded_broker_cannot_answer_points_to_a_real_one() {
    for flags in [
        "--strategy transactional --scenario steady",
        "--strategy commit-on-revoke --scenario seek --consumers 2",
        "--strategy async --scenario steady --client java",
        "--strategy async --scenario crash --membership static",
        "--strategy async --scenario reset,add-partitions,expired,transactional-input",
    ] {
        let sandbox = Sandbox::new();
        let said = sandbox
            .call(&format!("run --out out --quick {flags}"))
            .expect(2, "nothing to measure");
        assert!(said.stderr.contains("--broker local") && !sandbox.path("out").exists());
    }
}

#[test]
fn every_strategy_that_is_no_control_survives_a_restart_without_loss() {
    let results = run(
        "--strategy all --scenario restart --num-records 300 --fault-at 130 --group-protocol consumer",
    );
    for strategy in results.0["strategies"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|s| {
            s["control"] == false && s["name"] != "transactional" && s["shares_partitions"] == false
        })
    {
        let name = strategy["name"].as_str().unwrap();
        let (duplicates, lost) = results.harm(name);
        assert_eq!(lost, 0, "{name}");
        // Commits from a pool land out of order, so the last may not be the furthest.
        assert!(
            duplicates == if name == "none" { 130 } else { 0 }
                || name == "pool-commit-on-completion",
            "{name}: {duplicates}"
        );
    }
}
