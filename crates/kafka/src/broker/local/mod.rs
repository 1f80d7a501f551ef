//! Apache Kafka on this machine: KRaft nodes on loopback ports, in a temporary folder.

pub mod config;
pub mod distribution;

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::client::settings::Properties;
use commitbench_core::os::process::Process;
use commitbench_core::os::scratch::Scratch;
use commitbench_core::os::{interrupt, java, locked, say};
use config::Ports;
use distribution::Distribution;

const START_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Clone)]
pub struct Options {
    pub brokers: usize,
    pub version: Option<String>,
    pub overrides: Properties,
    /// Whether anything will be timed, so that its JVM must be warmed up first.
    pub is_timed: bool,
}

pub struct Local {
    pub distribution: Distribution,
    ports: Vec<Ports>,
    /// By index, which is the node's id less one. Dropping one kills it.
    nodes: Mutex<Vec<Option<Process>>>,
    scratch: Scratch,
}

pub fn jvm_options() -> Vec<&'static str> {
    [
        vec![
            "-Xms512m",
            "-Xmx1g",
            "-XX:+UseG1GC",
            "-XX:MaxGCPauseMillis=20",
        ],
        java::common_options(),
    ]
    .concat()
}

impl Local {
    /// Returns once every node accepts connections.
    pub fn start(options: &Options, session: Duration) -> Result<Self> {
        let distribution = Distribution::find(options.version.as_deref())?;
        say(format_args!(
            "Starting Apache Kafka {}",
            distribution.version
        ));
        // Held until the JVMs start, so that nothing else is given these ports meanwhile.
        let held = (0..2 * options.brokers)
            .map(|_| TcpListener::bind("127.0.0.1:0"))
            .collect::<Result<Vec<_>, _>>()?;
        let ports = held.chunks(2).map(|pair| {
            Ok(Ports {
                client: pair[0].local_addr()?.port(),
                controller: pair[1].local_addr()?.port(),
            })
        });
        let local = Self {
            distribution,
            ports: ports.collect::<Result<_>>()?,
            nodes: Mutex::new((0..options.brokers).map(|_| None).collect()),
            scratch: Scratch::new()?,
        };
        local.format(session, &options.overrides)?;
        drop(held);
        local.start_nodes()?;
        Ok(local)
    }

    pub fn address(&self) -> String {
        let addresses: Vec<String> = self
            .ports
            .iter()
            .map(|ports| format!("127.0.0.1:{}", ports.client))
            .collect();
        addresses.join(",")
    }

    fn path(&self, index: usize, extension: &str) -> PathBuf {
        self.scratch
            .path()
            .join(format!("node-{}.{extension}", index + 1))
    }

    fn java(&self) -> Command {
        let mut java = self.distribution.java();
        java.current_dir(self.scratch.path()).args(jvm_options());
        java
    }

    fn format(&self, session: Duration, overrides: &Properties) -> Result<()> {
        let cluster_id =
            BASE64_URL_SAFE_NO_PAD.encode(format!("commitbench{:05}", self.ports[0].controller));
        let mut tools = Vec::new();
        for index in 0..self.ports.len() {
            let settings = config::node(
                index,
                &self.ports,
                &self.path(index, "data"),
                session,
                overrides,
            );
            let file = self.path(index, "properties");
            java_properties::write(
                std::fs::File::create(&file)?,
                &settings.into_iter().collect(),
            )?;
            let mut tool = self.java();
            tool.args(["kafka.tools.StorageTool", "format", "-t", &cluster_id, "-c"])
                .arg(file);
            tools.push(Process::spawn(&mut tool, b"", &self.path(index, "log"))?);
        }
        tools
            .iter_mut()
            .try_for_each(|tool| tool.succeed(START_TIMEOUT))
            .context("Kafka refused its settings; check --broker-property")
    }

    pub fn kill_node(&self, id: i32) {
        if let Some(node) = locked(&self.nodes).get_mut((id - 1) as usize) {
            *node = None;
        }
    }

    /// Starts whichever nodes are not running.
    pub fn start_nodes(&self) -> Result<()> {
        let mut nodes = locked(&self.nodes);
        for (index, node) in nodes
            .iter_mut()
            .enumerate()
            .filter(|(_, node)| node.is_none())
        {
            let mut kafka = self.java();
            kafka.arg("kafka.Kafka").arg(self.path(index, "properties"));
            *node = Some(Process::spawn(&mut kafka, b"", &self.path(index, "log"))?);
        }
        let serving = interrupt::retry(START_TIMEOUT, || {
            for node in nodes.iter_mut().flatten() {
                if let Some(status) = node.status() {
                    bail!(
                        "Kafka ended while starting ({status}):\n{}",
                        node.complaint()
                    );
                }
            }
            Ok(self
                .ports
                .iter()
                .all(|ports| TcpStream::connect(("127.0.0.1", ports.client)).is_ok())
                .then_some(()))
        })?;
        serving.context("Kafka did not start within 3 minutes")
    }
}
