//! The user's trust and identity, for what speaks TLS without librdkafka.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use openssl::pkey::{PKey, Private};
use openssl::ssl::{Ssl, SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use openssl::x509::X509;
use openssl::x509::store::{X509Lookup, X509StoreBuilder};
use openssl::x509::verify::X509VerifyFlags;

use super::settings::Properties;

/// The one setting whose empty value means something: no check of the broker's name.
pub const HOSTNAME_CHECK: &str = "ssl.endpoint.identification.algorithm";
/// As `ssl.ca.location`, it stands for the system's own authorities.
pub const SYSTEM_STORE: &str = "probe";

/// A client's key, and its certificate followed by the issuers.
pub struct Identity {
    pub key: PKey<Private>,
    pub chain: Vec<X509>,
}

impl Identity {
    /// `None` if the settings give neither a key nor a certificate.
    pub fn of(settings: &Properties) -> Result<Option<Self>> {
        let (key, chain) = match (pem(settings, "ssl.key")?, pem(settings, "ssl.certificate")?) {
            (Some(key), Some(chain)) => (key, chain),
            (None, None) => return Ok(None),
            _ => bail!("a client key and its certificate go together. Give both"),
        };
        let password = settings.get("ssl.key.password").map_or("", String::as_str);
        let key = PKey::private_key_from_pem_passphrase(&key, password.as_bytes())
            .ok()
            .context("the client key cannot be read. Check it, and `ssl.key.password`")?;
        let chain = X509::stack_from_pem(&chain).unwrap_or_default();
        let own = chain.first().and_then(|own| own.public_key().ok());
        ensure!(
            own.is_some_and(|own| own.public_eq(&key)),
            "the client certificate does not belong to the client key. Give the key's own certificate first"
        );
        Ok(Some(Self { key, chain }))
    }

    /// The key is not encrypted.
    pub fn key_pem(&self) -> Result<String> {
        Ok(String::from_utf8(self.key.private_key_to_pem_pkcs8()?)?)
    }
}

pub fn as_pem(certificates: &[X509]) -> Result<String> {
    certificates
        .iter()
        .map(|one| Ok(String::from_utf8(one.to_pem()?)?))
        .collect()
}

/// What `NAME.pem` holds, or the file that `NAME.location` names.
fn pem(settings: &Properties, name: &str) -> Result<Option<Vec<u8>>> {
    match (
        settings.get(&format!("{name}.pem")),
        settings.get(&format!("{name}.location")),
    ) {
        (Some(text), _) => Ok(Some(text.clone().into())),
        (None, path) => path.map(|path| read(path.as_ref())).transpose(),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The authorities under `name`, which is `ssl.ca` or `https.ca`. `None` leaves the system's.
pub fn authorities(settings: &Properties, name: &str) -> Result<Option<Vec<X509>>> {
    let location = settings.get(&format!("{name}.location"));
    if let Some(folder) = location.map(Path::new).filter(|path| path.is_dir()) {
        return Ok(Some(hashed_in(folder)));
    }
    if location.is_some_and(|location| location == SYSTEM_STORE) {
        return Ok(None);
    }
    let Some(text) = pem(settings, name)? else {
        return Ok(None);
    };
    let found = X509::stack_from_pem(&text).unwrap_or_default();
    ensure!(
        !found.is_empty(),
        "the CA's PEM holds no certificate that can be read"
    );
    Ok(Some(found))
}

/// In a folder, OpenSSL trusts only the files that are named by a hash, such as `9d66eef0.0`.
fn hashed_in(folder: &Path) -> Vec<X509> {
    let is_hashed = |path: &PathBuf| {
        path.extension()
            .and_then(|end| end.to_str())
            .is_some_and(|end| end.parse::<u8>().is_ok())
    };
    let files = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| file.path());
    files
        .filter(is_hashed)
        .filter_map(|path| X509::from_pem(&read(&path).ok()?).ok())
        .collect()
}

/// Opens sessions that check a broker just as librdkafka would with the same settings.
pub struct Tls {
    connector: SslConnector,
    checks_name: bool,
    pub has_identity: bool,
}

impl Tls {
    pub fn new(settings: &Properties) -> Result<Self> {
        let (mut builder, mut store) = (
            SslConnector::builder(SslMethod::tls_client())?,
            X509StoreBuilder::new()?,
        );
        match authorities(settings, "ssl.ca")? {
            Some(own) => own.into_iter().try_for_each(|one| store.add_cert(one))?,
            None if settings.contains_key("ssl.ca.location") => {
                let system = openssl_probe::probe()
                    .cert_file
                    .context("the system has no CA certificates. Set `ssl.ca.location`")?;
                store
                    .add_lookup(X509Lookup::file())?
                    .load_cert_file(system, SslFiletype::PEM)?;
            }
            // The environment names the store.
            None => store.set_default_paths()?,
        }
        if let Some(revoked) = settings.get("ssl.crl.location") {
            store
                .add_lookup(X509Lookup::file())?
                .load_crl_file(revoked, SslFiletype::PEM)?;
            store.set_flags(X509VerifyFlags::CRL_CHECK)?;
        }
        // This replaces the system's authorities, with which the builder starts.
        builder.set_cert_store(store.build());
        if let Some(ciphers) = settings.get("ssl.cipher.suites") {
            builder.set_cipher_list(ciphers)?;
        }
        if let Some(curves) = settings.get("ssl.curves.list") {
            builder.set_groups_list(curves)?;
        }
        if let Some(algorithms) = settings.get("ssl.sigalgs.list") {
            builder.set_sigalgs_list(algorithms)?;
        }
        if settings
            .get("enable.ssl.certificate.verification")
            .is_some_and(|on| on.eq_ignore_ascii_case("false"))
        {
            builder.set_verify(SslVerifyMode::NONE);
        }
        let identity = Identity::of(settings)?;
        if let Some(Identity { key, chain }) = &identity {
            builder.set_certificate(&chain[0])?;
            chain[1..]
                .iter()
                .try_for_each(|issuer| builder.add_extra_chain_cert(issuer.clone()))?;
            builder.set_private_key(key)?;
        }
        Ok(Self {
            connector: builder.build(),
            checks_name: settings
                .get(HOSTNAME_CHECK)
                .is_none_or(|check| check != "none"),
            has_identity: identity.is_some(),
        })
    }

    pub fn session(&self, host: &str) -> Result<Ssl> {
        Ok(self
            .connector
            .configure()?
            .verify_hostname(self.checks_name)
            .into_ssl(host)?)
    }
}
