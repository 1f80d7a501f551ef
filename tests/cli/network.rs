//! Services that keep their own configuration, and what they can reach.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use postgres::{Client, NoTls};

use crate::kafka::address;
use crate::misjudged::serve;
use crate::services::{ROOT, verify};
use crate::support::{Said, Sandbox, python};

pub const QUICK: &str =
    "--stall 2s --auto-commit-interval 300ms --scenario crash --effects stdout:done";

pub fn fixed(habits: &str) -> String {
    format!("{} {ROOT}/tests/consumers/fixed.py {habits}", python())
}

/// Runs commitbench under another command.
fn under(wrapper: &str, sandbox: &Sandbox, line: &str) -> Said {
    let (own, mut command) = (sandbox.command(line), Command::new("env"));
    command
        .args(shlex::split(wrapper).unwrap())
        .arg(own.get_program())
        .args(own.get_args());
    command
        .current_dir(sandbox.path("."))
        .env("TMPDIR", sandbox.path("tmp"));
    Said::from(command.output().unwrap())
}

/// As a user who may do nothing special, but for reading the checkout wherever it is.
pub fn unprivileged(sandbox: &Sandbox, line: &str) -> Said {
    let wrapper = match rustix::process::geteuid().is_root() {
        true => {
            "setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +dac_override --ambient-caps +dac_override"
        }
        false => "",
    };
    under(wrapper, sandbox, line)
}

fn line(flags: &str, habits: &str) -> String {
    format!(
        "verify --bootstrap-server {} {QUICK} {flags} -- {}",
        address(),
        fixed(habits)
    )
}

fn judge(flags: &str, habits: &str) -> Said {
    let sandbox = Sandbox::new();
    let said = unprivileged(&sandbox, &line(flags, habits));
    sandbox.await_nothing_left();
    said
}

#[test]
#[ignore = "needs real Kafka"]
fn an_api_that_no_flag_names_gets_nothing_and_each_flag_that_is_printed_works() {
    static REQUESTS: AtomicUsize = AtomicUsize::new(0);
    let api = serve(|_, _| {
        REQUESTS.fetch_add(1, Relaxed);
        200
    });
    let (port, by_name) = (api.port(), "calls=http://api.test:8080/orders");
    let direct = format!("calls=http://{api}/orders");
    judge("", &direct).expect(2, &format!("localhost:{port} (HTTP)"));
    judge("", by_name).expect(2, "--effects http://api.test:8080 ");
    let line = format!(
        "run --bootstrap-server {} --scenario steady --quick --effects stdout:done --worker 'a=sh -c \"{}\"'",
        address(),
        fixed(&direct)
    );
    Sandbox::new()
        .call(&line)
        .expect(2, &format!("--allow localhost:{port} "));
    judge(&format!("--downstream localhost:{port}=none"), &direct).expect(0, "");
    assert_eq!(REQUESTS.load(Relaxed), 0);

    let said = judge(&format!("--allow localhost:{port}"), &direct).expect(0, "");
    assert!(
        said.stdout.contains("which --allow lets it reach"),
        "{said:?}"
    );
    assert!(REQUESTS.swap(0, Relaxed) > 0);

    // It swallows its API's errors.
    let said = judge(
        "--effects http://api.test:8080 --scenario downstream-fails",
        by_name,
    )
    .expect(3, "");
    assert!(said.stdout.contains("api.test:8080"), "{said:?}");
    judge(&format!("--downstream api.test:8080={api}"), by_name).expect(0, "");
    assert!(REQUESTS.load(Relaxed) > 0);
}

#[test]
#[ignore = "needs real Kafka"]
fn datagrams_and_unix_sockets_need_a_flag_too() {
    let (statsd, folder) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Sandbox::new());
    let (at, path) = (statsd.local_addr().unwrap(), folder.path("agent.sock"));
    let agent = UnixListener::bind(&path).unwrap();
    let habits = format!("counts={at} tells={}", path.display());
    let said = judge("", &habits).expect(2, &format!("localhost:{} (UDP)", at.port()));
    said.expect(2, &format!("--allow {}", path.display()));
    judge(&format!("--downstream {at}=none"), &format!("counts={at}")).expect(0, "");
    statsd
        .set_nonblocking(true)
        .and(agent.set_nonblocking(true))
        .unwrap();
    assert!(statsd.recv(&mut [0]).is_err() && agent.accept().is_err());
}

#[test]
#[ignore = "needs real Kafka and PostgreSQL"]
fn an_inherited_database_gets_no_row_unless_it_is_the_store() {
    let store = std::env::var("COMMITBENCH_STORE").expect("run this under scripts/postgres");
    let production = store.replace("/postgres", "/production");
    let server = store.split(['@', '/']).nth(3).unwrap();
    let mut owner = Client::connect(&store, NoTls).unwrap();
    owner.batch_execute("CREATE DATABASE production").unwrap();
    let mut other = Client::connect(&production, NoTls).unwrap();
    for client in [&mut owner, &mut other] {
        client
            .batch_execute("CREATE TABLE inherited (id INT)")
            .unwrap();
    }
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    let judge = |url: &str, flags: &str| {
        let flags = format!(
            "--key {{{{id32}}}} --store {store} --effects 'sql:SELECT id FROM inherited' --scenario stall {flags}"
        );
        under(
            &format!("DATABASE_URL={url}"),
            &Sandbox::new(),
            &line(&flags, "inserts=inherited int32"),
        )
    };

    let port = elsewhere.local_addr().unwrap().port();
    judge(&format!("postgres://me@127.0.0.1:{port}/orders"), "")
        .expect(2, &format!("--downstream localhost:{port}="));
    assert!(elsewhere.set_nonblocking(true).is_ok() && elsewhere.accept().is_err());
    judge(&production, "").expect(2, "the database `production`");
    assert_eq!(
        other.query("SELECT id FROM inherited", &[]).unwrap().len(),
        0
    );

    judge(&store, "").expect(0, "");
    let said = judge(
        &store.replace(server, "db.test:5432"),
        &format!("--downstream db.test:5432={server}"),
    );
    assert!(said.expect(0, "").stdout.contains("INSERT inherited"));
}

