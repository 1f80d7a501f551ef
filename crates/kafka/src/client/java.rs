//! A trial's settings in the names of Apache Kafka's Java client.

use crate::client::login::names as tokens;
use crate::client::properties::jaas::quote;
use crate::client::settings::{Properties, is_for_tls, properties, protocol};
use crate::client::tls::{self, HOSTNAME_CHECK, Identity};

const SECURITY: &str = "org.apache.kafka.common.security";
pub const LOGIN_HANDLER: &str = "sasl.login.callback.handler.class";
/// The TLS settings that librdkafka has no say in, and that pass as they were written.
const JAVA_TLS: [&str; 3] = ["ssl.protocol", "ssl.enabled.protocols", "ssl.provider"];
/// The trial decides these, whatever the user's file says. Both clients use these names.
const FROM_THE_TRIAL: [&str; 10] = [
    "share.acknowledgement.mode",
    "share.acquire.mode",
    "bootstrap.servers",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "enable.auto.commit",
    "auto.commit.interval.ms",
    "auto.offset.reset",
    "session.timeout.ms",
];
/// These name classes that only the user's application has.
pub const OF_THE_APPLICATION: [&str; 4] = [
    "key.deserializer",
    "value.deserializer",
    "interceptor.classes",
    "metric.reporters",
];
/// The trial's other settings that Java has too, by librdkafka's name and by Java's.
const SHARED: [(&str, &str); 7] = [
    ("heartbeat.interval.ms", "heartbeat.interval.ms"),
    ("max.partition.fetch.bytes", "max.partition.fetch.bytes"),
    ("fetch.wait.max.ms", "fetch.max.wait.ms"),
    ("topic.metadata.refresh.interval.ms", "metadata.max.age.ms"),
    ("isolation.level", "isolation.level"),
    ("security.protocol", "security.protocol"),
    ("sasl.mechanism", "sasl.mechanism"),
];

/// A share consumer refuses these. Its group has settings of its own for some.
const NOT_FOR_A_SHARE_GROUP: [&str; 9] = [
    "auto.offset.reset",
    "enable.auto.commit",
    "group.instance.id",
    "group.protocol",
    "group.remote.assignor",
    "heartbeat.interval.ms",
    "isolation.level",
    "partition.assignment.strategy",
    "session.timeout.ms",
];

pub fn settings(trial: Properties, written: &Properties, is_share_group: bool) -> Properties {
    let mut settings: Properties = SHARED
        .iter()
        .filter_map(|(ours, java)| Some(((*java).into(), trial.get(*ours)?.clone())))
        .collect();
    let is_encrypted = protocol(&trial).ends_with("ssl");
    let passes = |(key, value): &(String, String)| match is_for_tls(key) {
        true => {
            is_encrypted
                && (JAVA_TLS.contains(&key.as_str())
                    || key == "ssl.cipher.suites" && value.starts_with("TLS_"))
        }
        false => !["security.protocol", "sasl.", "https."]
            .iter()
            .any(|start| key.starts_with(start)),
    };
    settings.extend(written.clone().into_iter().filter(passes));
    settings.extend(login(&trial));
    if is_encrypted {
        // These were read once already, when the settings were checked.
        settings.extend(certificates(&trial).unwrap_or_default());
    }
    settings.retain(|key, _| {
        !FROM_THE_TRIAL.contains(&key.as_str()) && !OF_THE_APPLICATION.contains(&key.as_str())
    });
    settings.extend(
        FROM_THE_TRIAL
            .iter()
            .filter_map(|&key| Some((key.into(), trial.get(key)?.clone()))),
    );
    // Flags and the group protocol have had their say on these two.
    settings.retain(|key, _| {
        !["heartbeat.interval.ms", "partition.assignment.strategy"].contains(&key.as_str())
            || trial.contains_key(key)
    });
    if let Some(names) = trial.get("partition.assignment.strategy") {
        let class = |name| match name {
            "cooperative-sticky" => "CooperativeSticky",
            "roundrobin" => "RoundRobin",
            _ => "Range",
        };
        let classes: Vec<String> = names
            .split(',')
            .map(|name| {
                format!(
                    "org.apache.kafka.clients.consumer.{}Assignor",
                    class(name.trim())
                )
            })
            .collect();
        settings.insert("partition.assignment.strategy".into(), classes.join(","));
    }
    settings.retain(|key, _| !is_share_group || !NOT_FOR_A_SHARE_GROUP.contains(&key.as_str()));
    settings
}

