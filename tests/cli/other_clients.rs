//! The Java worker and `--worker`. docs/reference.md derives the answers.

use crate::kafka::shared;
use crate::support::{CORE, Results, Sandbox, run};
use crate::troubles::assert_finds;

const SHAPE: &str =
    "--partitions 1 --num-records 2000 --batch-size 500 --auto-commit-interval 60s --fault-at 1234";

fn java(scenario: &str, duplicates: [u64; 5]) {
    let results = run(&format!(
        "{} --client java {SHAPE} --scenario {scenario}",
        shared()
    ));
    assert_eq!(
        CORE.map(|strategy| results.harm(strategy)),
        duplicates.map(|duplicates| (duplicates, 0))
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn java_crash() {
    java("crash", [1234, 1, 234, 234, 234]);
}

#[test]
#[ignore = "needs real Kafka"]
fn java_restart() {
    java("restart --group-protocol consumer", [0; 5]);
}

#[test]
#[ignore = "needs real Kafka"]
fn java_restart_commit_rejected() {
    java("restart-commit-rejected", [1500, 0, 0, 500, 0]);
}

#[test]
#[ignore = "needs real Kafka"]
fn only_librdkafkas_auto_commit_loses_the_record_in_a_slow_handler() {
    let results = run(&format!(
        "{} --client rust,java --strategy auto --scenario crash --partitions 1 --num-records 6 --batch-size 1 --handler-time 500ms \
         --auto-commit-interval 50ms --fault-at 3 --crash-point before-handle",
        shared()
    ));
    let outcomes = results.trials().iter().map(|trial| {
        (
            trial["client"].as_str().unwrap(),
            trial["lost"].as_u64().unwrap(),
        )
    });
    assert_eq!(outcomes.collect::<Vec<_>>(), [("rust", 1), ("java", 0)]);
}

#[test]
#[ignore = "needs real Kafka"]
fn java_keeps_its_start_out_of_the_timings_and_survives_a_rebalance() {
    let results = run(&format!(
        "{} --client java --strategy commit-on-revoke --scenario steady,paced,rebalance --quick",
        shared()
    ));
    for trial in results.trials() {
        assert_eq!([&trial["duplicates"], &trial["lost"]], [0, 0], "{trial}");
        assert!(
            trial["commits"]["acknowledged"].as_u64() > Some(0),
            "{trial}"
        );
    }
}

fn python(source: &str, flags: &str) -> Results {
    let python = crate::support::python();
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, source).unwrap();
    // The second command keeps the shell from replacing itself, so that it stays as a wrapper.
    run(&format!(
        "{} --worker 'program={python} {}; true' {flags}",
        shared(),
        script.path().display()
    ))
}

const EXAMPLE: &str = include_str!("../../scripts/python/consumer.py");

#[test]
#[ignore = "needs real Kafka"]
fn the_python_example_repeats_its_batch_in_a_crash_and_nothing_in_a_restart() {
    assert_eq!(
        python(EXAMPLE, &format!("{SHAPE} --scenario crash")).harm("program"),
        (234, 0)
    );
    assert_eq!(
        python(EXAMPLE, &format!("{SHAPE} --scenario restart")).harm("program"),
        (0, 0)
    );
    assert_eq!(
        python(
            EXAMPLE,
            &format!("{SHAPE} --scenario restart-commit-rejected")
        )
        .harm("program"),
        (500, 0)
    );
    for trial in python(EXAMPLE, "--quick --scenario steady,paced,crash").trials() {
        assert!(
            trial["lost"] == 0
                && trial["duplicates"].as_u64().unwrap() <= 100
                && trial["commits"]["acknowledged"].as_u64().unwrap() > 0,
            "{trial}"
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_consumer_that_commits_first_is_caught_with_the_records_that_it_lost() {
    let wrong = EXAMPLE.replace("        for key in keys:", "        if keys:\n            consumer.commit(asynchronous=False)\n        for key in keys:");
    let results = python(&wrong, &format!("{SHAPE} --scenario crash"));
    let trial = results.trial("program");
    assert_eq!(trial["verdict"], "refuted");
    assert_eq!(
        trial["lost_records"],
        serde_json::json!([{"partition": 0, "first_offset": 1234, "last_offset": 1499}])
    );
}

pub fn shell(program: &str, flags: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    std::fs::write(
        sandbox.path("worker.sh"),
        format!("exec >\"$COMMITBENCH_REPORT\"\n{program}"),
    )
    .unwrap();
    let said = sandbox.call(&format!(
        "run --out out --worker 'program=sh worker.sh; true' --partitions 1 {flags}"
    ));
    sandbox.await_nothing_left();
    (sandbox, said.stderr)
}

#[test]
fn a_program_that_misbehaves_is_inconclusive_with_its_last_words() {
    for (program, words) in [
        ("exit 0", "exited unexpectedly"),
        ("echo handeld 0:1; sleep 600", "not in the worker protocol"),
        ("sleep 600", "first report"),
    ] {
        let (sandbox, _) = shell(
            &format!("echo my last words >&2; {program}"),
            "--scenario steady,crash --runs 2 --num-records 5 --start-timeout 5s",
        );
        for trial in sandbox.results().trials() {
            let reason = trial["reason"].as_str().unwrap();
            assert!(
                trial["status"] == "inconclusive"
                    && reason.contains(words)
                    && reason.contains("my last words"),
                "{reason}"
            );
        }
    }
}

#[test]
fn a_record_skipped_and_never_committed_is_not_lost_and_a_program_gets_time_to_close_behind_its_wrapper()
 {
    let program = "exec 2>/dev/null; trap 'sleep 0.3; echo commit-ok; exit' TERM; for n in 0 1 3 4; do echo handled 0:$n; done; while :; do sleep 0.05; done";
    let (sandbox, stderr) = shell(program, "--scenario steady --runs 1 --num-records 5");
    let results = sandbox.results();
    assert_eq!(
        (
            results.harm("program"),
            results.figure("program", "/unseen")
        ),
        ((0, 0), 1.0),
        "{stderr}"
    );
    assert_eq!(results.figure("program", "/commits/acknowledged"), 1.0);
}

#[test]
fn a_program_that_ignores_an_exact_fault_is_said_to() {
    let program =
        "n=0; while [ $n -lt 30 ]; do echo handled 0:$n; n=$((n+1)); sleep 0.02; done; sleep 600";
    let (sandbox, _) = shell(program, "--scenario crash --num-records 30 --fault-at 10");
    assert_finds(&sandbox.results(), "program", "did not stop at --fault-at");
    assert!(sandbox.results().harm("program").0 > 10);
}
