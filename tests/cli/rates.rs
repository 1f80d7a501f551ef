//! Steady rates from written-out histories, and the advice that rests on them.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::histories::check;
use crate::kafka;
use crate::support::{Said, Sandbox, run, signal, wait_for};

#[test]
fn the_window_opens_once_every_member_is_at_work() {
    check(
        None,
        json!({"spec": {"cadence": "client-timer", "workload": {"consumers": 2}}}),
        "0 0 first-record; 1 0 handled 0; 500 0 handled 1; 510 0 handled 2; 520 0 handled 3; 900 0 handled 4
         499 1 first-record; 500 1 handled 5; 510 1 handled 6; 520 1 handled 7",
        json!({"/records_per_second": 200.0, "/window/seconds": 0.02}),
    );
}

#[test]
fn the_window_spans_whole_cycles_and_leaves_out_the_last_commit() {
    check(
        Some(6),
        json!({}),
        "0 0 first-record; 10 0 handled 0; 20 0 handled 1; 20 0 commit-requested 1; 100 0 commit-answered 1
         110 0 handled 2; 120 0 handled 3; 120 0 commit-requested 2; 200 0 commit-answered 2
         210 0 handled 4; 220 0 handled 5; 221 0 commit-requested 3; 900 0 commit-answered 3",
        json!({"/records_per_second": 20.0, "/window/cycles": 1, "/too_short_for": null}),
    );
}

#[test]
fn a_queue_of_commits_is_charged_only_if_it_grows() {
    let events = |answered: fn(u64) -> u64| {
        let mut events = vec![(0, "first-record".to_owned())];
        for n in 1..=9 {
            events.push((10 * n, format!("handled {n}")));
            events.push((10 * n + 1, format!("commit-requested {n}")));
            events.push((answered(n), format!("commit-answered {n}")));
        }
        events.sort_by_key(|event| event.0);
        Vec::from_iter(events.iter().map(|(at, event)| format!("{at} 0 {event}"))).join(";")
    };
    check(
        None,
        json!({}),
        &events(|n| 10 * n + 5),
        json!({"/records_per_second": 7.0 / 0.07}),
    );
    check(
        None,
        json!({}),
        &events(|n| 40 * n),
        json!({"/records_per_second": 7.0 / 0.28}),
    );
}

#[test]
fn a_trial_that_is_too_short_or_disturbed_says_so() {
    let events = "0 0 first-record; 1 0 handled 0; 2 0 handled 1; 5000 0 handled 2";
    let timer = |load: Value| json!({"spec": {"cadence": "client-timer"}, "notes": {"load": load}});
    check(
        None,
        json!({}),
        events,
        json!({"/too_short_for": "a whole commit cycle"}),
    );
    check(
        None,
        json!({"spec": {"workload": {"handler_tail": {"share": 0.001, "time": "2s"}}}}),
        events,
        json!({"/too_short_for": "its share of slow records", "/records_per_second": null}),
    );
    check(
        None,
        timer(json!({"steal": 0.2})),
        events,
        json!({"/disturbed_by": "steal time"}),
    );
    let crowded = json!({"machine": 1.0, "waiting": 0.2, "cores": 2});
    check(
        None,
        timer(crowded),
        events,
        json!({"/disturbed_by": "other work"}),
    );
    check(
        None,
        timer(json!({})),
        events,
        json!({"/disturbed_by": "a consumer that stopped making progress"}),
    );
    check(
        None,
        timer(json!({"paused": 0.9})),
        events,
        json!({"/disturbed_by": "a pause", "/records_per_second": null, "/handled": 3}),
    );
}

#[test]
fn a_trial_during_which_the_run_was_stopped_is_run_again() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("run --out out --scenario steady --strategy sync-per-batch --runs 1 --duration 6s --verbose");
    let log = std::fs::File::create(sandbox.path("log")).unwrap();
    let child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    wait_for("the trial", || {
        sandbox
            .read("log")
            .contains("under steady run=0}: waiting for the last record")
    });
    signal(child.id() as i32, Signal::STOP);
    std::thread::sleep(std::time::Duration::from_secs(2));
    signal(child.id() as i32, Signal::CONT);
    Said::from(child.wait_with_output().unwrap()).expect(0, "");
    assert_ne!(
        sandbox.results().trial("sync-per-batch")["reruns"],
        json!([])
    );
    let log = sandbox.read("log");
    assert!(
        log.contains("will run again")
            && log.contains("still running sync-per-batch")
            && log.contains(" left)"),
        "{log}"
    );
}

/// What `run` printed, with its line breaks undone.
#[track_caller]
pub fn answer(sandbox: &Sandbox, flags: &str, status: i32) -> String {
    let said = sandbox
        .call(&format!("run --out out {flags}"))
        .expect(status, "");
    Vec::from_iter(said.stdout.split_whitespace()).join(" ")
}