#[test]
#[ignore = "needs real Kafka"]
fn copies_have_a_port_and_a_folder_each_and_share_the_memory() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let habits = format!(
        "listens={} locks={{dir}} megabytes=400",
        taken.local_addr().unwrap()
    );
    let line = line("--scenario unhindered,stall", &habits);
    let said = unprivileged(&Sandbox::new(), &line).expect(0, "4 trials, ");
    assert!(
        !said.stderr.contains("again, alone") && !said.stderr.contains(" 1 at a time"),
        "{said:?}"
    );

    let (sandbox, real) = (
        Sandbox::new(),
        std::fs::read_to_string("/proc/meminfo").unwrap(),
    );
    let available = regex::Regex::new(r"MemAvailable: +\d+").unwrap();
    std::fs::write(
        sandbox.path("meminfo"),
        &*available.replace(&real, "MemAvailable: 1400000"),
    )
    .unwrap();
    let wrapper = r#"unshare --map-root-user --mount sh -c 'mount --bind meminfo /proc/meminfo && exec "$@"' sh"#;
    under(wrapper, &sandbox, &line).expect(0, "2 at a time, as memory is short");
}

#[test]
#[ignore = "needs real Kafka"]
fn the_input_is_learnt_from_the_subscription_or_asked_for() {
    judge("", "topics=orders,orders-retry").expect(0, "");
    judge("", "topics=orders,refunds").expect(2, "--topic orders\n    --topic refunds");
    let said = judge("--topic refunds", "topics=orders,refunds").expect(0, "");
    assert!(
        said.stdout
            .contains("The topic orders, which it also reads"),
        "{said:?}"
    );
    judge("--topic ord.eu", "topics=^ord.*").expect(0, "");
}

#[test]
#[ignore = "needs real Kafka"]
fn offsets_that_another_trial_left_are_never_taken_for_a_loss() {
    judge("", "remembers=.").expect(2, "keeps offsets outside Kafka");
    judge("--scenario unhindered,no-offsets,backlog", "skips=.").expect(0, "");
    judge("", "remembers={dir}").expect(0, "");
}

#[test]
#[ignore = "needs real Kafka"]
fn where_the_kernel_does_not_allow_it_the_service_starts_only_by_a_flag() {
    let (sandbox, wrapper) = (
        Sandbox::new(),
        format!("{} {ROOT}/tests/consumers/listening.py", python()),
    );
    under(&wrapper, &sandbox, "verify -- touch started").expect(2, "add --unrestricted-network");
    assert!(!sandbox.path("started").exists());
    let said = under(
        &wrapper,
        &sandbox,
        &line("--unrestricted-network", "broker={bootstrap}"),
    );
    assert!(
        said.expect(0, "")
            .stdout
            .contains("--unrestricted-network hides")
    );
}

/// Each example has its broker, topic, group, API and listening port in its own configuration.
#[test]
#[ignore = "needs real Kafka and examples/build"]
fn services_in_four_languages_need_no_placeholder() {
    let flags = "--effects http://shipping.test:8080 --scenario downstream-fails,crash --stall 8s --skip 429,500,reset";
    let spring = format!(
        "java -XX:-UsePerfData -jar {ROOT}/examples/spring-kafka/target/orders.jar --spring.profiles.active=api,fixed"
    );
    for (lossy, mend) in [
        (
            format!("{} {ROOT}/examples/python/ship.py", python()),
            " forever",
        ),
        (format!("{ROOT}/examples/go/bin/ship"), " forever"),
        (format!("node {ROOT}/examples/kafkajs/ship.js"), " forever"),
        (spring, ",dead-letters"),
    ] {
        verify(flags, &lossy, 3, &["to shipping.test:8080 failed"]);
        verify(flags, &(lossy + mend), 0, &["HELD"]);
    }
}

#[test]
fn an_address_that_is_wrongly_given_is_refused_with_the_remedy() {
    for (flags, words) in [
        ("--allow db.test", "write HOST:PORT"),
        ("--downstream db.test:5432", "write HOST:PORT=TARGET"),
        ("--downstream db=none", "write HOST:PORT=TARGET"),
        (
            "--downstream localhost:1=none --allow 127.0.0.1:1",
            "is named twice",
        ),
        ("--effects https://api.test", "does not speak TLS"),
        ("--effects http://api.test/v1", "with no path"),
        (
            "--effects http://api.test --unrestricted-network",
            "goes straight there",
        ),
        (
            "--downstream db.test:1=localhost:1 --allow localhost:1",
            "Drop its --allow",
        ),
        ("--port 9092", "leave it out"),
    ] {
        for line in [
            format!("verify {flags} -- true"),
            format!("run --worker a=true {flags}"),
        ] {
            Sandbox::new().call(&line).expect(2, words);
        }
    }
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("old.toml"), "port = 9092\npartitions = 3").unwrap();
    sandbox
        .call("verify --config old.toml --dry-run -- true")
        .expect(0, "");
    sandbox
        .call("run --config old.toml --dry-run --worker a=true")
        .expect(0, "");
}
