//! A user's program, and the topics that it is lent, on a cluster that others use.

use std::process::{Child, Command};

use crate::kafka::{self, Private, address, groups_tool, shared, topics_tool};
use crate::services::{ROOT, service};
use crate::support::{Sandbox, python, wait_for};

const OFFSETS_TOOL: &str = "org.apache.kafka.tools.GetOffsetShell";

#[test]
#[ignore = "needs real Kafka"]
fn a_program_is_stopped_before_it_touches_what_is_not_the_runs() {
    let home = Sandbox::new();
    let kafka = Private::start(&home, &["auto.create.topics.enable=true".into()]);
    let at = &kafka.address;
    let fill = format!("seq 5 | kcat -P -b {at} -t orders");
    assert!(
        Command::new("sh")
            .args(["-c", &fill])
            .status()
            .unwrap()
            .success()
    );
    let groups = |words| {
        kafka::tool(
            "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
            at,
            words,
        )
    };
    groups("--reset-offsets --group orders --topic orders --to-earliest --execute");
    let state = || {
        (
            kafka::tool(OFFSETS_TOOL, at, "--exclude-internal-topics"),
            groups("--describe --all-groups"),
        )
    };
    let before = state();
    let both = "join the group `orders` and read the topic `orders`";
    for (deed, words) in [
        ("hard-coded", both),
        ("hard-coded-848", both),
        ("read", "read the topic `orders`"),
        ("commit", "commit in the group `orders`"),
        ("write", "write to the topic `orders`"),
        ("write-missing", "make the topic `orders-missing`"),
        ("fence", "take over the transactional id `orders`"),
        ("make", "make the topic `orders-missing`"),
        ("delete", "delete the topic `orders`"),
        ("truncate", "delete records of the topic `orders`"),
        ("delete-group", "delete the group `orders`"),
        ("configure", "send AlterConfigs"),
    ] {
        let (sandbox, program) = (
            Sandbox::new(),
            service("intruder", &format!("{deed} orders")),
        );
        sandbox
            .call(&format!(
                "verify --bootstrap-server {at} --effects stdout:done -- {program}"
            ))
            .expect(
                2,
                &format!("the program tried to {words}. That was stopped"),
            );
        assert!(!sandbox.path("read").exists(), "{deed}");
    }
    // A timed trial of a program that reports for itself needs the proxy for nothing else.
    let program = service("intruder", "hard-coded orders");
    Sandbox::new()
        .call(&format!(
            "run --bootstrap-server {at} --scenario steady --worker 'a={program}'"
        ))
        .expect(2, both);
    Sandbox::new()
        .call(&format!(
            "verify --bootstrap-server {at} --env BROKERS={at} -- {program}"
        ))
        .expect(2, "Give it {bootstrap}");
    assert_eq!(state(), before);
}

struct Reader(Child);

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_lent_topic_that_another_group_reads_is_refused_before_anything_is_written() {
    for kind in ["hard-coded", "hard-coded-848", "stopped"] {
        let name = format!("{kind}-{}", std::process::id());
        topics_tool(&format!("--create --topic {name} --partitions 1"));
        let _reader = (kind != "stopped").then(|| {
            let mut reader = Command::new(python());
            reader.arg(format!("{ROOT}/tests/consumers/intruder.py"));
            let reader = Reader(
                reader
                    .args([&address(), "-", "-", kind, &name])
                    .spawn()
                    .unwrap(),
            );
            wait_for("the group", || {
                groups_tool("--list --state stable").contains(&name)
            });
            reader
        });
        if kind == "stopped" {
            groups_tool(&format!(
                "--reset-offsets --group {name} --topic {name} --to-earliest --execute"
            ));
        }
        for line in [
            format!("run {} --topic {name} --partitions 1", shared()),
            format!(
                "verify --bootstrap-server {} --effects topic:{name} -- true",
                address()
            ),
        ] {
            Sandbox::new()
                .call(&line)
                .expect(2, &format!("the group `{name}` reads {name}"));
        }
        let end = kafka::tool(OFFSETS_TOOL, &address(), &format!("--topic {name}"));
        assert_eq!(end.trim(), format!("{name}:0:0"));
    }
}
