//! Each way in which a dependency fails, Kafka included, on the services of tests/consumers/dependencies.py.

use crate::downstreams::{HTTP, OUTAGE, SHORT};
use crate::misjudged::serve;
use crate::services::{ROOT, service, verify};
use crate::support::Sandbox;

#[track_caller]
fn judge(
    (effects, sink): (&str, &str),
    name: &str,
    flags: &str,
    status: i32,
    phrases: &[&str],
) -> Sandbox {
    let command = service(
        "dependencies",
        &format!("{sink} {name} heartbeat.interval.ms=500"),
    );
    let table = name.replace(['-', ' '], "_");
    verify(
        &format!("{SHORT} {} {flags}", effects.replace("TABLE", &table)),
        &command,
        status,
        phrases,
    )
}

/// The lossy one is refuted with the first words, and its twin holds with the second.
#[track_caller]
fn twins(sink: (&str, &str), name: &str, flags: &str, lossy: &[&str], mended: &[&str]) -> Sandbox {
    judge(sink, &format!("{name} lossy"), flags, 3, lossy);
    judge(sink, &format!("{name} mended"), flags, 0, mended)
}

#[test]
#[ignore = "needs real Kafka"]
fn http_fails_with_each_status_and_the_table_shows_it() {
    let held = ["1 of 15 scenarios and 4 of", "503, 429, 500, reset"];
    let sandbox = twins(
        HTTP,
        "drops-on-4xx",
        OUTAGE,
        &["with the status 429"],
        &held,
    );
    let junit = sandbox.read("out/junit.xml");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let is_skipped = |name| {
        let case = junit
            .descendants()
            .find(|case| case.attribute("name") == Some(name));
        case.unwrap()
            .children()
            .any(|child| child.has_tag_name("skipped"))
    };
    assert!(!is_skipped("tried POST /orders to {http}: 429"));
    assert!(is_skipped("tried commit to Kafka: cut"));
    let flags = format!("{OUTAGE} --skip 429,nothing");
    judge(
        HTTP,
        "drops-on-4xx lossy",
        &flags,
        0,
        &["and 3 of", "--skip nothing matched no"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn items_of_a_bulk_request_fail() {
    twins(
        HTTP,
        "ignores-bulk-errors",
        OUTAGE,
        &["with failed items", "each item's status"],
        &["failed-items"],
    );
}

#[test]
#[ignore = "needs real Kafka and PostgreSQL"]
fn postgresql_fails_each_statement_on_a_live_connection() {
    let store = std::env::var("COMMITBENCH_STORE").unwrap();
    let effects = format!("--store {store} --effects 'sql:SELECT id FROM TABLE'");
    let sql = (effects.as_str(), "{store}");
    let each = ["SELECT logs_failed", "read-only, serialization"];
    twins(
        sql,
        "logs-failed-prepared-insert",
        OUTAGE,
        &["The INSERT logs_failed", "SQLSTATE 25006"],
        &each,
    );
    judge(
        sql,
        "ignores-failed-commit lossy",
        OUTAGE,
        3,
        &["was COMMIT, with SQLSTATE 40001"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_dependency_is_down_while_the_service_starts() {
    let flags = format!(
        "--scenario down-at-start --downstream reg={} --env REGISTRY={{reg}}",
        serve(|_, _| 200)
    );
    twins(
        HTTP,
        "fetches-schema-once",
        &flags,
        &["requests to {reg} were failing"],
        &["{reg} GET /"],
    );
    judge(
        HTTP,
        "fetches-schema-once lossy",
        &format!("{flags} --skip reg"),
        0,
        &["skipped: down"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn writes_to_a_dead_letter_topic_are_stalled_and_failed() {
    let topic = ("--effects topic:{topic}-out", "{topic}-out");
    let flags =
        format!("--scenario stall,downstream-fails --payload {ROOT}/tests/consumers/orders.jsonl");
    let held = [
        "2 samples of --payload went to another topic",
        "{topic}-dead Produce stall, write-error",
    ];
    twins(topic, "unawaited-dead-letter", &flags, &["was lost"], &held);
    twins(
        HTTP,
        "unchecked-dead-letter",
        OUTAGE,
        &["Produce to the topic {topic}-dead"],
        &["write-error"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_reset_to_the_newest_offset_refutes_unless_it_is_skipped() {
    let flags = "--scenario no-offsets,crash";
    twins(
        HTTP,
        "resets-to-latest",
        flags,
        &["auto.offset.reset=earliest"],
        &["HELD"],
    );
    let skipping = format!("{flags} --skip no-offsets");
    judge(
        HTTP,
        "resets-to-latest lossy",
        &skipping,
        0,
        &["no-offsets: left out by --skip"],
    );
    judge(
        HTTP,
        "needs-offsets mended",
        flags,
        0,
        &["does not read a partition"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_large_backlog_fills_a_poll() {
    let held = ["The backlog was 50,000 records in each of 3 partitions"];
    twins(
        HTTP,
        "stops-in-mid-poll",
        "--scenario backlog",
        &["Under a large backlog"],
        &held,
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_failure_strikes_a_partitions_first_record_in_a_poll() {
    twins(
        HTTP,
        "rewinds-to-previous",
        "--scenario poll-edges",
        &["offset 0) was lost"],
        &["HELD"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn connections_to_kafka_are_cut() {
    let held = ["join cut", "offset lookup cut", "fetch cut", "commit cut"];
    twins(
        HTTP,
        "falls-back-to-the-end",
        "--scenario connection-cut --stall 4s",
        &["during an offset lookup"],
        &held,
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_request_that_was_seen_and_never_struck_keeps_the_claim_from_holding() {
    let words = [
        "sent GET /audit to {http}, but too rarely",
        "--skip 'GET /audit'",
    ];
    judge(HTTP, "audits-at-first mended", OUTAGE, 1, &words);
    judge(
        HTTP,
        "audits-at-first mended",
        &format!("{OUTAGE} --skip 'GET /audit'"),
        0,
        &["HELD"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn an_effect_that_comes_only_after_the_warm_up_is_required_too() {
    twins(
        HTTP,
        "buffers-invoices",
        "--scenario unhindered --stall 10s",
        &["another is missing: POST /invoices"],
        &["HELD"],
    );
}
