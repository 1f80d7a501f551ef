//! The flags that say which cluster to use and how to reach it.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::broker::local::distribution::PINNED_VERSION;
use commitbench_core::flags::values::{count, span};

use crate::broker::local::{self, config::RESERVED};
use crate::broker::names::DEFAULT_PREFIX;
use crate::broker::target::Place;
use crate::client::login::iam;
use crate::client::properties::{self, UserSettings};
use crate::client::secrets::is_secret;
use commitbench_core::error::{BadInput, refuse};
use commitbench_core::time::HumanDuration;

pub const HEADING: &str = "Which broker to use, and how to connect";

#[derive(Args, Clone)]
pub struct ClusterFlags {
    /// Use your own cluster
    ///
    /// Separate several addresses with commas. commitbench touches only the topics and groups that it creates, and an empty topic that you name with --topic.
    #[arg(long, help_heading = HEADING, value_name = "HOST:PORT", value_parser = bootstrap_servers)]
    pub bootstrap_server: Option<String>,
    /// A properties file with client settings. Both Java's and librdkafka's property names work
    #[arg(long, help_heading = HEADING, value_name = "FILE")]
    pub command_config: Option<PathBuf>,
    /// Set one client property. It overrides --command-config. A dedicated flag, such as --session-timeout, overrides both
    #[arg(long, short = 'X', help_heading = HEADING, value_name = "KEY=VALUE")]
    pub command_property: Vec<String>,
    /// A shell command that prints a token, to log in with SASL OAUTHBEARER. It runs again before the token expires
    #[arg(long, help_heading = HEADING, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub token_command: Option<String>,
    /// The prefix for the names of the topics and groups that commitbench creates
    #[arg(long, help_heading = HEADING, value_name = "TEXT", default_value = DEFAULT_PREFIX, value_parser = kafka_name)]
    pub prefix: String,
}

#[derive(Args, Clone)]
pub struct LocalFlags {
    /// Brokers in the local cluster. With 3, offset commits are replicated [default: 1]
    #[arg(long, help_heading = HEADING, value_name = "N", value_parser = count::<usize>(1..=9))]
    pub brokers: Option<usize>,
    /// The Kafka version (3.9 or later) of the local cluster and of the Java client
    #[arg(long, help_heading = HEADING, value_name = "X.Y.Z", value_parser = kafka_version)]
    pub kafka_version: Option<String>,
    /// Set one property of the local brokers
    #[arg(long, help_heading = HEADING, value_name = "KEY=VALUE")]
    pub broker_property: Vec<String>,
    /// The consumers' session timeout [default: 1.5s on the embedded broker, 3s on local Kafka, 6s on your cluster]
    #[arg(long, help_heading = HEADING, value_name = "TIME", value_parser = span(HumanDuration::millis(500), HumanDuration::millis(1_800_000)))]
    pub session_timeout: Option<HumanDuration>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OwnBroker {
    /// librdkafka's mock cluster, which needs nothing installed
    Embedded,
    /// Apache Kafka on this machine
    Local,
}

impl ClusterFlags {
    pub fn settings(&self) -> Result<UserSettings> {
        let mut user = properties::load(
            self.command_config.as_deref(),
            &self.command_property,
            self.token_command.as_deref(),
        )?;
        let common = &mut user.settings.common;
        let servers = self
            .bootstrap_server
            .as_ref()
            .or(common.get("bootstrap.servers"));
        if let Some(servers) = servers.map(|servers| bootstrap_servers(servers)) {
            common.insert(
                "bootstrap.servers".into(),
                servers.map_err(|remedy| BadInput(format!("bad bootstrap.servers: {remedy}")))?,
            );
        }
        let key = |word: &String| word.split('=').next().is_some_and(is_secret);
        if self.command_property.iter().any(key) {
            user.notices.push("Other users of this machine can see a secret given with -X. Put it in --command-config.".into());
        }
        Ok(user)
    }
}

impl LocalFlags {
    pub fn options(&self) -> Result<local::Options> {
        let mut overrides = crate::client::settings::Properties::new();
        for word in &self.broker_property {
            let Some((key, value)) = word.split_once('=') else {
                refuse!("write --broker-property as KEY=VALUE")
            };
            if RESERVED.contains(&key.trim()) {
                refuse!(
                    "the local cluster sets `{key}` itself. To use a cluster of your own, give --bootstrap-server."
                );
            }
            overrides.insert(key.trim().into(), value.trim().into());
        }
        Ok(local::Options {
            is_timed: true,
            brokers: self.brokers.unwrap_or(1),
            version: self.kafka_version.clone(),
            overrides,
        })
    }

