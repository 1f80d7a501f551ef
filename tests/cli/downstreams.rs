//! The error path: a downstream that stalls or fails.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use postgres::{Client, NoTls};

use crate::misjudged::serve;
use crate::services::{ROOT, service, verify};
use crate::support::{Sandbox, wait_for};

pub const SHORT: &str = "--stall 2s --auto-commit-interval 500ms";
pub const HTTP: (&str, &str) = ("--effects http", "{http}");
const TOPIC: (&str, &str) = ("--effects topic:{topic}-out", "{topic}-out");
pub const OUTAGE: &str = "--scenario downstream-fails";

/// Runs a service of tests/consumers/failures.py, given its flags and its sink.
#[track_caller]
pub fn judge(
    (effects, sink): (&str, &str),
    name: &str,
    flags: &str,
    status: i32,
    phrases: &[&str],
) -> Sandbox {
    let command = service(
        "failures",
        &format!("{sink} {name} auto.commit.interval.ms=300"),
    );
    verify(
        &format!("{SHORT} {effects} {flags}"),
        &command,
        status,
        phrases,
    )
}

/// The lossy one is refuted with these words, and its twin holds with those.
#[track_caller]
pub fn twins(
    (effects, sink): (&str, &str),
    name: &str,
    flags: &str,
    lossy: &[&str],
    mended: &[&str],
) {
    for (kind, status, phrases) in [("lossy", 3, lossy), ("mended", 0, mended)] {
        let effects = effects.replace("TABLE", &format!("{name}_{kind}").replace('-', "_"));
        judge(
            (&effects, sink),
            &format!("{name} {kind}"),
            flags,
            status,
            phrases,
        );
    }
}

fn store() -> String {
    std::env::var("COMMITBENCH_STORE").expect("run this under scripts/postgres")
}

