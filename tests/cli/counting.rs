//! Counts that the harness's own ways could bend.

use crate::kafka::shared;
use crate::other_clients::shell;
use crate::support::{Sandbox, run};
use crate::troubles::assert_finds;

#[test]
fn work_that_a_close_drops_uncommitted_is_not_lost() {
    let results = run(
        "--strategy pool-watermark --scenario steady --partitions 1 --handler-tail 2%:5s --grace-period 100ms --runs 1",
    );
    let figure = |pointer| results.figure("pool-watermark", pointer);
    assert!(figure("/handled") > figure("/committed_offsets/0"));
    assert_eq!(results.harm("pool-watermark"), (0, 0));
    assert_eq!(results.trial("pool-watermark")["verdict"], "confirmed");
}

#[test]
fn a_rejection_counts_only_if_it_fired() {
    let results = run(
        "--strategy sync-per-message,sync-per-batch --scenario restart-commit-rejected --runs 2 --batch-size 5 --rtt 10ms",
    );
    for trial in results.trials() {
        assert_eq!(trial["faults"].as_array().unwrap().len(), 2, "{trial}");
        assert_eq!(
            trial["wire_commits"]["errors"]["REBALANCE_IN_PROGRESS"], 2,
            "{trial}"
        );
    }
    let sandbox = Sandbox::new();
    sandbox.call("run --out out --strategy commit-before-handle --scenario restart-commit-rejected --num-records 50 --fault-at 20").expect(0, "");
    assert_eq!(
        sandbox.results().trial("commit-before-handle")["faults"],
        serde_json::json!([])
    );
    assert!(
        sandbox
            .read("out/report.md")
            .contains("A fault could not be injected, and is not counted: no commit followed")
    );
}

#[test]
fn commits_sent_just_before_a_crash_still_arrive() {
    let results = run(
        "--strategy async-per-message --scenario crash --rtt 200ms --partitions 1 --num-records 1500 --fault-at 900",
    );
    // About 100 are in flight at the kill.
    let figure = |name| results.figure("async-per-message", name);
    assert_eq!(
        figure("/wire_commits/acknowledged"),
        figure("/wire_commits/requested")
    );
    assert_eq!(
        figure("/duplicates"),
        figure("/faults/0/computed/duplicates")
    );
    assert_eq!(figure("/lost"), 0.0);
}

fn an_outage_evicts_nobody(broker: &str) {
    let results = run(&format!(
        "{broker} --scenario broker-outage --strategy auto,async --runs 1 --sweep group-protocol=classic,consumer --handler-time 4ms"
    ));
    for trial in results.trials() {
        assert_eq!([&trial["duplicates"], &trial["lost"]], [0, 0], "{trial}");
        assert_eq!(trial["faults"][0]["action"], "connections cut");
        assert!(
            trial["faults"][0]["recovery_seconds"].as_f64() > Some(5.0),
            "{trial}"
        );
    }
}

#[test]
fn an_outage_shorter_than_kafkas_session_repeats_nothing() {
    an_outage_evicts_nobody("--auto-commit-interval 1s");
}

#[test]
#[ignore = "needs real Kafka"]
fn an_outage_on_kafka_repeats_nothing() {
    an_outage_evicts_nobody("--broker local");
}

#[test]
fn rejected_commits_widen_what_a_crash_repeats() {
    let shape = "--strategy async --scenario commit-errors --partitions 1 --num-records 100 --batch-size 10 --handler-time 10ms --fault-at 56";
    for (rate, duplicates) in [("0%", 6), ("100%", 56)] {
        let results = run(&format!("{shape} --commit-error-rate {rate}"));
        assert_eq!(results.harm("async"), (duplicates, 0), "{rate}");
    }
}

#[test]
fn a_disturbed_trial_is_run_again_in_the_open_but_a_death_stands() {
    // Only a warm-up has the usual session. In other trials it runs at a fifth of that rate, or dies.
    let program = |later| {
        format!(
            "pause=0.01; case $COMMITBENCH_SETTINGS in *45000*) ;; *) {later};; esac; n=0; while :; do echo handled 0:$n; n=$((n+1)); sleep $pause; done"
        )
    };
    let flags = "--scenario crash --runs 2 --faults 1 --auto-commit-interval 100ms";
    let reruns = |sandbox: &Sandbox| {
        Vec::from_iter(
            sandbox
                .results()
                .trials()
                .iter()
                .map(|trial| trial["reruns"].as_array().unwrap().len()),
        )
    };
    let (sandbox, stderr) = shell(&program("pause=0.05"), flags);
    assert!(
        reruns(&sandbox) == [1, 1] && stderr.contains("will run again (rerun 2)"),
        "{stderr}"
    );
    let (sandbox, stderr) = shell(&program("exit 9"), flags);
    assert!(
        reruns(&sandbox) == [0, 0] && stderr.contains("exited unexpectedly"),
        "{stderr}"
    );
}

#[test]
fn results_hold_the_settings_that_each_trial_ran_with() {
    let sandbox = Sandbox::new();
    sandbox
        .call("run --out out --quick --strategy async --scenario steady,crash")
        .expect(0, "");
    let results = sandbox.results();
    let [steady, crash] = [0, 1].map(|trial| &results.trials()[trial]["client_settings"]);
    assert_eq!(
        [&steady["session.timeout.ms"], &crash["session.timeout.ms"]],
        ["45000", "1500"]
    );
    assert!(steady["queued.min.messages"].is_null() && crash["queued.min.messages"].is_string());
    let shared = &results.0["cells"][0]["client_settings"];
    assert!(shared["session.timeout.ms"].is_null() && shared["fetch.wait.max.ms"] == "10");
    assert!(
        sandbox
            .read("out/report.md")
            .contains("| client in steady | session.timeout.ms | 45000 |")
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_rejection_that_makes_a_client_rejoin_is_a_finding() {
    let flags = |error: &str| {
        format!(
            "{} --client rust,java --strategy async --scenario steady --runs 1 --num-records 1500 --request-fault OffsetCommit:reject={error}@3,6,9,12",
            shared()
        )
    };
    for trial in run(&flags("REBALANCE_IN_PROGRESS")).trials() {
        let is_java = trial["client"] == "java";
        let has_rejoined = trial["findings"].to_string().contains("rejoin");
        // Java repeats a batch only if its next commit is still unanswered when it rejoins.
        assert!(
            has_rejoined == is_java && (is_java || trial["duplicates"] == 0),
            "{trial}"
        );
    }
    let flags = flags("STALE_MEMBER_EPOCH");
    for trial in run(&format!("{flags} --group-protocol consumer")).trials() {
        assert_eq!(
            trial["wire_commits"]["errors"],
            serde_json::json!({"STALE_MEMBER_EPOCH": 4}),
            "{trial}"
        );
    }
}

#[test]
fn a_program_that_crashes_while_closing_is_a_finding() {
    let program =
        |on_term| format!("trap '{on_term}' TERM; echo handled 0:0; while :; do sleep 0.05; done");
    let flags = "--scenario steady --runs 1 --num-records 1";
    assert_finds(
        &shell(&program("kill -SEGV $$"), flags).0.results(),
        "program",
        "while closing (signal: 11 (SIGSEGV)",
    );
    let (sandbox, _) = shell(&program("trap - TERM; kill $$"), flags);
    assert!(
        !sandbox.results().trial("program")["findings"]
            .to_string()
            .contains("closing")
    );
}
