//! `verify` on services that know nothing of commitbench. Those under examples/ need examples/build.

use crate::kafka::address;
use crate::support::{Sandbox, python};
use crate::verify::expect;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const LOG: &str = r"--effects 'stdout:INFO processed order (\d+)'";

#[track_caller]
pub fn verify(flags: &str, command: &str, status: i32, phrases: &[&str]) -> Sandbox {
    let cluster = format!(
        "--bootstrap-server {} --payload {ROOT}/examples/order.json",
        address()
    );
    expect(
        &format!("verify --out out {cluster} {flags} -- {command}"),
        status,
        phrases,
    )
}

pub fn service(file: &str, arguments: &str) -> String {
    format!(
        "{} {ROOT}/tests/consumers/{file}.py {{bootstrap}} {{topic}} {{group}} {arguments}",
        python()
    )
}

/// These services commit twice a second.
const QUICK: &str = "--auto-commit-interval 500ms --stall 2s --scenario crash-aimed,stall";

#[test]
#[ignore = "needs real Kafka"]
fn a_spring_boot_service_is_judged_by_its_log() {
    let flags = r"--stall 3s --scenario stall,stall-restart,stall-rebalance --effects 'stdout:processed order (\d+)' --env ORDERS_TOPIC={topic}
        --env SPRING_KAFKA_BOOTSTRAP_SERVERS={bootstrap} --env SPRING_KAFKA_CONSUMER_GROUP_ID={group}";
    let service = format!(
        "java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -jar {ROOT}/examples/spring-kafka/target/orders.jar"
    );
    verify(flags, &service, 0, &["HELD", "stall-log"]);
    verify(
        &format!(
            "{} --env SPRING_PROFILES_ACTIVE=hand-off",
            flags.replace(",stall-restart,stall-rebalance", "")
        ),
        &service,
        1,
        &["COULD NOT TELL", "either a work queue"],
    );
}

fn judge_rows(store: &str) {
    let judge = |kind: &str, flags: &str, status, phrases: &[&str]| {
        let (kind, columns) = kind.split_once(' ').unwrap_or((kind, "id"));
        let table = format!("orders_{kind}_{status}");
        let flags = format!(
            "{QUICK} {flags} --store {store} --effects 'sql:SELECT {columns} FROM {table}'"
        );
        verify(
            &flags,
            &service("rows", &format!("{{store}} {table} {kind}")),
            status,
            phrases,
        );
    };
    judge(
        "idempotent",
        "--claim exactly-once",
        0,
        &["HELD", "no crash or restart duplicated"],
    );
    judge(
        "plain",
        "--claim exactly-once",
        3,
        &["REFUTED", "its effect happened twice"],
    );
    judge(
        "upsert",
        "--claim exactly-once",
        1,
        &["columns that the query does not select"],
    );
    judge(
        "upsert id,amount",
        "--claim exactly-once",
        3,
        &["REFUTED", "its row changed"],
    );
    judge("auto", "", 3, &["REFUTED", "was lost"]);
}

