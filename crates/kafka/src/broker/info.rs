//! What results say about a cluster.

use std::collections::BTreeMap;

use commitbench_core::time::HumanDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BrokerKind {
    /// librdkafka's mock cluster: the real protocol, with no disk and no replication.
    #[default]
    Embedded,
    /// Apache Kafka, started by the run on this machine.
    Local,
    /// A cluster named by `--bootstrap-server`.
    External,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BrokerInfo {
    pub kind: BrokerKind,
    pub brokers: usize,
    /// Of the run's topics.
    pub replication_factor: Option<usize>,
    pub version: Option<String>,
    /// Broker settings that shape commit latency and recovery, where they could be read.
    pub settings: BTreeMap<String, String>,
    /// Median time of a metadata request, before any added round trip.
    pub round_trip_seconds: Option<f64>,
}

impl BrokerInfo {
    /// Kafka's defaults stand in for settings that could not be read.
    pub fn share_rules(&self) -> ShareRules {
        let number = |key: &str| {
            self.settings
                .get(&format!("group.share.{key}"))?
                .parse::<u64>()
                .ok()
        };
        ShareRules {
            delivery_limit: number("delivery.count.limit").unwrap_or(5) as u16,
            lock: HumanDuration::millis(number("record.lock.duration.ms").unwrap_or(30_000)),
            session: HumanDuration::millis(number("session.timeout.ms").unwrap_or(45_000)),
        }
    }

    /// How every output names the broker.
    pub fn label(&self) -> String {
        let version = self.version.as_ref().map(|v| format!(" {v}"));
        let version = version.unwrap_or_default();
        let size = match self.brokers {
            1 => "1 broker".into(),
            brokers => format!("{brokers} brokers"),
        };
        match self.kind {
            BrokerKind::Embedded => "embedded broker (librdkafka's mock, not Apache Kafka)".into(),
            BrokerKind::Local => format!("local Apache Kafka{version}, {size}"),
            BrokerKind::External => format!("external Kafka cluster{version}, {size}"),
        }
    }
}

/// What a broker does in a share group.
#[derive(Clone, Copy)]
pub struct ShareRules {
    /// After this many deliveries a record is archived.
    pub delivery_limit: u16,
    /// For how long a delivered record is its consumer's alone.
    pub lock: HumanDuration,
    pub session: HumanDuration,
}
