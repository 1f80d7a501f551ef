//! Settles the SASL mechanism and the credentials.

use anyhow::Result;

use super::entry::{Entry, Merged};
use super::{jaas, oauth};
use commitbench_core::error::refuse;
use commitbench_core::suggest::did_you_mean;

const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];
const CREDENTIALS: [(&str, &str); 2] =
    [("username", "sasl.username"), ("password", "sasl.password")];
const INSTEAD: &str = "Use SASL PLAIN, SCRAM or OAUTHBEARER, or mutual TLS. A token from any other source can come from --token-command.";
const JAAS_FORM: &str = "Write it as `org.apache.kafka.common.security.scram.ScramLoginModule \
                         required username=\"...\" password=\"...\";`, or with plain.PlainLoginModule.";

pub fn resolve(merged: &mut Merged, token_command: Option<&str>) -> Result<()> {
    if oauth::resolve(merged, token_command)? {
        return Ok(());
    }
    if let Some(entry) = merged.entries.get("sasl.mechanism")
        && !MECHANISMS.contains(&entry.value.as_str())
    {
        refuse!(
            "{entry} asks for {}, which commitbench does not support.{} {INSTEAD}",
            describe(&entry.value, "a mechanism"),
            did_you_mean(
                &entry.value,
                MECHANISMS.into_iter().chain([oauth::MECHANISM])
            )
        );
    }
    if let Some(entry) = oauth::HANDLERS
        .iter()
        .find_map(|name| merged.entries.get(*name))
    {
        refuse!(
            "{entry} logs in through {}, which commitbench does not support. Remove it. {INSTEAD}",
            describe(&entry.value, "a Java class")
        );
    }
    if let Some(entry) = merged.entries.remove("sasl.jaas.config") {
        take_credentials(merged, &entry)?;
    }

    if !merged.protocol().starts_with("sasl") {
        merged.note_idle("sasl.");
        return Ok(());
    }
    let protocol = &merged.entries["security.protocol"];
    if merged.value("sasl.mechanism").is_none() {
        refuse!(
            "{protocol} asks for SASL, but `sasl.mechanism` is not set, and its default, Kerberos, \
             is not supported. Set it to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER."
        );
    }
    for (_, name) in CREDENTIALS {
        if merged.value(name).is_none_or(str::is_empty) {
            refuse!(
                "{protocol} asks for SASL, but there is no `{name}`. Set `sasl.username` and \
                 `sasl.password`, or give both in `sasl.jaas.config`."
            );
        }
    }
    Ok(())
}

fn take_credentials(merged: &mut Merged, entry: &Entry) -> Result<()> {
    let beaten = |name| {
        merged
            .entries
            .get(name)
            .is_some_and(|e: &Entry| e.origin > entry.origin)
    };
    if CREDENTIALS.iter().all(|(_, name)| beaten(*name)) {
        merged.notices.push(format!(
            "{entry} is overridden by `sasl.username` and `sasl.password`"
        ));
        return Ok(());
    }
    let login = match jaas::parse(&entry.value) {
        Ok(login) => login,
        Err(cause) => refuse!("{entry} cannot be read: {cause}. {JAAS_FORM}"),
    };
    if login.module.ends_with("OAuthBearerLoginModule") {
        refuse!(
            "{entry} logs in with a token. Set `sasl.mechanism={}` too.",
            oauth::MECHANISM
        );
    }
    if !matches!(
        login.module.rsplit('.').next(),
        Some("PlainLoginModule" | "ScramLoginModule")
    ) {
        refuse!(
            "{entry} logs in through {}, which commitbench does not support. {INSTEAD}",
            describe(&login.module, "a login module other than Plain and Scram")
        );
    }
    if login
        .options
        .get("tokenauth")
        .is_some_and(|v| v.eq_ignore_ascii_case("true"))
    {
        refuse!("{entry} uses a delegation token, which commitbench does not support. {INSTEAD}");
    }
    merged
        .adaptations
        .push(entry.adapted("translated to `sasl.username` and `sasl.password`"));
    for (option, name) in CREDENTIALS {
        match login.options.get(option) {
            Some(value) if value.contains('\0') => {
                refuse!("{entry} has a NUL in its {option}. Write `\\\\\\\\` for a backslash.")
            }
            Some(value) => merged.add(
                name,
                Entry {
                    value: value.clone(),
                    ..entry.clone()
                },
            ),
            None => {}
        }
    }
    Ok(())
}

/// Names the way of logging in that a mechanism or a class stands for.
fn describe(text: &str, otherwise: &str) -> String {
    let lower = text.to_lowercase();
    let schemes = [
        ("gssapi", "Kerberos"),
        ("krb5", "Kerberos"),
        ("kerberos", "Kerberos"),
    ];
    let scheme = schemes.iter().find(|(mark, _)| lower.contains(mark));
    let scheme = scheme.map_or(otherwise, |(_, scheme)| scheme);
    // Anything but a bare name might hold a secret.
    if text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-$".contains(c))
    {
        format!("{scheme} ({text})")
    } else {
        scheme.into()
    }
}