fn rows_in(store: &str) -> String {
    format!("--store {store} --effects 'sql:SELECT id FROM TABLE'")
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

#[test]
#[ignore = "needs real Kafka"]
fn a_service_that_gives_up_on_an_api_is_told_after_how_many_tries() {
    twins(
        HTTP,
        "three-tries",
        OUTAGE,
        &["after 3 attempts in", "POST /orders to {http} failed"],
        &["HELD"],
    );
    let phrases = ["but another is missing", "after 1 attempt"];
    judge(HTTP, "second-call-unchecked lossy", OUTAGE, 3, &phrases);
    judge(
        HTTP,
        "unawaited-request lossy",
        "--scenario stall",
        3,
        &["had no response yet, the service committed past the record"],
    );
}

#[test]
#[ignore = "needs real Kafka and PostgreSQL"]
fn postgresql_is_stalled_at_each_step_and_failed() {
    let rows = (&*rows_in(&store()), "{store}");
    twins(
        rows,
        "logs-failed-insert",
        OUTAGE,
        &["to {store}", "The service's last error was: \"failed:"],
        &["exited by itself"],
    );
    twins(
        rows,
        "stores-before-commit",
        "--scenario stall",
        &["COMMIT to {store}"],
        &["{store} INSERT stores_before_commit_mended stall"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn sqlite_is_stalled_at_a_write_and_at_its_commit() {
    let rows = rows_in("orders.db");
    let of = |table| rows.replace("TABLE", table);
    let flags = "--scenario stall,downstream-fails";
    judge(
        (&of("stores_before_commit_lossy"), "{store}"),
        "stores-before-commit lossy",
        flags,
        3,
        &["its next COMMIT in SQLite"],
    );
    judge(
        (&of("reads_first_mended"), "orders.db"),
        "reads-first mended",
        flags,
        0,
        &["can only be locked"],
    );
}

#[test]
#[ignore = "needs real Kafka and Redis"]
fn any_store_is_reached_by_a_proxy_and_read_by_a_command() {
    let port = std::env::var("REDIS_PORT").expect("run this under scripts/redis");
    let flags = format!(
        "--downstream cache=127.0.0.1:{port} --effects 'command:redis-cli -h {{cache.host}} -p {{cache.port}} lrange {{topic}} 0 -1'"
    );
    twins(
        (&flags, "{cache}"),
        "swallows-redis-errors",
        OUTAGE,
        &["to {cache}", "retry until it works"],
        &["RPUSH"],
    );
    let direct = format!("127.0.0.1:{port}");
    let lossy = "swallows-redis-errors lossy";
    judge((&flags, &direct), lossy, OUTAGE, 3, &["to {cache}"]);
    let unseen = format!("{OUTAGE} --unrestricted-network");
    judge(
        (&flags, &direct),
        lossy,
        &unseen,
        1,
        &["None of its work came through"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn writes_to_an_output_topic_are_failed_and_its_new_partitions_are_read() {
    twins(
        TOPIC,
        "ignores-failed-delivery",
        OUTAGE,
        &["after 1 attempt"],
        &["the topic {topic}-out Produce write-error"],
    );
    judge(
        TOPIC,
        "grows-its-output mended",
        "--scenario unhindered",
        0,
        &["HELD"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_service_that_hangs_after_a_failure_is_restarted() {
    judge(
        HTTP,
        "hangs-after-failure mended",
        OUTAGE,
        0,
        &["had to be restarted"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_file_is_watched_and_the_verdict_says_that_nothing_was_stalled() {
    twins(
        ("--effects file:{topic}.txt", "{topic}.txt"),
        "appends-to-file",
        "--scenario unhindered,stall,stall-restart",
        &["REFUTED"],
        &["stall: commitbench cannot intercept", "Hanging requests"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn requests_are_passed_on_to_a_teams_own_server_and_count_only_if_it_takes_them() {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    let address = serve(|line, _| {
        let is_known = line.starts_with("POST /v1/orders ");
        TAKEN.fetch_add(is_known.into(), Ordering::Relaxed);
        if is_known { 201 } else { 404 }
    });
    let to = |path| format!("--effects http:http://me:hunter2-x@{address}{path}");
    let sandbox = judge(
        (&to("/v1"), "{http}"),
        "three-tries mended",
        OUTAGE,
        0,
        &["HELD"],
    );
    let handled = sandbox.results().0["scenarios"][0]["records"]
        .as_u64()
        .unwrap();
    assert!((1..=TAKEN.load(Ordering::Relaxed) as u64).contains(&handled));
    assert!(!sandbox.read("out/results.json").contains("hunter2"));
    judge(
        (&to("/v2"), "{http}"),
        "three-tries lossy",
        OUTAGE,
        1,
        &["was answered 404"],
    );
}

struct Stopped(Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs real Kafka, PostgreSQL and PgBouncer"]
fn nothing_of_anyone_elses_is_locked_and_no_setting_is_left_in_a_pool() {
    let (store, port, folder) = (store(), free_port(), tempfile::tempdir().unwrap());
    let mut owner = Client::connect(&store, NoTls).unwrap();
    let server_port = store.parse::<postgres::Config>().unwrap().get_ports()[0];
    let settings = folder.path().join("pgbouncer.ini");
    let text = format!(
        "[databases]\npostgres = host=127.0.0.1 port={server_port} user=commitbench\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n{}",
        if rustix::process::geteuid().is_root() {
            "user = nobody\n"
        } else {
            ""
        }
    );
    std::fs::write(&settings, text).unwrap();
    let mut pooler = Command::new("pgbouncer");
    pooler.env(
        "PATH",
        format!("{}:/usr/sbin", std::env::var("PATH").unwrap()),
    );
    let _pooler = Stopped(pooler.arg(settings).stderr(Stdio::null()).spawn().unwrap());
    let pooled = format!("postgres://commitbench@127.0.0.1:{port}/postgres");
    wait_for("PgBouncer", || Client::connect(&pooled, NoTls).is_ok());
    owner
        .batch_execute(
            "CREATE TABLE prices (amount INT); INSERT INTO prices VALUES (5);
             CREATE ROLE other LOGIN; GRANT ALL ON prices TO other; ALTER ROLE other SET lock_timeout = '1ms'",
        )
        .unwrap();
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let updates = scope.spawn(|| {
            let mut other =
                Client::connect(&store.replace("commitbench@", "other@"), NoTls).unwrap();
            while !is_over.load(Ordering::Relaxed) {
                other
                    .batch_execute("UPDATE prices SET amount = 5; SELECT pg_sleep(0.02)")
                    .unwrap();
            }
        });
        let judged = scope.spawn(|| {
            verify(
                &format!("{SHORT} --scenario stall --store {pooled} --effects 'sql:SELECT id FROM pooled JOIN prices USING (amount)'"),
                &service("rows", "{store} pooled auto"),
                3,
                &["REFUTED"],
            )
        });
        let judged = judged.join();
        is_over.store(true, Ordering::Relaxed);
        assert!(judged.is_ok() && updates.join().is_ok());
    });
    // Transactions that are open at once take every session of the pool.
    let mut clients = Vec::from_iter((0..10).map(|_| Client::connect(&pooled, NoTls).unwrap()));
    for client in &mut clients {
        client
            .batch_execute("BEGIN; INSERT INTO prices VALUES (6)")
            .unwrap();
    }
}

#[test]
#[ignore = "needs real Kafka and examples/build"]
fn spring_kafka_gives_a_record_up_after_ten_tries_unless_it_has_dead_letters() {
    let spring = |profiles: &str, scenario: &str, status, phrases: &[&str]| {
        let flags = format!(
            "--scenario {scenario} --effects http --env ORDERS_API={{http}} --env ORDERS_TOPIC={{topic}} \
             --env SPRING_KAFKA_BOOTSTRAP_SERVERS={{bootstrap}} --env SPRING_KAFKA_CONSUMER_GROUP_ID={{group}}"
        );
        let command = format!(
            "java -XX:-UsePerfData -jar {ROOT}/examples/spring-kafka/target/orders.jar --spring.profiles.active={profiles}"
        );
        verify(&flags, &command, status, phrases);
    };
    spring(
        "api",
        "downstream-fails --stall 8s",
        3,
        &["after 10 attempts", "DefaultErrorHandler"],
    );
    spring(
        "api,dead-letters",
        "downstream-fails --stall 8s",
        0,
        &["in topic:{topic}-dlt"],
    );
    spring("api,unawaited", "stall --stall 8s", 3, &["REFUTED"]);
    spring(
        "api",
        "bad-record --stall 8s",
        0,
        &["it skipped that record"],
    );
}

#[test]
fn a_downstream_that_is_wrongly_given_is_refused_with_the_remedy() {
    let closed = format!(
        "--broker embedded --downstream db=127.0.0.1:{} -- true {{db}}",
        free_port()
    );
    for (line, words) in [
        (
            "--downstream db=postgres://localhost:5432 -- true",
            "write NAME=HOST:PORT",
        ),
        (
            "--downstream topic=localhost:1 -- true",
            "the name `topic` is taken",
        ),
        (
            "--downstream a-b=localhost:1 --downstream a_b=localhost:2 -- true",
            "is taken",
        ),
        ("--effects stdout:x -- true {http}", "Add --effects http"),
        ("--effects stdout:x -- true {store}", "Add --store"),
        (
            "--effects http:localhost:80 -- true",
            "the server's whole URL",
        ),
        (
            "--effects file:a --dead-letters file:a -- true",
            "Give each its own",
        ),
        (
            "--store postgres:///db?host=/run/postgresql -- true {store}",
            "reached by TCP",
        ),
        (&closed, "Start it, or correct the address"),
    ] {
        Sandbox::new()
            .call(&format!("verify {line}"))
            .expect(2, words);
    }
}
