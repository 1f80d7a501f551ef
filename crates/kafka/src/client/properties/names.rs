//! What each property name means to commitbench.

use anyhow::Result;

use super::catalog::PROPERTIES;
use super::entry::Entry;
use commitbench_core::error::refuse;
use commitbench_core::suggest::did_you_mean;

pub enum Kind {
    Used,
    /// A user's value would spoil the measurement, or touch a real application's state.
    Owned,
    Ignored(&'static str),
}

/// librdkafka's aliases. It applies both in no fixed order, so only the second may reach it.
const ALIASES: [(&str, &str); 11] = [
    ("compression.codec", "compression.type"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("message.send.max.retries", "retries"),
    ("message.timeout.ms", "delivery.timeout.ms"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
    ("sasl.mechanisms", "sasl.mechanism"),
    (
        "sasl.oauthbearer.client.credentials.client.id",
        "sasl.oauthbearer.client.id",
    ),
    (
        "sasl.oauthbearer.client.credentials.client.secret",
        "sasl.oauthbearer.client.secret",
    ),
];

/// Java's name, then librdkafka's.
pub const RENAMED: [(&str, &str); 8] = [
    ("buffer.memory", "queue.buffering.max.kbytes"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("max.request.size", "message.max.bytes"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
];

// In the lists below, a final `*` stands for any ending.

/// Java's properties that a later step turns into librdkafka's, or refuses.
const INTERPRETED: &[&str] = &[
    "compression.gzip.level",
    "compression.lz4.level",
    "compression.zstd.level",
    "sasl.client.callback.handler.class",
    "sasl.jaas.config",
    "sasl.login.callback.handler.class",
    "sasl.login.class",
    "ssl.keystore.type",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.type",
];

const OWNED: &[&str] = &[
    "allow.auto.create.topics",
    "auto.commit.enable",
    "delivery.report.only.error",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.partition.eof",
    "enabled_events",
    "group.id",
    "group.instance.id",
    "group.protocol.type",
    "internal.termination.signal",
    "offset.store.*",
    "plugin.library.paths",
    "statistics.interval.ms",
    "test.mock.*",
    "transactional.id",
];

const SERIALIZATION: &[&str] = &[
    "auto.register.schemas",
    "avro.*",
    "basic.auth.*",
    "bearer.auth.*",
    "json.*",
    "key.deserializer*",
    "key.serializer*",
    "key.subject.name.strategy",
    "latest.compatibility.strict",
    "normalize.schemas",
    "schema.*",
    "specific.*",
    "spring.deserializer.*",
    "spring.json.*",
    "use.latest.version",
    "value.deserializer*",
    "value.serializer*",
    "value.subject.name.strategy",
];

/// From older Java clients and from their plug-ins.
const JAVA_EXTRAS: &[&str] = &[
    "auto.include.jmx.reporter",
    "config.providers.*",
    "confluent.*",
    "internal.leave.group.on.close",
    "metrics.context.*",
];

pub fn kind(name: &str) -> Option<Kind> {
    let among = |patterns: &[&str]| {
        patterns
            .iter()
            .any(|pattern| match pattern.strip_suffix('*') {
                Some(prefix) => name.starts_with(prefix),
                None => name == *pattern,
            })
    };
    let native = PROPERTIES.get(name);
    Some(if among(OWNED) || native.is_some_and(|p| p.is_pointer()) {
        Kind::Owned
    } else if name == "max.poll.records" {
        Kind::Ignored("only the Java client has it. `run` takes --batch-size")
    } else if among(SERIALIZATION) {
        Kind::Ignored("the benchmark's records are plain bytes")
    } else if name.starts_with("sasl.kerberos.") {
        Kind::Ignored("Kerberos is not supported")
    } else if native.is_some() || among(INTERPRETED) {
        Kind::Used
    } else if among(JAVA_EXTRAS) || java_names().any(|java| java == name) {
        Kind::Ignored("only the Java client has it")
    } else {
        return None;
    })
}

pub fn translated(key: &str) -> &str {
    let mut spellings = ALIASES.iter().chain(&RENAMED);
    spellings
        .find(|(from, _)| *from == key)
        .map_or(key, |(_, to)| to)
}

pub fn suggestion(key: &str) -> String {
    let known = PROPERTIES.keys().map(String::as_str).chain(java_names());
    did_you_mean(&key.to_lowercase().replace(['_', '-'], "."), known)
}

/// The one name for all spellings of the entry's property. Refuses an unknown one.
pub fn canonical(entry: &Entry) -> Result<String> {
    let key = entry.key.as_str();
    let name = translated(key);
    if kind(name).is_some() {
        return Ok(name.into());
    }

    let suggestion = suggestion(key);
    // A stray piece of a password or a private key also parses as a key.
    let is_name = !entry.value.is_empty()
        && key
            .chars()
            .all(|c| c.is_ascii_lowercase() || "._-".contains(c))
        && (key.contains('.') || !suggestion.is_empty());
    if is_name {
        refuse!(
            "{entry} is not a setting of the Java client or of librdkafka.{suggestion} \
             Correct it or remove it."
        );
    }
    refuse!(
        "{} is not a known `key=value` setting (not shown, in case it holds a secret).{suggestion} \
         Correct it or remove it. To continue a value, end the line before with `\\`.",
        entry.origin
    )
}

fn java_names<'a>() -> impl Iterator<Item = &'a str> {
    include_str!("java-names.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
}
