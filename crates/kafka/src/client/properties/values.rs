//! Translates Java's values, and has librdkafka check each one.

use anyhow::Result;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;

use super::catalog::PROPERTIES;
use super::entry::{Entry, Merged};
use super::names::RENAMED;
use crate::client::login::names::is_for_tokens;
use crate::client::secrets::is_secret;
use crate::client::tls::HOSTNAME_CHECK;
use commitbench_core::error::refuse;

const COOPERATIVE: &str = "cooperative-sticky";

/// Java would fill these in. Sent as they are, they fail as a baffling wrong password.
pub fn refuse_placeholders(merged: &Merged) -> Result<()> {
    let providers = merged.value("config.providers").unwrap_or_default();
    for provider in providers
        .split(',')
        .map(str::trim)
        .filter(|p| !p.is_empty())
    {
        let placeholder = format!("${{{provider}:");
        if let Some(entry) = merged
            .entries
            .values()
            .find(|e| e.value.contains(&placeholder))
        {
            refuse!(
                "{entry} refers to a config provider, which only Java can run. \
                 Write the value itself."
            );
        }
    }
    Ok(())
}

pub fn translate(merged: &mut Merged) -> Result<()> {
    pick_compression_level(merged);
    if merged
        .value("ssl.cipher.suites")
        .is_some_and(|v| v.starts_with("TLS_"))
    {
        merged.discard(
            "ssl.cipher.suites",
            "ignored: librdkafka takes OpenSSL's cipher names",
        );
    }
    for (name, entry) in &mut merged.entries {
        let value = native_value(name, entry)?;
        let changed = !value.eq_ignore_ascii_case(&entry.value);
        let renamed = RENAMED.iter().any(|(java, _)| *java == entry.key);
        entry.value = value;
        check(name, entry)?;
        if changed && can_show(name, entry) {
            merged
                .adaptations
                .push(entry.adapted(&format!("translated to `{name}={}`", entry.value)));
        } else if renamed {
            merged
                .adaptations
                .push(entry.adapted(&format!("translated to `{name}`")));
        }
    }
    Ok(())
}

/// Java has a level for each codec, librdkafka one for the codec in use.
fn pick_compression_level(merged: &mut Merged) {
    for codec in ["gzip", "lz4", "zstd"] {
        let name = format!("compression.{codec}.level");
        if !merged
            .value("compression.type")
            .is_some_and(|v| v.eq_ignore_ascii_case(codec))
        {
            merged.discard(&name, "ignored: `compression.type` is another");
        } else if let Some(entry) = merged.entries.remove(&name) {
            merged
                .adaptations
                .push(entry.adapted("translated to `compression.level`"));
            merged.add("compression.level", entry);
        }
    }
}

fn native_value(name: &str, entry: &Entry) -> Result<String> {
    let lower = entry.value.to_lowercase();
    Ok(match (name, lower.as_str()) {
        ("socket.receive.buffer.bytes" | "socket.send.buffer.bytes", "-1")
        | ("connections.max.idle.ms", "-1") => "0".into(),
        ("enable.ssl.certificate.verification", "0" | "f") => "false".into(),
        ("batch.size", "0") => "1".into(),
        ("auto.offset.reset", "none") => "error".into(),
        ("client.dns.lookup", "default") => "use_all_dns_ips".into(),
        ("compression.type", "uncompressed") | (HOSTNAME_CHECK, "") => "none".into(),
        ("queue.buffering.max.kbytes", _) if entry.key == "buffer.memory" => lower
            .parse::<u64>()
            .map_or(lower, |bytes| bytes.div_ceil(1024).to_string()),
        ("bootstrap.servers", _) => servers(&entry.value),
        ("partition.assignment.strategy", _) => assignors(entry)?,
        ("sasl.mechanism", _) => entry.value.to_uppercase(),
        ("ssl.ca.pem" | "ssl.certificate.pem" | "ssl.key.pem" | "https.ca.pem", _) => {
            unfold_pem(&entry.value)
        }
        ("security.protocol" | "group.protocol" | "auto.offset.reset", _)
        | ("compression.type" | "isolation.level" | HOSTNAME_CHECK, _) => lower,
        _ => entry.value.clone(),
    })
}

/// Java ignores a listener name such as `INTERNAL://`; librdkafka takes it for a protocol.
fn servers(list: &str) -> String {
    let addresses = list.split(',').map(|server| {
        server
            .split_once("://")
            .map_or(server, |(_, address)| address)
            .trim()
    });
    addresses.collect::<Vec<_>>().join(",")
}

fn assignors(entry: &Entry) -> Result<String> {
    let mut names = Vec::new();
    for class in entry
        .value
        .split(',')
        .map(str::trim)
        .filter(|c| !c.is_empty())
    {
        names.push(
            match class.trim_start_matches("org.apache.kafka.clients.consumer.") {
                "RangeAssignor" | "range" => "range",
                "RoundRobinAssignor" | "roundrobin" => "roundrobin",
                "CooperativeStickyAssignor" | COOPERATIVE => COOPERATIVE,
                _ => refuse!(
                    "{entry} names an assignor that librdkafka does not have. \
                 Use range, roundrobin or cooperative-sticky, or their Java classes."
                ),
            },
        );
    }
    // Java rebalances eagerly if any assignor is eager. librdkafka refuses the mixture.
    if names.iter().any(|name| *name != COOPERATIVE) {
        names.retain(|name| *name != COOPERATIVE);
    }
    Ok(names.join(","))
}

/// Continued lines join PEM into one line, which Java reads and OpenSSL does not.
fn unfold_pem(text: &str) -> String {
    if text.contains('\n') {
        return text.into();
    }
    let mut lines = Vec::new();
    for part in text.split("-----").map(str::trim) {
        if part.starts_with("BEGIN ") || part.starts_with("END ") {
            lines.push(format!("-----{part}-----"));
        } else {
            let base64: Vec<char> = part.chars().filter(|c| !c.is_whitespace()).collect();
            lines.extend(base64.chunks(64).map(String::from_iter));
        }
    }
    lines.join("\n") + "\n"
}

fn check(name: &str, entry: &Entry) -> Result<()> {
    let Some(property) = PROPERTIES.get(name).filter(|_| !is_for_tokens(name)) else {
        return Ok(());
    };
    let value = entry.value.as_str();
    // librdkafka stops at the first non-digit, and would take `45s` for 45 ms.
    let not_a_number = (property.is_integer() && value.parse::<i32>().is_err())
        || (property.is_float() && value.parse::<f64>().is_err());
    if not_a_number && !(name == "acks" && value.eq_ignore_ascii_case("all")) {
        refuse!(
            "{entry} must be {}a plain number in {}, with no unit or comment after it.",
            if name == "acks" { "`all` or " } else { "" },
            property.range()
        );
    }
    let cause = match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => return Ok(()),
        Err(KafkaError::ClientConfig(_, cause, ..)) if can_show(name, entry) => cause,
        Err(_) => "librdkafka refuses its value".into(),
    };
    let cause = cause.trim().trim_end_matches('.');
    match property.range() {
        "" => refuse!("{entry}: {cause}. Correct it or remove it."),
        range => refuse!("{entry}: {cause}. Allowed: {range}."),
    }
}

/// A value of several words may have swallowed the next setting, which may be a secret.
fn can_show(name: &str, entry: &Entry) -> bool {
    !is_secret(name)
        && !entry
            .value
            .contains(|c: char| c.is_whitespace() || "=@".contains(c))
}
