//! Settles a login by token, from Java's settings, librdkafka's or `--token-command`.

use anyhow::Result;

use super::entry::{Entry, Merged, Origin};
use super::{jaas, tls};
use crate::client::login::names::*;
use commitbench_core::error::refuse;

pub const MECHANISM: &str = "OAUTHBEARER";
pub const HANDLERS: [&str; 3] = [
    "sasl.client.callback.handler.class",
    "sasl.login.callback.handler.class",
    "sasl.login.class",
];
const JAAS: &str = "sasl.jaas.config";
const CA: &str = "https.ca.location";
const IAM_PACKAGE: &str = "software.amazon.msk.auth.iam.";
/// Kafka's own class for client credentials, and Strimzi's.
const KNOWN_HANDLERS: [&str; 2] = [
    ".OAuthBearerLoginCallbackHandler",
    ".JaasClientOauthLoginCallbackHandler",
];
/// The options of Kafka's, Strimzi's and Amazon's login modules.
const OPTIONS: [(&str, &str); 11] = [
    ("clientId", CLIENT_ID),
    ("clientSecret", CLIENT_SECRET),
    ("scope", SCOPE),
    ("ssl.truststore.location", CA),
    ("oauth.client.id", CLIENT_ID),
    ("oauth.client.secret", CLIENT_SECRET),
    ("oauth.scope", SCOPE),
    ("oauth.token.endpoint.uri", URL),
    ("oauth.ssl.truststore.location", CA),
    ("awsProfileName", IAM_PROFILE),
    ("awsRoleArn", IAM_ROLE),
];

/// Says whether the settings log in with a token. If not, those about tokens are dropped.
pub fn resolve(merged: &mut Merged, command: Option<&str>) -> Result<bool> {
    let names_iam = |name: &&str| {
        merged
            .value(name)
            .is_some_and(|value| value.contains(IAM_PACKAGE))
    };
    let mechanism = merged.value("sasl.mechanism");
    let is_iam = mechanism == Some("AWS_MSK_IAM")
        || mechanism == Some(MECHANISM) && HANDLERS.iter().any(names_iam);
    if command.is_none() && !is_iam && mechanism != Some(MECHANISM) {
        keep_only(merged, &[], "ignored: `sasl.mechanism` is not OAUTHBEARER");
        return Ok(false);
    }
    if !merged.protocol().starts_with("sasl") {
        refuse!("a login by token needs SASL. Set `security.protocol=SASL_SSL`.");
    }
    let store_password = take_jaas(merged)?;
    let handlers = Vec::from_iter(
        HANDLERS
            .iter()
            .filter_map(|name| merged.entries.remove(*name)),
    );
    set(merged, "sasl.mechanism", MECHANISM);
    for name in [
        "sasl.username",
        "sasl.password",
        "enable.sasl.oauthbearer.unsecure.jwt",
    ] {
        merged.overrule(name, "ignored: the login is by token");
    }
    if let Some(command) = command {
        keep_only(merged, &[EXTENSIONS], "overridden by --token-command");
        set(merged, COMMAND, command);
    } else if is_iam {
        keep_only(
            merged,
            &[IAM_PROFILE, IAM_ROLE],
            "ignored: the login is by IAM",
        );
        match (merged.value(IAM_PROFILE), merged.value(IAM_ROLE)) {
            (None, _) => set(merged, IAM_PROFILE, ""),
            (Some(_), Some(_)) => refuse!(
                "`{JAAS}` has both awsProfileName and awsRoleArn. Put the profile in AWS_PROFILE instead."
            ),
            (Some(_), None) => {}
        }
    } else {
        check_endpoint(merged, &handlers)?;
        let used = [
            URL,
            CLIENT_ID,
            CLIENT_SECRET,
            SCOPE,
            EXTENSIONS,
            METHOD,
            CA,
            "https.ca.pem",
        ];
        keep_only(
            merged,
            &used,
            "ignored: only client credentials are supported",
        );
        tls::resolve_authorities(merged, "https.ca", store_password.as_deref())?;
        set(merged, METHOD, "oidc");
    }
    Ok(true)
}

fn set(merged: &mut Merged, name: &str, value: &str) {
    let origin = merged
        .entries
        .get(name)
        .map_or(Origin::Flag(0), |entry| entry.origin.clone());
    merged.entries.insert(
        name.into(),
        Entry {
            key: name.into(),
            value: value.into(),
            origin,
        },
    );
}

fn keep_only(merged: &mut Merged, used: &[&str], fate: &str) {
    for name in merged.names() {
        if is_for_tokens(&name) && !used.contains(&name.as_str()) {
            merged.overrule(&name, fate);
        }
    }
}

/// Gives the password of the token endpoint's trust store, if there is one.
fn take_jaas(merged: &mut Merged) -> Result<Option<String>> {
    let Some(entry) = merged.entries.remove(JAAS) else {
        return Ok(None);
    };
    let options = match jaas::parse(&entry.value) {
        Ok(login) => login.options,
        Err(cause) => refuse!(
            "{entry} cannot be read: {cause}. Write it as `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule \
             required clientId=\"...\" clientSecret=\"...\";`."
        ),
    };
    let with = |value: &str| Entry {
        value: value.into(),
        ..entry.clone()
    };
    for (option, name) in OPTIONS {
        options
            .get(option)
            .inspect(|value| merged.add(name, with(value)));
    }
    let extension = |(name, value): (&String, &String)| {
        Some(format!("{}={value}", name.strip_prefix("extension_")?))
    };
    let extensions = Vec::from_iter(options.iter().filter_map(extension));
    if !extensions.is_empty() {
        merged.add(EXTENSIONS, with(&extensions.join(",")));
    }
    let password = options
        .iter()
        .find(|(name, _)| name.ends_with("ssl.truststore.password"));
    Ok(password.map(|(_, password)| password.clone()))
}

fn check_endpoint(merged: &Merged, handlers: &[Entry]) -> Result<()> {
    let is_unknown = |entry: &&Entry| {
        !KNOWN_HANDLERS
            .iter()
            .any(|known| entry.value.ends_with(known))
    };
    if let Some(entry) = handlers.iter().find(is_unknown) {
        refuse!(
            "{entry} names a Java class, which commitbench cannot run. Add --token-command, with a command that prints a token."
        );
    }
    if merged
        .value(URL)
        .is_some_and(|url| url.starts_with("file:"))
    {
        return Ok(());
    }
    if let Some(missing) = [URL, CLIENT_ID, CLIENT_SECRET]
        .iter()
        .find(|name| merged.value(name).is_none_or(str::is_empty))
    {
        refuse!(
            "{MECHANISM} needs a token, and there is no `{missing}`. Give the token endpoint and the client's id and secret, \
             or add --token-command, with a command that prints a token."
        );
    }
    let url = &merged.entries[URL];
    let is_web = |uri: ureq::http::Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    if !url.value.parse().is_ok_and(is_web) {
        refuse!("{url} is not a URL. Write it as https://HOST/PATH.");
    }
    Ok(())
}
