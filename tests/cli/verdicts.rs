//! What `verify`'s disturbances find, and what they must not mistake for a loss.

use crate::kafka::address;
use crate::services::{LOG, ROOT, service, verify};
use crate::support::{Sandbox, python};
use crate::verify::expect;

const SHORT: &str = "--stall 2s --auto-commit-interval 500ms";
const TIMERS: &str = "auto.commit.interval.ms=300 heartbeat.interval.ms=300";

/// The service of tests/consumers/mistakes.py is refuted with these words, and its twin holds.
#[track_caller]
fn mistake(name: &str, flags: &str, phrases: &[&str]) {
    let flags = format!(r"{SHORT} --effects 'stdout:shipped (\d+)' {flags}");
    let command = |kind| service("mistakes", &format!("{name} {kind} {TIMERS}"));
    verify(
        &flags,
        &command("lossy"),
        3,
        &[&["REFUTED", "was still missing"], phrases].concat(),
    );
    verify(&flags, &command("mended"), 0, &["HELD"]);
}

#[track_caller]
fn habit(name: &str, flags: &str, status: i32, phrases: &[&str]) -> Sandbox {
    let command = service("logs", &format!("{name} {TIMERS}"));
    verify(&format!("{SHORT} {LOG} {flags}"), &command, status, phrases)
}

#[test]
#[ignore = "needs real Kafka"]
fn a_stall_brings_out_a_commit_that_comes_too_soon() {
    mistake(
        "auto-commit-left-on",
        "--scenario stall",
        &["processing was blocked", "librdkafka"],
    );
    mistake(
        "commit-before-work",
        "--scenario stall",
        &["before it was processed"],
    );
    mistake(
        "pool-out-of-order",
        "--scenario stall",
        &["oldest unfinished record"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn undisturbed_work_meets_a_rare_path() {
    mistake(
        "rare-early-commit",
        "--scenario unhindered --stall 25s",
        &["With no fault injected"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_rebalance_shows_what_a_revoke_gives_up() {
    let flags = "--scenario stall-rebalance";
    mistake(
        "revoke-commits-position",
        flags,
        &["another member joined", "partitions are revoked"],
    );
    mistake(
        "stale-state-after-revoke",
        flags,
        &["another member joined"],
    );
    let flags = format!(r"{SHORT} {flags} --effects 'stdout:shipped (\d+)' --partitions 2");
    for (kind, status) in [("lossy", 3), ("mended", 0)] {
        let command = service(
            "mistakes",
            &format!(
                "revoke-commits-position {kind} group.protocol=consumer auto.commit.interval.ms=300"
            ),
        );
        verify(&flags, &command, status, &["stall-rebalance"]);
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_rejected_commit_and_a_close_show_the_work_that_they_drop() {
    mistake(
        "drops-batch-on-rejection",
        "--scenario commit-rejected",
        &["a commit was rejected", "seek back"],
    );
    mistake(
        "close-gives-up-waiting",
        "--scenario stall-restart --stall 6s",
        &["SIGTERM", "While shutting down"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn only_the_trials_own_group_and_topic_are_evidence() {
    mistake(
        "aiokafka-timer",
        "--scenario unhindered --stall 10s",
        &["enable_auto_commit=False"],
    );
    habit("second-group", "--scenario stall,crash", 0, &["HELD"]);
    habit(
        "second-topic",
        "--scenario stall",
        0,
        &[
            "HELD",
            "The topic refunds, which it also reads, was not tried",
        ],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn the_group_is_the_one_that_the_service_joins() {
    for (name, status) in [("plain", 0), ("greedy", 3)] {
        let command = service("logs", &format!("{name} auto.offset.reset=earliest"))
            .replace("{group}", "{group}-server");
        verify(
            &format!("{SHORT} {LOG} --scenario stall"),
            &command,
            status,
            &[],
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_default_verdict_says_what_was_tried_and_what_was_not() {
    let phrases = [
        "in every test below",
        "stall-rebalance",
        "Not tried",
        "longer than 2s",
        "downstream-fails: commitbench cannot intercept what the service writes",
    ];
    let results = habit("plain auto.offset.reset=earliest", "", 0, &phrases)
        .results()
        .0;
    let scenarios = results["scenarios"].as_array().unwrap().iter();
    assert_eq!(
        scenarios
            .filter(|scenario| scenario["outcome"] == "held")
            .count(),
        13
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_record_that_comes_back_is_not_lost() {
    let sandbox = habit(
        "outbox",
        "--scenario stall",
        0,
        &["HELD", "still processed them after each kill"],
    );
    sandbox.call("report out --max-lost 0").expect(0, "");
    habit(
        "exits",
        "--scenario commit-rejected",
        0,
        &["HELD", "was started again"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_service_that_ignores_sigterm_is_not_waited_for_at_a_trials_end() {
    habit("deaf", "--scenario stall --grace-period 1h", 0, &["HELD"]);
    habit(
        "deaf",
        "--scenario stall-restart --grace-period 2s",
        0,
        &["HELD"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_logger_whose_queue_does_not_show_is_never_refuted() {
    let phrases = [
        "COULD NOT TELL",
        "the service kept committing",
        "Watch the real effect",
    ];
    habit("paced-queue", "--scenario stall", 1, &phrases);
}

#[test]
#[ignore = "needs real Kafka"]
fn a_claim_of_no_repeats_is_tried_by_a_kill_whatever_the_scenarios() {
    let phrases = ["COULD NOT TELL", "does not prove that their effect"];
    habit(
        "plain",
        "--claim exactly-once --scenario restart",
        1,
        &phrases,
    );
    for (kind, status) in [("idempotent", 0), ("plain", 3)] {
        let flags = format!(
            "{SHORT} --claim exactly-once --scenario restart --store a.db --effects 'sql:SELECT * FROM a'"
        );
        verify(
            &flags,
            &service("rows", &format!("a.db a {kind}")),
            status,
            &["crash-aimed"],
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn the_safe_aiokafka_example_gets_through_rebalances() {
    let line = format!(
        "verify --out out --bootstrap-server {} {SHORT} --scenario restart,stall-rebalance --consumers 2 --effects stdout:processed \
         --env KAFKA_BROKERS={{bootstrap}} --env KAFKA_TOPIC={{topic}} --env KAFKA_GROUP={{group}} \
         -- {} {ROOT}/examples/python/aiokafka_safe.py",
        address(),
        python()
    );
    assert!(
        !expect(&line, 0, &["HELD"])
            .read("out/report.md")
            .contains("exited by itself")
    );
}

/// It commits every 30 s, and leaves no group as it closes.
#[test]
#[ignore = "needs real Kafka and examples/build"]
fn kafka_streams_holds_on_its_defaults() {
    let classpath =
        format!("{ROOT}/examples/java/target/classes:{ROOT}/examples/java/target/dependency/*");
    verify(
        &format!(
            "--scenario stall,stall-rebalance --stall 4s --auto-commit-interval 30s --effects topic:{{topic}}-out --payload {ROOT}/tests/consumers/orders.jsonl"
        ),
        &format!(
            "java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.io.tmpdir=. -cp '{classpath}' example.Invoices {{bootstrap}} {{topic}} {{group}} {{topic}}-out"
        ),
        0,
        &[
            "HELD",
            "2 samples of --payload had no effect",
            "up to 3 effects",
        ],
    );
}
