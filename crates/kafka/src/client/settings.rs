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
        protocol(&self.common).ends_with("ssl")
    }

    pub fn for_consumer(&self, defaults: Properties) -> Properties {
        let mut all: Properties = defaults
            .into_iter()
            .chain(self.common.clone())
            .chain(self.consumer.clone())
            .collect();
        // librdkafka refuses a fetch that is smaller than its largest request, which Java allows.
        let fetch = all
            .get("fetch.max.bytes")
            .and_then(|bytes| bytes.parse::<u32>().ok());
        if let Some(bytes) = fetch.filter(|bytes| (1000..1_000_000).contains(bytes)) {
            all.entry("message.max.bytes".into())
                .or_insert(bytes.to_string());
        }
        all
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
            // It may not exceed the transaction's own timeout, which then takes its place.
            all.remove("delivery.timeout.ms");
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

/// In lower case, from either client's settings.
pub fn protocol(settings: &Properties) -> String {
    settings
        .get("security.protocol")
        .map_or("plaintext".into(), |name| name.to_lowercase())
}

/// Whether a setting is about TLS, in either client's names.
pub fn is_for_tls(key: &str) -> bool {
    key.starts_with("ssl.") || key == "enable.ssl.certificate.verification"
}

/// Leaves TLS to the proxy. The client still logs in by itself.
pub fn drop_tls(settings: &mut Properties) {
    let plain = match protocol(settings).as_str() {
        "ssl" => "PLAINTEXT",
        "sasl_ssl" => "SASL_PLAINTEXT",
        _ => return,
    };
    settings.retain(|key, _| !is_for_tls(key));
    settings.insert("security.protocol".into(), plain.into());
}

/// As a Java properties file.
pub fn as_file(all: &Properties) -> anyhow::Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut writer =
        java_properties::PropertiesWriter::new_with_encoding(&mut text, encoding_rs::UTF_8);
    all.iter()
        .try_for_each(|(key, value)| writer.write(key, value))?;
    writer.finish()?;
    Ok(text)
}
