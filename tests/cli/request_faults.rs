//! `--request-fault`, in cases whose answers follow from its definition.

use crate::kafka::shared;
use crate::support::{Sandbox, run};

/// Commits at 10, 20 and so on, and a kill after the 26th record.
const SHAPE: &str = "--scenario crash --partitions 1 --num-records 40 --batch-size 10 --handler-time 10ms --fault-at 26";

#[test]
fn a_commit_whose_answer_is_dropped_stands_and_a_rejected_one_does_not() {
    for (fault, duplicates) in [
        ("drop-answer@2", 6),
        ("reject=offset-metadata-too-large@2", 16),
    ] {
        let results = run(&format!(
            "{SHAPE} --strategy async --request-fault offset-commit:{fault}"
        ));
        assert_eq!(results.harm("async"), (duplicates, 0), "{fault}");
        assert!(
            results.trial("async")["findings"]
                .to_string()
                .contains("injected 1 time")
        );
    }
}

#[test]
fn a_throttled_commit_is_applied_at_once_and_holds_up_the_next() {
    let results = run(&format!(
        "{SHAPE} --strategy async,sync-per-batch --request-fault OffsetCommit:delay=1s@1"
    ));
    assert_eq!(
        [results.harm("async"), results.harm("sync-per-batch")],
        [(16, 0), (6, 0)]
    );
    assert!(results.figure("sync-per-batch", "/latency_ns/wire_commit/max") >= 1e9);
    assert_eq!(
        results.figure("async", "/every_crash/worst_duplicates"),
        16.0
    );
}

#[test]
fn a_fault_that_never_strikes_is_a_finding_and_a_bad_one_is_refused() {
    let results = run(
        "--scenario steady --strategy async --runs 1 --num-records 50 --request-fault ConsumerGroupHeartbeat:reject",
    );
    assert!(
        results.trial("async")["findings"]
            .to_string()
            .contains("never injected")
    );
    assert_eq!(
        results.0["cells"][0]["workload"]["request_fault"][0],
        "ConsumerGroupHeartbeat:reject=COORDINATOR_LOAD_IN_PROGRESS"
    );
    for (fault, remedy) in [
        ("OffsetComit:reject", "Did you mean `OffsetCommit`"),
        ("Heartbeat:slow", "delay=TIME"),
        ("Heartbeat:reject=NO", "error name"),
        ("Heartbeat:reject@0", "from 1"),
    ] {
        Sandbox::new()
            .call(&format!("run --request-fault {fault}"))
            .expect(2, remedy);
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn both_clients_get_over_a_rejection_of_each_request() {
    let classic = [
        "FindCoordinator",
        "JoinGroup",
        "SyncGroup",
        "OffsetFetch",
        "LeaveGroup",
    ];
    for (protocol, requests) in [
        ("classic", &classic[..]),
        ("consumer", &["ConsumerGroupHeartbeat", "OffsetFetch"]),
    ] {
        let faults = String::from_iter(
            requests
                .iter()
                .map(|name| format!(" --request-fault {name}:reject@1")),
        );
        let results = run(&format!(
            "{} {SHAPE} --client rust,java --strategy sync-per-batch --group-protocol {protocol}{faults}",
            shared()
        ));
        for trial in results.trials() {
            let struck = trial["findings"]
                .to_string()
                .matches("injected 1 time")
                .count();
            assert!(
                trial["duplicates"] == 6 && trial["lost"] == 0 && struck == requests.len(),
                "{trial}"
            );
        }
    }
}