/// These come from the trial's settings, since a flag or `-X` may have overridden the file's.
fn login(trial: &Properties) -> Properties {
    let get = |key: &str| trial.get(key).map(|value| quote(value));
    let (mut settings, mut options) = (Properties::new(), Vec::new());
    let (module, names): (_, &[_]) = match trial.get("sasl.mechanism").map(String::as_str) {
        None => return settings,
        Some("OAUTHBEARER") => {
            settings.extend(
                trial
                    .get(tokens::URL)
                    .map(|url| (tokens::URL.into(), url.clone())),
            );
            settings.insert(
                LOGIN_HANDLER.into(),
                format!("{SECURITY}.oauthbearer.OAuthBearerLoginCallbackHandler"),
            );
            options.extend(
                tokens::extensions(trial)
                    .map(|(name, value)| format!(" extension_{name}={}", quote(value))),
            );
            let own_ca = tls::authorities(trial, "https.ca")
                .ok()
                .flatten()
                .and_then(|own| tls::as_pem(&own).ok());
            options.extend(own_ca.map(|pem| {
                format!(
                    " ssl.truststore.type=PEM ssl.truststore.certificates={}",
                    quote(&pem)
                )
            }));
            (
                "oauthbearer.OAuthBearer",
                &[
                    ("clientId", tokens::CLIENT_ID),
                    ("clientSecret", tokens::CLIENT_SECRET),
                    ("scope", tokens::SCOPE),
                ],
            )
        }
        Some(other) => (
            if other == "PLAIN" {
                "plain.Plain"
            } else {
                "scram.Scram"
            },
            &[("username", "sasl.username"), ("password", "sasl.password")],
        ),
    };
    options.extend(
        names
            .iter()
            .filter_map(|(option, key)| Some(format!(" {option}={}", get(key)?))),
    );
    settings.insert(
        "sasl.jaas.config".into(),
        format!(
            "{SECURITY}.{module}LoginModule required{};",
            options.concat()
        ),
    );
    settings
}

/// As text, so that Java trusts just what the other clients do, whatever kind of store it came from.
fn certificates(trial: &Properties) -> anyhow::Result<Properties> {
    let mut settings = Properties::new();
    if let Some(own) = tls::authorities(trial, "ssl.ca")? {
        settings.extend(properties([
            ("ssl.truststore.type", "PEM"),
            ("ssl.truststore.certificates", &tls::as_pem(&own)?),
        ]));
    }
    if let Some(identity) = Identity::of(trial)? {
        settings.extend(properties([
            ("ssl.keystore.type", "PEM"),
            ("ssl.keystore.key", &identity.key_pem()?),
            (
                "ssl.keystore.certificate.chain",
                &tls::as_pem(&identity.chain)?,
            ),
        ]));
    }
    if trial
        .get(HOSTNAME_CHECK)
        .is_some_and(|check| check == "none")
    {
        settings.insert(HOSTNAME_CHECK.into(), String::new());
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_properties_pass_untranslated_but_never_the_group() {
        let trial = properties([
            ("group.id", "ours"),
            ("fetch.wait.max.ms", "250"),
            ("fetch.queue.backoff.ms", "5"),
        ]);
        let written = properties([
            ("group.id", "orders"),
            ("group.instance.id", "pod-1"),
            ("receive.buffer.bytes", "-1"),
            ("key.deserializer", "com.acme.Key"),
        ]);
        let expected = [
            ("group.id", "ours"),
            ("fetch.max.wait.ms", "250"),
            ("receive.buffer.bytes", "-1"),
        ];
        assert_eq!(settings(trial, &written, false), properties(expected));
    }
}
