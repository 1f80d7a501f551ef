//! Real Apache Kafka for the tests marked `ignore`. They fail, never skip, without it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;

use crate::support::{Said, Sandbox, signal};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        panic!("{name} is not set: run `scripts/kafka -- cargo test --release -- --ignored`")
    })
}

/// The broker that `scripts/kafka` keeps up.
pub fn address() -> String {
    variable("COMMITBENCH_BOOTSTRAP_SERVER")
}

pub fn shared() -> String {
    format!("--bootstrap-server {} --session-timeout 3s", address())
}

/// Runs one of Kafka's own tools, and returns what it printed.
pub fn tool(class: &str, address: &str, arguments: &str) -> String {
    let mut java = Command::new("java");
    java.args([
        "-XX:TieredStopAtLevel=1",
        "-cp",
        &variable("COMMITBENCH_KAFKA_CLASSPATH"),
        class,
        "--bootstrap-server",
        address,
    ]);
    Said::from(
        java.args(shlex::split(arguments).unwrap())
            .output()
            .unwrap(),
    )
    .expect(0, "")
    .stdout
}

pub fn topics_tool(arguments: &str) -> String {
    tool("org.apache.kafka.tools.TopicCommand", &address(), arguments)
}

pub fn groups_tool(arguments: &str) -> String {
    tool(
        "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
        &address(),
        arguments,
    )
}

/// A broker of the test's own, with settings of its own.
pub struct Private {
    child: Child,
    pub address: String,
}

impl Private {
    pub fn start(sandbox: &Sandbox, properties: &[String]) -> Self {
        let mut command = sandbox.command("serve");
        command.args(
            properties
                .iter()
                .map(|property| format!("--broker-property={property}")),
        );
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .expect("the broker started")
            .unwrap();
        Self {
            child,
            address: line.split_once('=').unwrap().1.replace('\'', ""),
        }
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        signal(self.child.id() as i32, Signal::INT);
        self.child.wait().unwrap();
    }
}