#[test]
fn a_design_that_falls_behind_meets_no_limit_on_latency() {
    let flags =
        "--scenario paced --strategy sync-per-message --throughput 400 --max-p99 5s --runs 1";
    let text = answer(&Sandbox::new(), flags, 3);
    assert!(
        text.contains("over capacity") && text.contains("Add consumers"),
        "{text}"
    );

    let workload = "--dry-run --partitions 12 --throughput 600 --handler-time 4ms --handler-tail 1%:200ms --rtt 8ms --strategy async";
    assert!(
        answer(&Sandbox::new(), &format!("{workload} --consumers 3"), 0)
            .contains("at most 503 of the 600")
    );
    assert!(
        !answer(&Sandbox::new(), &format!("{workload} --consumers 4"), 0).contains("over capacity")
    );
}

#[test]
fn a_given_interval_is_the_rule_however_idle_the_input() {
    let flags = "--strategy sync-per-batch --scenario paced --throughput 5 --batch-size 1000 --duration 1s --runs 1";
    let commits =
        |more: &str| run(&format!("{flags} {more}")).figure("sync-per-batch", "/commits/requested");
    assert_eq!(commits("--commit-interval 60s"), 1.0);
    assert!(commits("") > 1.0);
}

#[test]
fn a_batch_that_outlasts_the_poll_interval_gets_a_warning_and_the_report_a_whole_loop() {
    let sandbox = Sandbox::new();
    let flags = "--strategy sync-per-batch --scenario steady --quick --handler-time 30ms --read-ahead 2 -X max.poll.interval.ms=2000";
    assert!(
        answer(&sandbox, flags, 0)
            .contains("A batch of 100 takes 3s, and max.poll.interval.ms allows 2s")
    );
    let report = sandbox.read("out/report.md");
    let paste = report
        .split("## Settings and code to copy")
        .nth(1)
        .unwrap()
        .split("\n## ")
        .next()
        .unwrap();
    for text in [
        "\nmax.poll.interval.ms=2000",
        "records >= 100",
        "polled up to 2 records",
        "1..=5",
        "consumer.pause(",
    ] {
        assert!(paste.contains(text), "no {text:?} in {paste}");
    }
    assert!(!paste.contains("bootstrap") && sandbox.path("out/charts/summary.png").exists());
}

#[test]
fn tuning_finds_a_cadence_for_each_strategy_and_kills_them_all() {
    let sandbox = Sandbox::new();
    let flags = "--tune --strategy sync-per-batch,auto --scenario steady --handler-time 5ms --rtt 10ms --max-duplicates 40 --max-lost 0 \
                 --runs 1 --num-records 400";
    let text = answer(&sandbox, flags, 0);
    assert!(
        text.contains("Recommended: sync-per-batch [batch-size=40]")
            && sandbox
                .read("out/report.md")
                .contains("commit every 40 records"),
        "{text}"
    );
    let results = sandbox.results();
    let mut aimed = results
        .trials()
        .iter()
        .filter(|trial| trial["scenario"] == "crash-aimed");
    assert_eq!(aimed.clone().count(), 2);
    let winner = aimed
        .find(|trial| trial["strategy"] == "sync-per-batch")
        .unwrap();
    assert_eq!(winner["faults"][0]["duplicates"], 40);
    assert_eq!(
        results.0["cells"][winner["cell"].as_u64().unwrap() as usize]["workload"]["batch_size"],
        40
    );
    assert_eq!(results.0["planned_trials"], results.trials().len());
    assert!(
        sandbox
            .call("report out")
            .expect(0, "")
            .stdout
            .contains("[auto-commit-interval=")
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_transaction_does_not_wait_out_the_linger() {
    let results = run(&format!(
        "{} --strategy transactional --scenario steady --runs 1 --num-records 500 -X linger.ms=8000",
        kafka::shared()
    ));
    assert!(results.figure("transactional", "/latency_ns/commit/p50") < 4e9);
}

#[test]
#[ignore = "needs real Kafka"]
fn what_there_is_to_paste_is_for_the_client_that_ran() {
    let sandbox = Sandbox::new();
    let flags = "--client java --strategy sync-per-batch --scenario steady --runs 1 --num-records 300 --batch-size 50";
    answer(&sandbox, &format!("{} {flags}", kafka::shared()), 0);
    let report = sandbox.read("out/report.md");
    assert!(
        report.contains("\nmax.poll.records=50") && report.contains("```java"),
        "{report}"
    );
}

#[test]
fn every_handler_tail_applies() {
    let results = run(
        "--strategy auto --scenario steady --runs 1 --num-records 400 --handler-tail 10%:5ms --handler-tail 10%:20ms",
    );
    // 0.8 × 1 ms + 0.1 × 5 ms + 0.1 × 20 ms is 3.3 ms. Either tail alone gives under 3 ms.
    assert!(results.figure("auto", "/seconds_per_record") > 0.0031);
    assert_eq!(
        results.0["cells"][0]["workload"]["handler_tail"][1]["time"],
        "20ms"
    );
    Sandbox::new()
        .call("run --handler-tail 60%:5ms --handler-tail 50%:9ms")
        .expect(2, "add up to over 100%");
    Sandbox::new()
        .call("run --dry-run --rtt 1ms --rtt=2ms")
        .expect(0, "--rtt is given more than once");
}
