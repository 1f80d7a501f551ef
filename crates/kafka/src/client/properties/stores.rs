//! Reads Java's JKS and PKCS12 stores.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use jks::{KeyStore, KeyStoreError};
use openssl::pkcs12::{ParsedPkcs12_2, Pkcs12};
use openssl::pkey::PKey;
use openssl::provider::Provider;
use openssl::x509::X509;

use crate::client::tls::Identity;

const WRONG_PASSWORD: &str = "its password is wrong or missing, or the file is damaged";

/// Told by content: Java reads JKS and PKCS12 whichever type the settings declare.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Pem,
    Pkcs12,
    Jks,
    Other,
}

pub fn format(bytes: &[u8]) -> Format {
    match bytes {
        [0xfe, 0xed, 0xfe, 0xed, ..] => Format::Jks,
        // An ASN.1 sequence that starts with version 3.
        [0x30, rest @ ..] if rest.windows(3).take(6).any(|w| w == [2, 1, 3]) => Format::Pkcs12,
        _ if bytes.windows(10).any(|w| w == b"-----BEGIN") => Format::Pem,
        _ => Format::Other,
    }
}

/// As in Java, the certificate of a key counts as trusted too.
pub fn trusted(bytes: &[u8], password: Option<&str>) -> Result<Vec<X509>> {
    let found: Vec<X509> = if format(bytes) == Format::Jks {
        let store = open_jks(bytes, password)?;
        let certificate = |alias: String| match store.get_trusted_certificate_entry(&alias) {
            Ok(entry) => Some(entry.certificate),
            Err(_) => store
                .get_private_key_entry_certificate_chain(&alias)
                .ok()?
                .into_iter()
                .next(),
        };
        let all = aliases(&store).filter_map(certificate);
        all.map(|one| X509::from_der(&one.content))
            .collect::<Result<_, _>>()?
    } else {
        let store = open_pkcs12(bytes, password)?;
        store
            .cert
            .into_iter()
            .chain(store.ca.into_iter().flatten())
            .collect()
    };
    anyhow::ensure!(!found.is_empty(), "it holds no certificate");
    Ok(found)
}

/// The store's first key.
pub fn identity(
    bytes: &[u8],
    password: Option<&str>,
    key_password: Option<&str>,
) -> Result<Identity> {
    const NO_KEY: &str = "it holds no private key";
    if format(bytes) == Format::Pkcs12 {
        let store = open_pkcs12(bytes, password)?;
        let (key, own) = store.pkey.zip(store.cert).context(NO_KEY)?;
        let mut others = Vec::from_iter(store.ca.into_iter().flatten());
        // The store may hold other certificates than the issuers, and in any order.
        let issuer = |last: &X509| {
            let is_issuer =
                |other: &X509| other.issued(last) == openssl::x509::X509VerifyResult::OK;
            let index = others.iter().position(is_issuer)?;
            Some(others.swap_remove(index))
        };
        let chain = std::iter::successors(Some(own), issuer).collect();
        return Ok(Identity { key, chain });
    }
    let store = open_jks(bytes, password)?;
    let alias = aliases(&store)
        .find(|alias| store.is_private_key_entry(alias))
        .context(NO_KEY)?;
    let entry = store
        .get_private_key_entry(&alias, &latin_1(key_password.or(password)))
        .ok()
        .context("its key has another password. Set `ssl.key.password`")?;
    let chain = entry
        .certificate_chain
        .iter()
        .map(|one| X509::from_der(&one.content));
    Ok(Identity {
        key: PKey::private_key_from_pkcs8(&entry.private_key)?,
        chain: chain.collect::<Result<_, _>>()?,
    })
}

fn aliases(store: &KeyStore) -> impl Iterator<Item = String> {
    std::collections::BTreeSet::from_iter(store.aliases()).into_iter()
}

/// The library widens each byte to one of Java's characters.
fn latin_1(password: Option<&str>) -> Vec<u8> {
    password
        .unwrap_or_default()
        .chars()
        .map(|letter| letter as u8)
        .collect()
}

fn open_jks(bytes: &[u8], password: Option<&str>) -> Result<KeyStore> {
    let mut store = KeyStore::new();
    match store.load(bytes, &latin_1(password)) {
        Ok(()) => Ok(store),
        // Without a password Java does not check the digest either.
        Err(KeyStoreError::InvalidDigest) if password.is_none() => Ok(store),
        Err(_) => bail!(WRONG_PASSWORD),
    }
}

fn open_pkcs12(bytes: &[u8], password: Option<&str>) -> Result<ParsedPkcs12_2> {
    // Older JDKs encrypt certificates with RC2.
    static OLD_CIPHERS: LazyLock<Option<Provider>> =
        LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());
    LazyLock::force(&OLD_CIPHERS);
    let store =
        Pkcs12::from_der(bytes).and_then(|store| store.parse2(password.unwrap_or_default()));
    store.ok().context(WRONG_PASSWORD)
}
