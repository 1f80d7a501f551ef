//! Records that do not have one plain effect: a bad record, dead letters and filters.

use crate::downstreams::{HTTP, OUTAGE, judge, twins};
use crate::services::ROOT;

#[test]
#[ignore = "needs real Kafka"]
fn a_bad_record_may_be_skipped_or_stop_the_service_but_not_take_others_with_it() {
    let flags = "--scenario bad-record";
    twins(
        HTTP,
        "leaves-batch",
        flags,
        &["A record that cannot be parsed arrived"],
        &["it skipped that record"],
    );
    judge(
        HTTP,
        "slows-down lossy",
        flags,
        3,
        &["A record that cannot be parsed arrived"],
    );
    judge(
        HTTP,
        "exits-at-bad-record mended",
        flags,
        0,
        &["One bad record stops it for good"],
    );
    judge(
        HTTP,
        "retries-bad-record mended",
        flags,
        0,
        &["stops its partition for good"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn dead_letters_are_not_lost_and_a_topic_that_gets_every_record_holds_none() {
    let audit = "topic:{topic}-audit when nothing failed";
    twins(
        HTTP,
        "audits-and-drops",
        OUTAGE,
        &[audit],
        &["records in topic:{topic}-dead"],
    );
    for place in ["file:{topic}.dead", "stdout:dead letter"] {
        let flags = format!("{OUTAGE},bad-record --dead-letters '{place}'");
        judge(
            HTTP,
            "keeps-dead-letters mended",
            &flags,
            0,
            &["it wrote a dead letter", place],
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_record_is_done_with_the_last_effect_that_its_sample_has() {
    let flags = format!("--scenario stall --payload {ROOT}/tests/consumers/orders.jsonl");
    twins(
        HTTP,
        "one-for-each-copy",
        &flags,
        &["but another is missing"],
        &["2 samples of --payload had no effect"],
    );
}
