//! How programs are started, fed, named and compared.

use serde_json::Value;

use crate::kafka::shared;
use crate::services::{ROOT, service};
use crate::support::{Sandbox, run};
use crate::verify::expect;

const EXAMPLE: &str = "--scenario crash --quick --effects stdout:processed
    --env KAFKA_BROKERS={bootstrap} --env KAFKA_TOPIC={topic} --env KAFKA_GROUP={group}";
/// Reports 30 records without reading any.
pub const COUNT: &str = "exec >$COMMITBENCH_REPORT; n=0; while [ $n -lt 30 ]; do echo handled 0:$n; n=$((n+1)); sleep 0.02; done; sleep 600";

#[test]
#[ignore = "needs examples/build"]
fn a_client_that_the_embedded_broker_cannot_serve_is_sent_to_kafka() {
    let java = format!(
        "java -XX:-UsePerfData -cp \"{ROOT}/examples/java/target/classes:{ROOT}/examples/java/target/dependency/*\" example.Orders"
    );
    let go = format!("{ROOT}/examples/go/bin");
    let line = format!(
        "run --out out {EXAMPLE} --worker a={go}/franz-go --worker b={go}/sarama --worker 'c={java}'"
    );
    for trial in expect(&line, 1, &[]).results().trials() {
        assert!(
            trial["reason"]
                .as_str()
                .unwrap()
                .contains("Use --broker local"),
            "{trial}"
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_run_waits_for_the_session_that_kafka_go_asks_for() {
    let results = run(&format!(
        "{} {EXAMPLE} --worker a={ROOT}/examples/go/bin/kafka-go-safe",
        shared()
    ));
    assert!(results.figure("a", "/faults/0/recovery_seconds") > 20.0);
    assert_eq!(results.harm("a").1, 0);
}

#[test]
#[ignore = "needs real Kafka"]
fn named_programs_stand_side_by_side_and_in_a_comparison() {
    let flags = format!(
        "{} --scenario crash-aimed --quick --effects stdout:processed",
        shared()
    );
    let [safe, greedy] = ["plain", "greedy"].map(|kind| {
        service(
            "logs",
            &format!("{kind} session.timeout.ms=3000 heartbeat.interval.ms=300"),
        )
    });
    let line = format!("run --out out {flags} --worker 'safe={safe}' --worker 'greedy={greedy}'");
    let sandbox = expect(
        &line,
        0,
        &[
            "It is not known whether greedy can lose records",
            "Recommended: safe",
        ],
    );
    assert_eq!(sandbox.results().harm("safe").1, 0);
    for file in ["report.html", "summary.csv", "charts/summary.svg"] {
        let text = sandbox.read(&format!("out/{file}"));
        assert!(text.contains("safe") && text.contains("greedy"), "{file}");
    }
}

/// The one trial of `crash-aimed`, and the report.
fn aim_at(flags: &str, command: &str, status: i32) -> (Value, String) {
    let sandbox = Sandbox::new();
    let cluster = format!("{} --payload {ROOT}/examples/order.json", shared());
    sandbox
        .call(&format!(
            "run --out out {cluster} --scenario crash-aimed --quick {flags} --worker 'a={command}'"
        ))
        .expect(status, "");
    (
        sandbox.results().trials()[0].clone(),
        sandbox.read("out/report.md"),
    )
}

#[test]
#[ignore = "needs real Kafka"]
fn an_aimed_kill_finds_a_loss_in_rows_in_a_topic_and_in_requests() {
    let rows = "--store orders.db --effects 'sql:SELECT id FROM orders'";
    let (topic, http) = ("--effects topic:{topic}-out", "--effects http");
    let cases = [
        (rows, service("rows", "{store} orders auto"), "refuted"),
        (rows, service("rows", "{store} orders plain"), "confirmed"),
        (topic, service("relay", "{topic}-out unflushed"), "refuted"),
        (topic, service("relay", "{topic}-out flushed"), "confirmed"),
        (
            http,
            service("failures", "{http} unawaited-request lossy"),
            "refuted",
        ),
        (
            http,
            service("failures", "{http} unawaited-request mended"),
            "confirmed",
        ),
    ];
    std::thread::scope(|scope| {
        for (flags, command, verdict) in &cases {
            scope.spawn(move || {
                let (trial, _) = aim_at(flags, command, 0);
                assert_eq!(trial["verdict"], *verdict, "{command}: {trial}");
            });
        }
    });
}

#[test]
#[ignore = "needs real Kafka"]
fn a_log_that_lacks_lines_neither_meets_nor_misses_a_limit_on_losses() {
    let (trial, report) = aim_at(
        "--effects stdout:processed --max-lost 0",
        &service(
            "logs",
            "memory session.timeout.ms=3000 heartbeat.interval.ms=300",
        ),
        1,
    );
    assert!(
        trial["lines_missing"] == true && trial["verdict"].is_null(),
        "{trial}"
    );
    assert!(
        report.contains("It is not known whether a can lose records")
            && !report.contains("REFUTED"),
        "{report}"
    );
}

#[test]
fn a_comparison_names_the_programs_and_not_the_brokers_port() {
    let sandbox = Sandbox::new();
    for name in ["old", "new"] {
        let flags = "--scenario steady --runs 1 --partitions 1 --num-records 30";
        sandbox
            .call(&format!(
                "run --out {name} {flags} --worker '{name}=: {name}.py; {COUNT}'"
            ))
            .expect(0, "");
    }
    let said = sandbox
        .call("compare old new --out both --threshold 100%")
        .expect(0, "");
    assert!(
        said.stdout.contains("old.py") && said.stdout.contains("new.py"),
        "{said:?}"
    );
    assert!(!said.stderr.contains("set-ups differ"), "{said:?}");
}

#[test]
#[ignore = "needs kcat"]
fn records_hold_what_the_flags_say() {
    let seen = |flags: &str| {
        let sandbox = Sandbox::new();
        std::fs::write(sandbox.path("lines"), "\u{feff}é,{{id}}\r\nb,{{uuid}}\r\n").unwrap();
        let kcat = r#"kcat -C -u -b {bootstrap} -t {topic} -f "%k|%h|%s\n" | tee seen"#;
        let line = format!(
            r"run --out out --scenario steady --runs 1 --partitions 1 --num-records 300 --effects stdout:. {flags} --worker 'a={kcat}'"
        );
        sandbox.call(&line).expect(0, "");
        assert_eq!(sandbox.results().figure("a", "/handled"), 300.0);
        let text =
            String::from_utf8_lossy(&std::fs::read(sandbox.path("seen")).unwrap()).into_owned();
        Vec::from_iter(
            text.lines()
                .take(2)
                .map(|line| line.replace(|c: char| c.is_ascii_digit(), "")),
        )
    };
    assert_eq!(
        seen("--payload lines --key k-{{id}} --header type=order"),
        ["k-|type=order|é,", "k-|type=order|b,cbcbcbcb-cbcb-bcb-a-"]
    );
    let command = r#"--payload-cmd 'while read id; do printf "\377$id" | base64; done'"#;
    assert_eq!(seen(command)[0], ":||\u{fffd}");
}

#[test]
#[ignore = "needs kcat"]
fn a_payload_arrives_byte_for_byte_or_gets_a_question() {
    let sandbox = Sandbox::new();
    let kcat = r#"kcat -C -q -c 1 -b {bootstrap} -t {topic} -f %s >seen"#;
    let call = |file: &[u8], flags: &str| {
        std::fs::write(sandbox.path("payload"), file).unwrap();
        sandbox.call(&format!(
            "run --scenario steady --runs 1 --partitions 1 --num-records 30 --payload payload {flags} --worker 'a={kcat}; {COUNT}'"
        ))
    };
    let table = b"id,amount\r\n1,5\r\n";
    call(table, "").expect(2, "--payload-as whole");
    for (file, flags) in [
        (&b"\x0a\x04book\x10\x96\x01"[..], ""),
        (b"MSH|\x92\x8d\x95\xb6|\xe9  \rPID|1\r", ""),
        (table, "--payload-as whole"),
    ] {
        call(file, flags).expect(0, "");
        assert_eq!(std::fs::read(sandbox.path("seen")).unwrap(), file);
    }
}

#[test]
fn a_program_gets_its_settings_as_java_properties_and_secrets_stay_out_of_the_results() {
    let sandbox = Sandbox::new();
    let flags = "--scenario steady --runs 1 --partitions 1 --num-records 30 --env DB_PASSWORD=hunter-2-hunter --env TO={topic}";
    let program = format!("cp {{properties}} seen; echo $DB_PASSWORD $TO {{topic}} >env; {COUNT}");
    sandbox
        .call(&format!("run --out out {flags} --worker 'a={program}'"))
        .expect(0, "");
    let seen = java_properties::read(sandbox.read("seen").as_bytes()).unwrap();
    assert!(
        seen["bootstrap.servers"].starts_with("127.0.0.1:")
            && seen.contains_key("fetch.max.wait.ms"),
        "{seen:?}"
    );
    let env = sandbox.read("env");
    assert!(
        matches!(Vec::from_iter(env.split_whitespace())[..], ["hunter-2-hunter", a, b] if a == b),
        "{env}"
    );
    assert!(
        !sandbox.read("out/results.json").contains("hunter")
            && !sandbox.read("out/experiment.toml").contains("hunter")
    );
}

#[test]
fn flags_that_cannot_work_name_the_remedy() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("empty"), "\n").unwrap();
    std::fs::write(sandbox.path("plain"), "{}").unwrap();
    for (flags, words) in [
        ("--worker a=b", "name of its own"),
        ("--worker auto=b", "built-in"),
        ("--worker 'python3 a.py --b=c'", "NAME=COMMAND"),
        ("--effects log", "stdout:REGEX"),
        ("--effects stdout:(", "unclosed group"),
        ("--effects 'sql:SELECT 1'", "--store"),
        ("--effects topic:{topic}", "writes to"),
        ("--payload missing", "cannot read --payload"),
        ("--payload empty", "is empty"),
        ("--payload plain --key k", "no id"),
        ("--payload-cmd 'echo AAAA'", "one line for each"),
        ("--payload-cmd 'echo sorry >&2; false'", "sorry"),
    ] {
        sandbox
            .call(&format!("run --worker a=true {flags}"))
            .expect(2, words);
    }
    sandbox.await_nothing_left();
}
