//! Settles the certificates and keys, from Java's stores or librdkafka's files.

use std::path::Path;

use anyhow::Result;

use super::entry::{Entry, Merged};
use super::stores::{self, Format};
use crate::client::settings::Properties;
use crate::client::tls::{SYSTEM_STORE, as_pem};
use commitbench_core::error::refuse;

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

pub fn resolve(merged: &mut Merged) -> Result<()> {
    if !merged.protocol().ends_with("ssl") {
        merged.note_idle("ssl.");
    }
    drop_overridden_settings(merged);
    for name in ["ssl.keystore.type", "ssl.truststore.type"] {
        merged.entries.remove(name);
    }
    let password = merged.entries.remove("ssl.truststore.password");
    if let Some(entry) = merged.entries.remove(TRUST_STORE) {
        merged.add(CA, entry);
    }
    resolve_authorities(
        merged,
        "ssl.ca",
        password.as_ref().map(|entry| entry.value.as_str()),
    )?;
    resolve_key_store(merged)?;
    for name in [KEY, CERTIFICATE, "ssl.crl.location"] {
        if let Some(entry) = merged.entries.get(name)
            && stores::format(&content(entry)?) != Format::Pem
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
        common
            .entry(CA.into())
            .or_insert_with(|| SYSTEM_STORE.into());
    }
}

pub fn store_in_environment() -> bool {
    ["SSL_CERT_FILE", "SSL_CERT_DIR"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

/// `-X` beats the file. Otherwise PEM beats a store, so that one file can serve both clients.
fn drop_overridden_settings(merged: &mut Merged) {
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

/// Turns a store that `NAME.location` names into the text of `NAME.pem`.
pub fn resolve_authorities(merged: &mut Merged, name: &str, password: Option<&str>) -> Result<()> {
    let location = format!("{name}.location");
    let is_file = |entry: &&Entry| entry.value != SYSTEM_STORE && !Path::new(&entry.value).is_dir();
    let Some(entry) = merged.entries.get(&location).filter(is_file).cloned() else {
        return Ok(());
    };
    let (path, bytes) = (&entry.value, content(&entry)?);
    let value = match stores::format(&bytes) {
        Format::Pem => return Ok(()),
        Format::Other => {
            refuse!("{entry}: {path} holds no certificates. Give a PEM, JKS or PKCS12 file.")
        }
        Format::Jks | Format::Pkcs12 => match stores::trusted(&bytes, password) {
            Ok(certificates) => as_pem(&certificates)?,
            Err(cause) => refuse!(
                "{entry}: cannot use {path}, as {cause}. Check the file and `ssl.truststore.password`."
            ),
        },
    };
    merged.entries.remove(&location);
    merged.add(&format!("{name}.pem"), Entry { value, ..entry });
    Ok(())
}

fn resolve_key_store(merged: &mut Merged) -> Result<()> {
    const PASSWORD: &str = "ssl.keystore.password";
    let Some(entry) = merged.entries.remove(KEY_STORE) else {
        merged.discard(PASSWORD, "ignored: no key store is in use");
        return Ok(());
    };
    let (path, bytes) = (&entry.value, content(&entry)?);
    match stores::format(&bytes) {
        Format::Pem => {
            merged.discard(PASSWORD, "ignored: a PEM key takes `ssl.key.password`");
            merged.add(KEY, entry.clone());
            merged.add(CERTIFICATE, entry);
        }
        Format::Jks | Format::Pkcs12 => {
            let [password, key_password] =
                [PASSWORD, "ssl.key.password"].map(|name| Some(merged.entries.remove(name)?.value));
            let identity =
                match stores::identity(&bytes, password.as_deref(), key_password.as_deref()) {
                    Ok(identity) => identity,
                    Err(cause) => refuse!(
                        "{entry}: cannot use {path}, as {cause}. Check the file and `{PASSWORD}`."
                    ),
                };
            for (name, value) in [
                ("ssl.key.pem", identity.key_pem()?),
                ("ssl.certificate.pem", as_pem(&identity.chain)?),
            ] {
                merged.add(
                    name,
                    Entry {
                        value,
                        ..entry.clone()
                    },
                );
            }
        }
        Format::Other => {
            refuse!("{entry}: {path} is not a key store. Give a JKS, PKCS12 or PEM file.")
        }
    }
    Ok(())
}

fn content(entry: &Entry) -> Result<Vec<u8>> {
    if entry.value.contains("-----BEGIN") {
        refuse!(
            "{entry} holds PEM text, not a path. Give the file's path, or put the text in \
             `ssl.ca.pem`, `ssl.certificate.pem` or `ssl.key.pem`."
        );
    }
    match std::fs::read(&entry.value) {
        Ok(bytes) => Ok(bytes),
        Err(error) => refuse!(
            "{entry}: cannot read {}: {error}. Correct the path; a relative one starts from the \
             current directory.",
            entry.value
        ),
    }
}