    /// Chooses the broker. One of our own drops the settings that were meant for another.
    pub fn place(
        &self,
        asked: Option<OwnBroker>,
        has_apache: bool,
        user: &mut UserSettings,
    ) -> Result<Place> {
        if asked != Some(OwnBroker::Local)
            && (self.brokers.is_some()
                || self.kafka_version.is_some() && !has_apache
                || !self.broker_property.is_empty())
        {
            refuse!(
                "--brokers, --kafka-version and --broker-property describe a local cluster. Add --broker local."
            );
        }
        let is_route = |key: &str| {
            ["bootstrap.", "security.", "sasl.", "ssl.", "https."]
                .iter()
                .any(|start| key.starts_with(start))
        };
        let common = &mut user.settings.common;
        match asked {
            None if common.contains_key("bootstrap.servers") => {
                return iam::check(common).and(Ok(Place::External));
            }
            None if common.contains_key("security.protocol") => {
                refuse!("the client settings name no cluster. Add --bootstrap-server.")
            }
            _ if common.keys().any(|key| is_route(key)) => {
                user.notices.push("The run starts its own broker, so the address and security settings given are ignored.".into());
            }
            _ => {}
        }
        common.retain(|key, _| !is_route(key));
        user.as_written.retain(|key, _| !is_route(key));
        Ok(if asked == Some(OwnBroker::Local) {
            Place::Local(self.options()?)
        } else {
            Place::Embedded
        })
    }
}

pub fn bootstrap_servers(text: &str) -> Result<String, String> {
    let addresses = text
        .split(',')
        .map(str::trim)
        .filter(|address| !address.is_empty())
        .map(|address| {
            // Java accepts a listener's name in front, and ignores it.
            let address = address.split_once("://").map_or(address, |(_, rest)| rest);
            match address.rsplit_once(':') {
                Some((host, port))
                    if !host.is_empty()
                        && !host.contains(['@', ' '])
                        && port.parse::<u16>().is_ok_and(|port| port > 0) =>
                {
                    Ok(address)
                }
                _ => Err(()),
            }
        });
    match addresses.collect::<Result<Vec<_>, ()>>() {
        Ok(addresses) if !addresses.is_empty() => Ok(addresses.join(",")),
        _ => Err("write HOST:PORT, such as localhost:9092".into()),
    }
}

pub fn kafka_version(text: &str) -> Result<String, String> {
    let parts: Option<Vec<u8>> = text.split('.').map(|part| part.parse().ok()).collect();
    match parts.as_deref() {
        Some(&[major, minor, patch]) if (major, minor) >= (3, 9) => {
            Ok(format!("{major}.{minor}.{patch}"))
        }
        _ => Err(format!(
            "write a full version from 3.9 on, such as {PINNED_VERSION}"
        )),
    }
}

/// A name that Kafka allows for a topic, and that is plain text to a shell and in SQL's quotes.
pub fn kafka_name(text: &str) -> Result<String, String> {
    let is_legal = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    (is_legal && (1..=200).contains(&text.len()))
        .then(|| text.into())
        .ok_or_else(|| "write 1 to 200 letters, digits, `.`, `_` or `-`".into())
}
