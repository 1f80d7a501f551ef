//! What the gate's disturbances find, and what they must not mistake for a loss.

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
        &[&["REFUTED", "never came"], phrases].concat(),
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
        &["was made to wait", "librdkafka"],
    );
    mistake(
        "commit-before-work",
        "--scenario stall",
        &["before the work was done"],
    );
    mistake(
        "pool-out-of-order",
        "--scenario stall",
        &["A later record finished first"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn undisturbed_work_meets_a_rare_path() {
    mistake(
        "rare-early-commit",
        "--scenario unhindered --stall 2m --num-records 2000",
        &["a path that commits first"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_rebalance_shows_what_a_revoke_gives_up() {
    let flags = "--scenario stall-rebalance";
    mistake(
        "revoke-commits-position",
        flags,
        &["another member joined", "On revoke"],
    );
    mistake(
        "stale-state-after-revoke",
        flags,
        &["another member joined"],
    );
    let flags = format!(
        r"{SHORT} {flags} --effects 'stdout:shipped (\d+)' --group-protocol consumer --partitions 2"
    );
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
        &["SIGTERM", "As it closed"],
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
        let sandbox = verify(
            &format!("{SHORT} {LOG} --scenario stall"),
            &command,
            status,
            &[],
        );
        assert!(
            sandbox.results().trials()[0]["group"]
                .as_str()
                .unwrap()
                .ends_with("-server")
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_default_verdict_says_what_was_tried_and_what_was_not() {
    let phrases = [
        "HELD",
        "stall-rebalance",
        "It would skip what an added partition holds",
        "Not tried",
        "stall of 2s",
        "downstream-fails: commitbench is not between it and what it writes to",
    ];
    let results = habit("plain", "", 0, &phrases).results();
    let judged = results
        .trials()
        .iter()
        .filter(|trial| trial["scenario"] != "no-offsets");
    assert_eq!(
        judged
            .filter(|trial| trial["program"]["commits_passed"] == true)
            .count(),
        9
    );
    habit(
        "plain auto.offset.reset=earliest",
        "--scenario stall,no-offsets",
        0,
        &["would skip nothing", "--scenario left them out"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_record_that_comes_back_is_not_lost() {
    let sandbox = habit(
        "outbox",
        "--scenario stall",
        0,
        &["HELD", "the records came back"],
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
    let sandbox = habit("deaf", "--scenario stall --grace-period 1h", 0, &["HELD"]);
    assert!(!sandbox.read("out/results.json").contains("grace period of"));
    habit(
        "deaf",
        "--scenario stall-restart --grace-period 2s",
        0,
        &["HELD"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_queue_that_does_not_show_is_said_to_lose_a_line() {
    let line = format!(
        "verify --out out --bootstrap-server {} {SHORT} {LOG} --scenario stall -- {}",
        address(),
        service("logs", "paced-queue")
    );
    let said = Sandbox::new().call(&line);
    let text = Vec::from_iter(said.stdout.split_whitespace()).join(" ");
    // On a slow machine the queue shows after all.
    let phrase = if said.code == Some(3) {
        "What was lost is a line of its log"
    } else {
        "lines are missing from its log"
    };
    assert!(
        text.contains(phrase) && text.contains("watch the real effect"),
        "{said:?}"
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_fault_that_missed_gives_no_verdict() {
    habit(
        "plain",
        "--scenario expired",
        1,
        &["COULD NOT TELL", "never struck", "It would skip"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_claim_of_no_repeats_is_tried_by_a_kill_whatever_the_scenarios() {
    habit(
        "skips-repeats",
        "--claim exactly-once --scenario stall-restart",
        0,
        &["HELD", "handled none twice"],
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
        "verify --out out --bootstrap-server {} {SHORT} --scenario rebalance --consumers 2 --effects stdout:processed \
         --env KAFKA_BROKERS={{bootstrap}} --env KAFKA_TOPIC={{topic}} --env KAFKA_GROUP={{group}} \
         -- {} {ROOT}/examples/python/aiokafka_safe.py",
        address(),
        python()
    );
    assert_eq!(
        expect(&line, 0, &["HELD"])
            .results()
            .figure("program", "/program/restarts"),
        0.0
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
