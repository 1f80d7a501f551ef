//! What a verdict says of a loss, for the services of tests/consumers/explanations.py.

use std::io::Write;

use crate::downstreams::{HTTP, OUTAGE, SHORT};
use crate::misjudged::serve;
use crate::services::{service, verify};

/// The report has all of `phrases`, and none of `never`.
#[track_caller]
fn explain(
    (effects, sink): (&str, &str),
    name: &str,
    flags: &str,
    status: i32,
    phrases: &[&str],
    never: &[&str],
) {
    let command = service(
        "explanations",
        &format!("{sink} {name} lossy auto.commit.interval.ms=700"),
    );
    let report = verify(
        &format!("{SHORT} {effects} {flags}"),
        &command,
        status,
        phrases,
    )
    .read("out/report.md");
    assert!(
        !never.iter().any(|phrase| report.contains(phrase)),
        "{report}"
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_cause_is_named_only_as_far_as_the_history_shows_it() {
    let long = format!("{OUTAGE} --stall 8s");
    explain(
        HTTP,
        "commits-while-retrying",
        &long,
        3,
        &["still being retried"],
        &["retry until it works"],
    );
    explain(
        HTTP,
        "drops-other-partitions",
        OUTAGE,
        3,
        &["never attempted"],
        &["1 attempt", "Spring"],
    );
    let phrases = [
        "timed out",
        "The service's last error was: \"gave up on order",
    ];
    explain(
        HTTP,
        "drops-on-timeout",
        "--scenario stall",
        3,
        &phrases,
        &["enable.auto"],
    );
    let topic = ("--effects topic:{topic}-out", "{topic}-out");
    explain(topic, "acks-zero", OUTAGE, 3, &["acks=0"], &[]);
}

#[test]
#[ignore = "needs real Kafka"]
fn the_dependency_the_request_the_record_and_the_error_are_named() {
    let audit = tempfile::NamedTempFile::new().unwrap();
    let file = audit.reopen().unwrap();
    let address = serve(move |_, body| {
        (&file)
            .write_all(format!("{body}\n").as_bytes())
            .map_or(500, |()| 200)
    });
    let orders = serve(|_, _| 200);
    let flags = format!(
        "--effects 'command:cat {}' --downstream audit={address} --downstream orders={orders} --env AUDIT={{audit}}",
        audit.path().display()
    );
    let phrases = [
        "The record with id",
        "to {audit}",
        "The service's last error was: \"failed:",
    ];
    explain(
        (&flags, "http://{orders}"),
        "swallows-audit-errors",
        OUTAGE,
        3,
        &phrases,
        &[],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_service_that_cannot_work_is_quoted_at_its_first_error() {
    let phrases = ["The service's first error was: ERROR cannot store order"];
    explain(
        HTTP,
        "packs-id-in-32-bits",
        "",
        1,
        &phrases,
        &["has stopped"],
    );
}
