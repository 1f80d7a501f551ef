//! A user's program, and the topics that it is lent, on a cluster that others use.

use std::process::{Child, Command};

use crate::kafka::{self, Private, address, groups_tool, shared, topics_tool};
use crate::network::{QUICK, fixed, unprivileged};
use crate::services::ROOT;
use crate::support::{Sandbox, python, wait_for};

const OFFSETS_TOOL: &str = "org.apache.kafka.tools.GetOffsetShell";

#[test]
#[ignore = "needs real Kafka"]
fn a_program_touches_nothing_on_the_cluster_whatever_it_names() {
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

    // The cluster's own address, topic and group are in its code, and so is that of a second producer.
    let service = fixed(&format!("broker={at} mirrors={at}"));
    for cluster in [at.clone(), address()] {
        let line = format!("verify --bootstrap-server {cluster} {QUICK} -- {service}");
        let said = unprivileged(&Sandbox::new(), &line).expect(0, "");
        assert!(said.stdout.contains("went to topic:mirrored"), "{said:?}");
    }
    let line = format!(
        "run --bootstrap-server {at} --scenario steady --quick --effects stdout:done --worker 'a={service}'"
    );
    Sandbox::new().call(&line).expect(0, "");

    let (sandbox, intruder) = (
        Sandbox::new(),
        format!("{} {ROOT}/tests/consumers/intruder.py", python()),
    );
    let said = sandbox.call(&format!(
        "verify --bootstrap-server {at} {QUICK} -- {intruder} {at} orders"
    ));
    assert!(sandbox.path("done").exists(), "{said:?}");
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
    for kind in ["classic", "consumer", "stopped"] {
        let name = format!("{kind}-{}", std::process::id());
        topics_tool(&format!("--create --topic {name} --partitions 1"));
        let _reader = (kind != "stopped").then(|| {
            let mut reader = Command::new(python());
            reader.arg(format!("{ROOT}/tests/consumers/intruder.py"));
            let reader = Reader(reader.args([&address(), &name, kind]).spawn().unwrap());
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
                "verify --bootstrap-server {} --topic {name} --partitions 1 -- true",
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
