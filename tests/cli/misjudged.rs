//! Services that are easy to misjudge, from tests/consumers/verdicts.py.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Mutex;

use crate::downstreams::{HTTP, OUTAGE, SHORT};
use crate::services::{service, verify};

const CRASH: &str = "--scenario crash";

#[track_caller]
fn judge((effects, sink): (&str, &str), name: &str, flags: &str, status: i32, phrases: &[&str]) {
    let command = service(
        "verdicts",
        &format!("{sink} {name} auto.commit.interval.ms=300"),
    );
    verify(
        &format!("{SHORT} {effects} {flags}"),
        &command,
        status,
        phrases,
    );
}

/// The lossy one is refuted with these words, and its twin holds.
#[track_caller]
fn twins(name: &str, flags: &str, phrases: &[&str]) {
    judge(HTTP, &format!("{name} lossy"), flags, 3, phrases);
    judge(HTTP, &format!("{name} mended"), flags, 0, &["HELD"]);
}

/// Answers each request with the status that `answer` gives for its first line and its body.
pub fn serve(answer: impl Fn(&str, &str) -> u16 + Send + 'static) -> SocketAddr {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        for client in server.incoming() {
            let mut client = BufReader::new(client.unwrap());
            let lines = (&mut client).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let length = head.iter().find_map(|line| {
                line.to_lowercase()
                    .strip_prefix("content-length: ")?
                    .parse()
                    .ok()
            });
            let mut body = vec![0; length.unwrap_or(0)];
            if let (Some(line), Ok(())) = (head.first(), client.read_exact(&mut body)) {
                let status = answer(line, &String::from_utf8_lossy(&body));
                let _ = write!(
                    client.get_mut(),
                    "HTTP/1.1 {status} Said\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
                );
            }
        }
    });
    address
}

#[test]
#[ignore = "needs real Kafka"]
fn a_record_that_is_skipped_with_no_fault_near_is_told_from_one_that_is_filtered() {
    judge(
        HTTP,
        "skips-committed-offset lossy",
        CRASH,
        3,
        &["offset 0) was lost", "produced it again"],
    );
    judge(
        HTTP,
        "filters-by-id mended",
        CRASH,
        1,
        &["If the service filters"],
    );
    twins(
        "marks-seen-first",
        "--scenario stall",
        &["had no response yet"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_service_may_join_no_group_and_keep_its_own_offsets() {
    judge(
        HTTP,
        "reads-one-partition lossy",
        CRASH,
        1,
        &["never read partition 1 and 2"],
    );
    twins(
        "saves-read-position",
        "--scenario stall",
        &["Its offset was never committed"],
    );
    let flags = "--scenario stall,stall-rebalance,commit-rejected";
    judge(
        HTTP,
        "keeps-offsets-in-file mended",
        flags,
        0,
        &["it joins no group", "no commit to reject"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_poll_that_is_dropped_at_a_bad_record_shows_in_a_log() {
    let log = (r"--effects 'stdout:shipped (\d+)'", "-");
    judge(
        log,
        "drops-rest-of-poll lossy",
        "--scenario bad-record",
        3,
        &["cannot be parsed"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_read_is_not_an_effect() {
    twins(
        "gets-then-posts-gzip",
        OUTAGE,
        &["POST /shipments to {http} failed"],
    );
    judge(
        HTTP,
        "posts-if-missing mended",
        CRASH,
        1,
        &["No write was seen"],
    );
    let shipped = Mutex::new(String::new());
    let address = serve(move |line, body| {
        let mut shipped = shipped.lock().unwrap();
        *shipped += body;
        match line.strip_prefix("GET /shipments/") {
            Some(rest) if !shipped.contains(&rest[..15]) => 404,
            _ => 200,
        }
    });
    let effects = format!("--effects http:http://{address}");
    judge(
        (&effects, "{http}"),
        "posts-if-missing mended",
        "--claim exactly-once --scenario crash-aimed",
        0,
        &["HELD"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn compressed_bodies_and_http2_are_read() {
    judge(
        HTTP,
        "compresses-large-bodies mended",
        "--scenario bad-record",
        0,
        &["HELD"],
    );
    twins("speaks-http2", OUTAGE, &["POST /orders to {http} failed"]);
}

#[test]
#[ignore = "needs real Kafka"]
fn an_alert_is_no_dead_letter_and_a_repeat_is_no_second_effect() {
    twins("alerts-and-drops", OUTAGE, &["after 2 attempts"]);
    twins(
        "repeats-first-path",
        OUTAGE,
        &["another is missing: POST /shipments"],
    );
    judge(
        HTTP,
        "repeats-first-body lossy",
        OUTAGE,
        3,
        &["another is missing: POST /events"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_slow_service_gets_few_records() {
    let command = service("verdicts", "{http} slow mended");
    let flags = format!("{SHORT} --effects http --scenario stall --env START_SECONDS=1");
    let results = verify(&flags, &command, 0, &["HELD"]).results().0;
    assert!(
        results["scenarios"][0]["records"].as_u64() < Some(60),
        "{results}"
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn each_transactional_producer_commits_its_own_offsets() {
    let topic = ("--effects topic:{topic}-out", "{topic}-out");
    let command = service(
        "verdicts",
        &format!("{} two-transactional-producers mended", topic.1),
    );
    let flags = format!("{SHORT} {} --scenario unhindered", topic.0);
    let report = verify(&flags, &command, 0, &["HELD"]).read("out/report.md");
    assert!(
        !report.contains("committed past unprocessed records"),
        "{report}"
    );
}
