//! Settings that are legal one by one, and a cluster that lends a single topic.

use crate::kafka::{address, shared, topics_tool};
use crate::support::{Sandbox, run};

const SMALL: &str = "--scenario steady --runs 1 --num-records 200";

#[test]
fn settings_that_java_allows_work_or_are_refused_by_name() {
    let results = run(&format!(
        "{SMALL} --strategy async -X acks=0 -X fetch.max.bytes=524288"
    ));
    assert_eq!(results.harm("async"), (0, 0));
    Sandbox::new()
        .call("run --dry-run --session-timeout 600s")
        .expect(2, "max.poll.interval.ms");
    for (text, named) in [
        (
            "session.timeout.ms=60000\nmax.poll.interval.ms=30000",
            "`max.poll.interval.ms` (c.properties, line 2)",
        ),
        (
            "linger.ms=5000\ndelivery.timeout.ms=1000",
            "`delivery.timeout.ms` (c.properties, line 2)",
        ),
        (
            "enable.idempotence=true\nacks=1",
            "`acks` (c.properties, line 2)",
        ),
    ] {
        let sandbox = Sandbox::new();
        std::fs::write(sandbox.path("c.properties"), text).unwrap();
        sandbox
            .call("run --dry-run --command-config c.properties")
            .expect(2, named);
    }
}

#[test]
fn a_database_is_contacted_only_when_it_is_used_and_well_named() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let server = listener.local_addr().unwrap();
    run(&format!(
        "{SMALL} --strategy async --store postgres://ann@{server}/db"
    ));
    let said = Sandbox::new()
        .call(&format!(
            "run --strategy external-store --store postgres://ann:a@hush@{server}/db"
        ))
        .expect(2, "%40");
    assert!(listener.accept().is_err() && !said.stderr.contains("hush"));
}

#[test]
#[ignore = "needs real Kafka"]
fn a_long_delivery_timeout_suits_a_transaction_and_java_checks_its_own_settings() {
    let results = run(&format!(
        "{} {SMALL} --strategy transactional -X delivery.timeout.ms=120000 --replication-factor 1",
        shared()
    ));
    assert_eq!(results.harm("transactional"), (0, 0));
    Sandbox::new()
        .call(&format!(
            "run {} {SMALL} --client java -X default.api.timeout.ms=soon",
            shared()
        ))
        .expect(2, "default.api.timeout.ms");
    Sandbox::new()
        .call(&format!("run {} {SMALL} --replication-factor 2", shared()))
        .expect(1, "Give a --replication-factor");
}

#[test]
#[ignore = "needs real Kafka"]
fn a_lent_topic_serves_run_after_run_until_someone_else_writes_to_it() {
    let topic = format!("lent-{}", std::process::id());
    let lent = format!("{} --topic {topic} --partitions 1", shared());
    let refused = |flags: &str, cause| {
        Sandbox::new()
            .call(&format!("run {lent} {SMALL} {flags}"))
            .expect(2, cause)
    };
    refused("", "has no topic");
    topics_tool(&format!("--create --topic {topic} --partitions 1"));
    refused("--partitions 2", "Give --partitions 1");

    let timed = run(&format!(
        "{lent} {SMALL} --scenario paced --throughput 500 --strategy async,transactional"
    ));
    let statuses = Vec::from_iter(timed.trials().iter().map(|trial| {
        (
            trial["strategy"] == "async",
            trial["handled"] == 200,
            trial["status"] == "unsupported",
        )
    }));
    assert!(
        statuses
            .iter()
            .all(|&(runs, is_whole, is_refused)| is_whole == runs && is_refused != runs),
        "{statuses:?}"
    );
    let exact = format!("{lent} --strategy sync-per-batch --num-records 300 --fault-at 150");
    assert_eq!(
        run(&format!("{exact} --scenario crash")).harm("sync-per-batch"),
        (50, 0)
    );
    assert_eq!(
        run(&format!("{exact} --scenario seek"))
            .harm("sync-per-batch")
            .1,
        0
    );

    let foreign = format!("echo 0:0 | kcat -P -b {} -t {topic} -k 0:0", address());
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &foreign])
            .status()
            .unwrap()
            .success()
    );
    refused("", "holds records that commitbench did not write");
    assert!(topics_tool("--list").lines().any(|name| name == topic));
}
