//! Settles the certificates and keys, from Java's stores or librdkafka's files.

use std::path::Path;

use anyhow::Result;

use super::entry::{Entry, Merged};
use crate::client::settings::Properties;
use crate::model::error::refuse;

const TRUST_STORE: &str = "ssl.truststore.location";
const KEY_STORE: &str = "ssl.keystore.location";
const CA: &str = "ssl.ca.location";
const KEY: &str = "ssl.key.location";
const CERTIFICATE: &str = "ssl.certificate.location";

/// Two ways to give the same thing.
const RIVALS: [(&str, &str); 9] = [
    (TRUST_STORE, CA),
    (TRUST_STORE, "ssl.ca.pem"),
    (CA, "ssl.ca.pem"),
    (KEY_STORE, KEY),
    (KEY_STORE, "ssl.key.pem"),
    (KEY_STORE, CERTIFICATE),
    (KEY_STORE, "ssl.certificate.pem"),
    (KEY, "ssl.key.pem"),
    (CERTIFICATE, "ssl.certificate.pem"),
];

/// Told by content: Java reads JKS and PKCS12 whichever type the settings declare.
#[derive(PartialEq)]
enum Format {
    Pem,
    Pkcs12,
    Jks,
    Other,
}

pub fn resolve(merged: &mut Merged) -> Result<()> {
    if !merged.protocol().ends_with("ssl") {
        merged.note_idle("ssl.");
    }
    drop_beaten_rivals(merged);
    for name in ["ssl.keystore.type", "ssl.truststore.type"] {
        merged.entries.remove(name);
    }
    merged.discard(
        "ssl.truststore.password",
        "ignored: PEM certificates need none",
    );

    if let Some(entry) = merged.entries.remove(TRUST_STORE) {
        merged
            .adaptations
            .push(entry.adapted(&format!("translated to `{CA}`")));
        merged.add(CA, entry);
    }
    if let Some(entry) = merged.entries.get(CA) {
        check_authorities(entry)?;
    }
    resolve_key_store(merged)?;
    for name in [KEY, CERTIFICATE, "ssl.crl.location"] {
        if let Some(entry) = merged.entries.get(name)
            && format_of(entry)? != Format::Pem
        {
            refuse!(
                "{entry}: {} is not a PEM file. Give one, or give a key store as `{KEY_STORE}`.",
                entry.value
            );
        }
    }
    Ok(())
}

/// The built-in OpenSSL looks for CAs in `/usr/local/ssl`, where no system keeps them. `probe`
/// has librdkafka try the usual places, but would hide a store named in the environment.
pub fn trust_system_store(common: &mut Properties, store_in_environment: bool) {
    let tls = common
        .get("security.protocol")
        .is_some_and(|p| p.ends_with("ssl"));
    if tls && !store_in_environment && !common.contains_key("ssl.ca.pem") {
        common.entry(CA.into()).or_insert_with(|| "probe".into());
    }
}

pub fn store_in_environment() -> bool {
    ["SSL_CERT_FILE", "SSL_CERT_DIR"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

/// `-X` beats the file. Otherwise PEM beats a store, so that one file can serve both clients.
fn drop_beaten_rivals(merged: &mut Merged) {
    for (first, second) in RIVALS {
        let (Some(a), Some(b)) = (merged.entries.get(first), merged.entries.get(second)) else {
            continue;
        };
        let (loser, winner) = match (a.origin.is_flag(), b.origin.is_flag()) {
            (true, false) => (second, a),
            (false, true) => (first, b),
            _ if matches!(first, TRUST_STORE | KEY_STORE) => (first, b),
            _ => continue,
        };
        let fate = format!("overridden by {winner}");
        merged.overrule(loser, &fate);
    }
}

fn check_authorities(entry: &Entry) -> Result<()> {
    let path = &entry.value;
    if path == "probe" || Path::new(path).is_dir() {
        return Ok(());
    }
    let store = match format_of(entry)? {
        Format::Pem => return Ok(()),
        Format::Jks => "JKS",
        Format::Pkcs12 => "PKCS12",
        Format::Other => {
            refuse!("{entry}: {path} holds no PEM certificates. Give the CA's PEM file.")
        }
    };
    let pem = quote(&format!("{path}.pem"));
    refuse!(
        "{entry}: {path} is a {store} trust store, which librdkafka cannot read. Convert it:\n  \
         keytool -list -rfc -keystore {} > {pem}\nthen add -X {CA}={pem}",
        quote(path)
    )
}

fn resolve_key_store(merged: &mut Merged) -> Result<()> {
    const PASSWORD: &str = "ssl.keystore.password";
    let Some(entry) = merged.entries.get(KEY_STORE).cloned() else {
        merged.discard(PASSWORD, "ignored: no key store is in use");
        return Ok(());
    };
    let path = &entry.value;
    match format_of(&entry)? {
        Format::Pkcs12 if merged.value(PASSWORD).is_some() => {}
        Format::Pkcs12 => {
            refuse!("{entry}: a PKCS12 key store needs its password. Set `{PASSWORD}`.")
        }
        Format::Pem => {
            merged.discard(
                KEY_STORE,
                &format!("translated to `{KEY}` and `{CERTIFICATE}`"),
            );
            merged.discard(PASSWORD, "ignored: a PEM key takes `ssl.key.password`");
            merged.add(KEY, entry.clone());
            merged.add(CERTIFICATE, entry);
        }
        Format::Jks => {
            let converted = quote(&format!("{path}.p12"));
            refuse!(
                "{entry}: {path} is a JKS key store, which librdkafka cannot read. Convert it, \
                 keeping its password:\n  \
                 keytool -importkeystore -srckeystore {} -destkeystore {converted} \
                 -deststoretype PKCS12\nthen add -X {KEY_STORE}={converted}",
                quote(path)
            )
        }
        Format::Other => refuse!("{entry}: {path} is not a key store. Give a PKCS12 or PEM file."),
    }
    Ok(())
}

fn format_of(entry: &Entry) -> Result<Format> {
    if entry.value.contains("-----BEGIN") {
        refuse!(
            "{entry} holds PEM text, not a path. Give the file's path, or put the text in \
             `ssl.ca.pem`, `ssl.certificate.pem` or `ssl.key.pem`."
        );
    }
    let bytes = match std::fs::read(&entry.value) {
        Ok(bytes) => bytes,
        Err(error) => refuse!(
            "{entry}: cannot read {}: {error}. Correct the path; a relative one starts from the \
             current directory.",
            entry.value
        ),
    };
    Ok(match &bytes[..] {
        [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => Format::Jks,
        // An ASN.1 sequence that starts with version 3.
        [0x30, rest @ ..] if rest.windows(3).take(6).any(|w| w == [2, 1, 3]) => Format::Pkcs12,
        _ if bytes.windows(10).any(|w| w == b"-----BEGIN") => Format::Pem,
        _ => Format::Other,
    })
}

fn quote(path: &str) -> String {
    // Fails only for a NUL, which the path of a file that was read cannot hold.
    shlex::try_quote(path).unwrap_or_default().into_owned()
}
