//! What a design review asks for: bulk sinks, both clients, one screen, and settings to paste.

use std::process::Command;

use serde_json::Value;

use crate::kafka;
use crate::rates::answer;
use crate::services::ROOT;
use crate::support::{CORE, Results, Said, Sandbox, run};

const BUFFERED: &str = "--flush-time 20ms --batch-size 50 --partitions 1";

fn a_buffer_is_done_only_once_it_is_flushed(cluster: &str) {
    let exact = format!(
        "{cluster} {BUFFERED} --scenario crash --num-records 160 --fault-at 120 --auto-commit-interval 60s"
    );
    // Before the flush, the buffer is simply read again. After it, the whole of it is repeated.
    for (point, expected) in [
        ("before-handle", [100, 0, 0]),
        ("after-handle", [150, 1, 50]),
        ("after-commit", [150, 0, 0]),
    ] {
        let results = run(&format!(
            "{exact} --crash-point {point} --strategy auto,sync-per-message,sync-per-batch"
        ));
        for (strategy, duplicates) in CORE.into_iter().zip(expected) {
            assert_eq!(
                results.harm(strategy),
                (duplicates, 0),
                "{strategy} {point}"
            );
        }
    }
    let results = run(&format!(
        "{cluster} {BUFFERED} --strategy async,async-with-sync-on-close --scenario steady --rtt 2ms --runs 1 --num-records 160"
    ));
    for (strategy, commits) in [("async", 4.0), ("async-with-sync-on-close", 5.0)] {
        assert_eq!(
            results.figure(strategy, "/wire_commits/acknowledged"),
            commits
        );
        assert_eq!(results.figure(strategy, "/handled"), 160.0);
    }

    let timer = "--strategy auto --scenario steady --runs 1 --num-records 800 --rtt 2ms --auto-commit-interval 5ms";
    let at_risk =
        run(&format!("{cluster} {BUFFERED} {timer}")).figure("auto", "/every_crash/worst_lost");
    // More than the record in hand, and at most the buffer.
    assert!((2.0..=50.0).contains(&at_risk), "{at_risk}");
    let sandbox = Sandbox::new();
    let aimed = "--strategy auto --scenario crash-aimed --runs 1 --auto-commit-interval 230ms";
    let text = answer(&sandbox, &format!("{cluster} {BUFFERED} {aimed}"), 0);
    assert!(
        text.contains("can lose") && sandbox.results().harm("auto").1 > 0,
        "{text}"
    );
    assert!(sandbox.read("out/charts/loss.svg").contains(" lost"));
}

#[test]
fn auto_commit_loses_whole_buffers() {
    a_buffer_is_done_only_once_it_is_flushed("");
}

#[test]
#[ignore = "needs real Kafka"]
fn auto_commit_loses_whole_buffers_on_java_too() {
    a_buffer_is_done_only_once_it_is_flushed(&format!("{} --client java", kafka::shared()));
}

#[test]
#[ignore = "needs real Kafka"]
fn java_takes_every_workload_flag() {
    let shape = format!(
        "{} --client rust,java --strategy sync-per-batch --scenario steady --runs 1 --partitions 1 --num-records 200",
        kafka::shared()
    );
    let both = |flags: &str, pointer: &str| -> Vec<Value> {
        let results = run(&format!("{shape} {flags}"));
        assert!(
            results
                .trials()
                .iter()
                .all(|trial| trial["handled"] == 200 && trial["duplicates"] == 0)
        );
        results
            .trials()
            .iter()
            .map(|trial| trial.pointer(pointer).unwrap().clone())
            .collect()
    };
    assert_eq!(
        both(
            "--read-ahead 7 --batch-size 40 --handler-threads 4",
            "/commits/acknowledged"
        ),
        [5, 5]
    );
    for commits in both(
        "--batch-size 1000 --commit-interval 20ms",
        "/commits/acknowledged",
    ) {
        assert!(commits.as_u64() >= Some(5), "{commits}");
    }
    for longest in both("--handler-tail 5%:80ms", "/latency_ns/per_record/max") {
        assert!(longest.as_u64() >= Some(70_000_000), "{longest}");
    }
}

