//! Share groups, with the built-in strategies and under `verify`. docs/reference.md derives the answers.

use crate::kafka::shared;
use crate::services::{service, verify};
use crate::support::{Sandbox, run};
use crate::troubles::assert_finds;

const BOTH: [&str; 2] = ["share-implicit", "share-explicit"];
const JAVA: &str = "--client java --partitions 1";

#[test]
#[ignore = "needs real Kafka"]
fn a_crash_repeats_the_batch_so_far_and_a_restart_only_what_was_not_acknowledged() {
    let shape = format!(
        "{} {JAVA} --strategy {} --num-records 1000 --batch-size 100 --fault-at 234",
        shared(),
        BOTH.join(",")
    );
    let results = run(&format!("{shape} --scenario crash,restart"));
    let harm = results.trials().iter().map(|trial| {
        let name = |key: &str| trial[key].as_str().unwrap();
        assert_eq!(trial["lost"], 0, "{trial}");
        if name("scenario") == "crash" {
            assert_eq!(
                trial["faults"][0]["computed"]["duplicates"],
                trial["duplicates"]
            );
        }
        (
            name("scenario"),
            name("strategy"),
            trial["duplicates"].as_u64().unwrap(),
        )
    });
    let mut harm = Vec::from_iter(harm);
    harm.sort();
    assert_eq!(
        harm,
        [
            ("crash", BOTH[1], 34),
            ("crash", BOTH[0], 34),
            ("restart", BOTH[1], 0),
            ("restart", BOTH[0], 100)
        ]
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_record_that_meets_five_crashes_is_archived_and_lost() {
    let sandbox = Sandbox::new();
    // It is the last record. The client may fetch ahead, and so use up a later one's deliveries too.
    let flags = "--strategy share-explicit --scenario crash --num-records 3 --batch-size 1 --fault-at 3,4,5,6,7 --crash-point before-handle";
    let said = sandbox.call(&format!("run --out out {} {JAVA} {flags}", shared()));
    let results = sandbox.results();
    assert_eq!(results.harm(BOTH[1]), (0, 1), "{said:?}");
    assert_eq!(results.figure(BOTH[1], "/lost_records/0/first_offset"), 2.0);
    assert_eq!(results.figure(BOTH[1], "/faults/4/computed/lost"), 1.0);
    assert_finds(&results, BOTH[1], "delivery limit");
}

#[test]
#[ignore = "needs real Kafka"]
fn a_handler_that_outlasts_the_lock_repeats_work_with_no_crash() {
    let results = run(&format!(
        "--broker local --broker-property group.share.record.lock.duration.ms=1000 {JAVA} --strategy share-explicit \
         --scenario steady --runs 1 --num-records 1 --batch-size 1 --handler-time 2500ms"
    ));
    assert_eq!(results.harm(BOTH[1]), (4, 0));
    assert_finds(&results, BOTH[1], "with no crash");
    assert!(
        results.0["warnings"]
            .to_string()
            .contains("locks its records for 1s")
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn more_consumers_than_partitions_all_work_and_the_advice_names_its_price() {
    let sandbox = Sandbox::new();
    let flags = "--consumers 4 --handler-time 10ms --batch-size 20 --strategy sync-per-batch,share-explicit --scenario steady,crash-aimed --runs 1";
    let said = sandbox
        .call(&format!("run --out out {} {JAVA} {flags}", shared()))
        .expect(0, "");
    let text = Vec::from_iter(said.stdout.split_whitespace()).join(" ");
    assert!(
        text.contains("Recommended: share-explicit") && text.contains("does not keep the order"),
        "{text}"
    );
    assert!(
        sandbox
            .read("out/charts/summary.svg")
            .contains("if the order of records does not matter")
    );
    let timeline = std::fs::read_to_string(sandbox.path("out/charts/timeline.svg"));
    assert!(!timeline.unwrap_or_default().contains("One crash of share"));
    let results = sandbox.results();
    let is_aimed = |trial: &&serde_json::Value| {
        trial["scenario"] == "crash-aimed" && trial["strategy"] == BOTH[1]
    };
    let kill = &results.trials().iter().find(is_aimed).unwrap()["faults"][0];
    assert_eq!(
        [
            &kill["duplicates"],
            &kill["computed"]["duplicates"],
            &kill["survivors_duplicates"]
        ],
        [20, 20, 0]
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn verify_takes_an_acknowledgement_for_a_commit() {
    let judge = |name: &str, flags: &str, status, phrases: &[&str]| {
        let flags = format!("--auto-commit-interval 500ms --effects http {flags}");
        verify(
            &flags,
            &service("failures", &format!("{{http}} {name}")),
            status,
            phrases,
        );
    };
    judge(
        "share-polls-on lossy",
        "--stall 4s --scenario stall",
        3,
        &["service acknowledged offsets", "the next poll acknowledges"],
    );
    let phrases = ["HELD", "does not keep the order", "own no partitions"];
    judge(
        "share-polls-on mended",
        "--stall 4s --scenario stall,crash,stall-rebalance",
        0,
        &phrases,
    );
    judge(
        "share-releases mended",
        // The outage must outlast five deliveries at any pace.
        "--stall 30s --scenario downstream-fails",
        3,
        &["then archived it"],
    );
}

#[test]
fn a_client_or_a_broker_without_share_groups_says_so() {
    for (flags, words) in [
        ("--broker local", "is a preview"),
        ("--client java --broker embedded", "has no share groups"),
        (
            "--client java --broker local --kafka-version 4.1.0",
            "Kafka 4.2 or later",
        ),
    ] {
        Sandbox::new()
            .call(&format!("run --strategy share-implicit {flags}"))
            .expect(2, words);
    }
}