#[test]
#[ignore = "needs real Kafka and PostgreSQL"]
fn a_service_is_judged_by_its_rows_in_postgresql() {
    let store = std::env::var("COMMITBENCH_STORE").expect("run this under scripts/postgres");
    judge_rows(&store);
    verify(
        &format!(
            "{QUICK} --unrestricted-network --store {store} --effects 'sql:SELECT id FROM bypassed'"
        ),
        &service("rows", &format!("{store} bypassed plain")),
        1,
        &["COULD NOT TELL", "give it {store}", "not tried"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_service_is_judged_by_its_rows_in_sqlite() {
    judge_rows("orders.db");
}

#[test]
#[ignore = "needs real Kafka"]
fn a_service_is_judged_by_its_output_topic() {
    let judge = |kind: &str, flags: &str, status, phrases: &[&str]| {
        let flags = format!("{QUICK} {flags} --effects topic:{{topic}}-out");
        verify(
            &flags,
            &service("relay", &format!("{{topic}}-out {kind}")),
            status,
            phrases,
        );
    };
    judge(
        "transactional",
        "--claim exactly-once",
        0,
        &["HELD", "no crash or restart duplicated"],
    );
    judge(
        "flushed",
        "",
        0,
        &["HELD", "the worst crash or restart duplicated"],
    );
    judge("unflushed", "", 3, &["REFUTED", "wait for each send"]);
}

#[test]
#[ignore = "needs real Kafka"]
fn kafkas_verifiable_consumer_needs_no_adapter() {
    let classpath = std::env::var("COMMITBENCH_KAFKA_CLASSPATH").unwrap();
    let command = format!(
        "java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -cp '{classpath}' org.apache.kafka.tools.VerifiableConsumer --verbose \
         --bootstrap-server {{bootstrap}} --topic {{topic}} --group-id {{group}} --consumer.config {{properties}}"
    );
    verify(
        &format!("{QUICK} --effects stdout:record_data"),
        &command,
        0,
        &["HELD"],
    );
}

/// Java 4 uses the second version of transactions, which needs the latest requests to pass the proxy.
#[test]
#[ignore = "needs real Kafka"]
fn a_transactional_java_service_runs_behind_the_proxy() {
    let classpath = std::env::var("COMMITBENCH_KAFKA_CLASSPATH").unwrap();
    verify(
        "--scenario crash-aimed --stall 2s --claim exactly-once --effects topic:{topic}-out",
        &format!(
            "java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -cp '{classpath}' {ROOT}/tests/consumers/Relay.java {{properties}} {{topic}} {{topic}}-out"
        ),
        0,
        &["HELD"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn kcat_needs_no_adapter() {
    let kcat = r"kcat -u -b {bootstrap} -G {group} -f 'handled %k\n' {topic}";
    verify(
        "--scenario stall --stall 7s --effects 'stdout:handled (.+)'",
        kcat,
        3,
        &["REFUTED", "was lost"],
    );
    // It writes each line to the pipe in pieces, and outruns any backlog.
    verify(
        "--scenario crash,crash-aimed",
        &format!("sh -c \"{kcat} >$COMMITBENCH_REPORT\""),
        3,
        &["REFUTED"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_correct_service_is_never_refuted_for_the_way_that_it_logs() {
    let flags = format!("{QUICK} {LOG}");
    verify(
        &flags,
        &service("logs", "twice"),
        0,
        &["HELD", "up to 2 effects"],
    );
    let flags = flags.replace("crash-aimed,", "");
    for kind in ["buffer", "timer", "memory", "queue"] {
        verify(
            &flags,
            &service("logs", kind),
            1,
            &["COULD NOT TELL", "a logger's buffer or queue"],
        );
    }
    verify(
        &flags,
        &service("logs", "filter"),
        1,
        &["COULD NOT TELL", "drops or samples lines"],
    );
    let piped = format!("sh -c '{} | cat'", service("logs", "plain"));
    verify(
        &flags,
        &piped,
        1,
        &["COULD NOT TELL", "a logger's buffer or queue"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn several_consumers_are_followed_on_the_wire() {
    let flags = format!("{QUICK} {LOG} --consumers 2");
    verify(
        &flags,
        &service(
            "logs",
            "plain session.timeout.ms=3000 heartbeat.interval.ms=300",
        ),
        0,
        &["HELD"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_service_that_is_wrongly_set_up_gets_the_remedy() {
    let plain = service("logs", "plain");
    verify(
        "--effects stdout:shipped --stall 2s",
        &plain,
        1,
        &["No line of its output matched", "INFO processed order"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_slow_service_with_a_fixed_address_topic_and_group_runs_on_either_broker_of_our_own() {
    let service = service("logs", "plain").replace(
        "{bootstrap} {topic} {group}",
        "kafka.test:9092 orders billing",
    );
    let line = format!("verify --out out {QUICK} {LOG} -- sh -c 'sleep 2; {service}'");
    expect(&line, 0, &["HELD"]);
    let short = " plain session.timeout.ms=1500 heartbeat.interval.ms=200";
    let embedded = line.replace(
        "verify",
        "verify --broker embedded --topic orders --group billing",
    );
    expect(&embedded.replace(" plain", short), 0, &["HELD"]);
}