#[test]
fn a_quick_look_fills_one_screen() {
    let sandbox = Sandbox::new();
    let said = sandbox.call("run --out out --quick").expect(0, "");
    let rows = said.stdout.lines().filter(|line| {
        CORE.iter()
            .any(|name| line.starts_with(&format!("  {name}  ")))
    });
    let filled = rows.filter(|row| {
        !["n/a", "too short", "not seen"]
            .iter()
            .any(|gap| row.contains(gap))
    });
    assert_eq!(filled.count(), 5, "{}", said.stdout);
    assert!(said.stdout.lines().count() <= 30, "{}", said.stdout);
    assert!(
        sandbox
            .read("out/charts/summary.svg")
            .contains(r#"width="960" height="540""#)
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn survivors_share_the_limit_only_if_they_repeat() {
    let flags = "--tune --strategy sync-per-batch,commit-on-revoke --scenario steady --consumers 3 --handler-time 5ms --rtt 10ms \
                 --max-duplicates 90 --runs 1 --duration 2s";
    let sandbox = Sandbox::new();
    answer(
        &sandbox,
        &format!("{} {flags} --membership eager", kafka::shared()),
        0,
    );
    let results = sandbox.results().0;
    let batches = Vec::from_iter(
        results["cells"].as_array().unwrap()[1..]
            .iter()
            .map(|cell| &cell["workload"]["batch_size"]),
    );
    assert_eq!(batches, [30, 90]);
}

/// The block of the report that starts with these words, if it has one.
fn pasted<'a>(report: &'a str, start: &str) -> Option<&'a str> {
    report[report.find(start)?..].split("```").next()
}

fn tool(sandbox: &Sandbox, line: &str) {
    let mut shell = Command::new("sh");
    Said::from(
        shell
            .args(["-c", line])
            .current_dir(sandbox.path(""))
            .output()
            .unwrap(),
    )
    .expect(0, "");
}

#[test]
#[ignore = "needs real Kafka and examples/build"]
fn the_text_for_spring_gives_the_same_commits_on_the_wire() {
    let shape = format!(
        "{} --scenario steady --runs 1 --partitions 1 --num-records 120 --batch-size 20 --handler-time 2ms --payload {ROOT}/examples/order.json",
        kafka::shared()
    );
    let commits = |results: &Results, name| results.figure(name, "/wire_commits/acknowledged");
    for (strategy, flags) in [
        ("sync-per-message", "--client java --rtt 2ms"),
        (
            "sync-per-batch",
            "--client java --request-fault OffsetCommit:delay=400ms",
        ),
        (
            "async",
            "--client java --request-fault OffsetCommit:delay=400ms",
        ),
        ("sync-per-interval", "--rtt 2ms --commit-interval 60s"),
    ] {
        let (ours, spring) = (Sandbox::new(), Sandbox::new());
        answer(&ours, &format!("{shape} {flags} --strategy {strategy}"), 0);
        let report = ours.read("out/report.md");
        std::fs::write(
            spring.path("application.properties"),
            pasted(&report, "# Spring Kafka").unwrap(),
        )
        .unwrap();
        tool(
            &spring,
            &format!(
                "java -Djarmode=tools -jar {ROOT}/examples/spring-kafka/target/orders.jar extract --destination app"
            ),
        );
        if let Some(bean) = pasted(&report, "// Spring Kafka") {
            let imports = ["context.annotation", "kafka.config", "kafka.listener"]
                .map(|package| format!("import org.springframework.{package}.*;"));
            let source = format!(
                "package example; {} @Configuration class Pasted {{\n{bean}}}",
                imports.concat()
            );
            std::fs::write(spring.path("Pasted.java"), source).unwrap();
            tool(&spring, "javac -cp app/orders.jar -d pasted Pasted.java");
        }
        let service = r"--worker 'spring=java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -cp app/orders.jar:pasted example.Orders' --effects 'stdout:processed order (\d+)'
            --env ORDERS_TOPIC={topic} --env SPRING_KAFKA_BOOTSTRAP_SERVERS={bootstrap} --env SPRING_KAFKA_CONSUMER_GROUP_ID={group}";
        let flags = flags
            .replace("--client java", "")
            .replace("--commit-interval 60s", "");
        answer(&spring, &format!("{shape} {flags} {service}"), 0);
        let (ours, spring) = (ours.results(), spring.results());
        assert_eq!(
            commits(&spring, "spring"),
            commits(&ours, strategy),
            "{strategy}"
        );
        // Only commits that do not block can queue behind each other.
        let queued =
            |results: &Results, name| results.figure(name, "/latency_ns/wire_commit/max") > 1e9;
        assert!(strategy != "async" || queued(&spring, "spring") && queued(&ours, strategy));
    }
}
