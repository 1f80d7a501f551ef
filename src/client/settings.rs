//! The client settings of each role.

use std::collections::BTreeMap;

use rdkafka::ClientConfig;

pub type Properties = BTreeMap<String, String>;

/// Settings in librdkafka's names.
#[derive(Clone, Default, PartialEq)]
pub struct ClientSettings {
    /// How to reach the cluster. Every client gets these.
    pub common: Properties,
    pub consumer: Properties,
    pub producer: Properties,
}

impl ClientSettings {
    pub fn all(&self) -> impl Iterator<Item = (&String, &String)> {
        self.common
            .iter()
            .chain(&self.consumer)
            .chain(&self.producer)
    }

    pub fn is_encrypted(&self) -> bool {
        self.common
            .get("security.protocol")
            .is_some_and(|protocol| protocol.to_lowercase().ends_with("ssl"))
    }

    pub fn for_consumer(&self, defaults: Properties) -> Properties {
        defaults
            .into_iter()
            .chain(self.common.clone())
            .chain(self.consumer.clone())
            .collect()
    }

    pub fn for_producer(&self, defaults: Properties) -> Properties {
        let mut all: Properties = defaults
            .into_iter()
            .chain(self.common.clone())
            .chain(self.producer.clone())
            .collect();
        if all.contains_key("transactional.id") {
            all.extend(properties([
                ("acks", "all"),
                ("enable.idempotence", "true"),
            ]));
        }
        all
    }
}

pub fn properties<const N: usize>(pairs: [(&str, &str); N]) -> Properties {
    pairs
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

pub fn config(properties: &Properties) -> ClientConfig {
    properties.clone().into_iter().collect()
}
