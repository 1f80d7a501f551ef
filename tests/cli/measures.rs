use serde_json::Value;

use crate::support::{CORE, Sandbox, run};

#[test]
fn a_run_leaves_a_report_that_can_be_redrawn() {
    let sandbox = Sandbox::new();
    let said = sandbox
        .call("run --out out --scenario steady,paced --runs 1 --num-records 250 --throughput 1000")
        .expect(0, "");
    assert!(said.stdout.contains("embedded broker"), "{}", said.stdout);
    let results = sandbox.results();
    assert_eq!(results.trials().len(), 10);
    for trial in results.trials() {
        assert_eq!(
            [&trial["handled"], &trial["duplicates"], &trial["lost"]],
            [250, 0, 0],
            "{trial}"
        );
        assert_eq!(
            trial["latency_ns"]["end_to_end"].is_null(),
            trial["scenario"] == "steady"
        );
    }

    let report = sandbox.read("out/report.md");
    std::fs::remove_file(sandbox.path("out/report.md")).unwrap();
    std::fs::remove_dir_all(sandbox.path("out/charts")).unwrap();
    assert_eq!(sandbox.call("report out").expect(0, "").stdout, said.stdout);
    assert_eq!(sandbox.read("out/report.md"), report);
    assert!(
        !sandbox.path("out/charts/duplicates.svg").exists(),
        "no fault was tried"
    );
    for chart in ["throughput", "latency"] {
        assert!(
            sandbox
                .read(&format!("out/charts/{chart}.svg"))
                .contains("embedded broker")
        );
        assert!(
            std::fs::read(sandbox.path(&format!("out/charts/{chart}.png")))
                .unwrap()
                .starts_with(b"\x89PNG")
        );
    }

    let saved = sandbox.read("out/results.json");
    sandbox
        .call("run --out out --quick")
        .expect(2, "never overwrites");
    assert_eq!(sandbox.read("out/results.json"), saved);
}

#[test]
fn workers_and_the_proxy_count_the_same_commits() {
    let results = run(
        "--scenario steady --runs 1 --num-records 250 --handler-time 0 --rtt 3ms --auto-commit-interval 60s",
    );
    for (strategy, commits) in CORE.into_iter().zip([1.0, 250.0, 3.0, 3.0, 4.0]) {
        for counter in [
            "/commits/requested",
            "/commits/acknowledged",
            "/wire_commits/acknowledged",
            "/latency_ns/wire_commit/count",
        ] {
            assert_eq!(
                results.figure(strategy, counter),
                commits,
                "{strategy} {counter}"
            );
        }
        // A floor, which no slow machine can break. The proxy makes up to 0.4 ms of lateness good.
        assert!(results.figure(strategy, "/latency_ns/wire_commit/p50") >= 2.6e6);
    }
    assert!(results.figure("async", "/latency_ns/commit/p50") >= 2.6e6);
    assert_eq!(results.trial("auto")["latency_ns"]["commit"], Value::Null);
}

#[test]
fn a_time_limit_leaves_records_unseen_rather_than_lost() {
    let results = run(
        "--scenario steady --strategy auto --runs 1 --num-records 20000 --duration 200ms --consumers 2 --rtt 0",
    );
    assert_eq!(results.harm("auto"), (0, 0));
    assert!(results.figure("auto", "/unseen") > 0.0);
    assert_eq!(
        results.figure("auto", "/unseen") + results.figure("auto", "/handled"),
        20000.0
    );
    assert_eq!(results.trial("auto")["wire_commits"], Value::Null);
}

#[test]
fn random_crashes_repeat_at_most_a_batch_each() {
    let results =
        run("--scenario crash --strategy sync-per-batch --runs 2 --faults 2 --batch-size 200");
    let faults = results
        .trials()
        .iter()
        .flat_map(|trial| trial["faults"].as_array().unwrap());
    let duplicates: Vec<u64> = faults
        .map(|fault| fault["duplicates"].as_u64().unwrap())
        .collect();
    assert!(
        duplicates.len() == 4
            && duplicates.iter().all(|&d| d <= 200)
            && duplicates.iter().any(|&d| d > 0),
        "{duplicates:?}"
    );
    assert!(results.trials().iter().all(|trial| trial["lost"] == 0));
}

#[test]
fn a_fault_that_never_comes_is_inconclusive() {
    let sandbox = Sandbox::new();
    sandbox
        .call(
            "run --out out --scenario restart --strategy async --num-records 50 --fault-at 10,900",
        )
        .expect(1, "fault missed");
    let results = sandbox.results();
    assert_eq!(results.trial("async")["status"], "inconclusive");
    assert_eq!(results.trial("async")["duplicates"], Value::Null);
}

#[test]
fn seeded_faults_on_a_short_backlog_come_in_mid_record() {
    let results = run(
        "--scenario crash --strategy commit-before-handle --runs 1 --faults 2 --num-records 40",
    );
    assert_eq!(results.harm("commit-before-handle"), (0, 2));
}

#[test]
fn a_short_poll_limit_does_not_break_timed_trials() {
    let results = run(
        "--scenario steady --strategy async --runs 1 --num-records 50 -X max.poll.interval.ms=30000",
    );
    assert_eq!(results.figure("async", "/handled"), 50.0);
}

#[test]
fn a_backlog_shorter_than_a_cycle_still_gets_its_faults_and_says_so() {
    let results = run("--scenario crash --strategy auto --runs 1 --num-records 200");
    assert_eq!(results.trial("auto")["faults"].as_array().unwrap().len(), 2);
    crate::troubles::assert_finds(&results, "auto", "shorter than one commit cycle");
}
