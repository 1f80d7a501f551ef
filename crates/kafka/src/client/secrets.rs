//! Which client settings are secret.

use strsim::damerau_levenshtein;

use super::settings::Properties;
use commitbench_core::secret::{self, HIDDEN};

const CERTIFICATE: &str = "-----BEGIN CERTIFICATE";

/// User names count: hosted services put an API key there.
const MARKS: &[&str] = &[
    "api.key",
    "credential",
    "jaas",
    "key.pem",
    "keystore.key",
    "oauthbearer.client",
    "oauthbearer.config",
    "passphrase",
    "passw",
    "private.key",
    "pwd",
    "secret",
    "token",
    "user",
];

const NAMES: &[&str] = &[
    "basic.auth.user.info",
    "sasl.jaas.config",
    "ssl.key.pem",
    "ssl.keystore.key",
];

/// Errs towards hiding, so that a misspelt key does not give its value away.
pub fn is_secret(key: &str) -> bool {
    let key = key.to_lowercase().replace(['_', '-'], ".");
    let near = |text, names: &[&str]| names.iter().any(|n| damerau_levenshtein(text, n) <= 2);
    MARKS.iter().any(|mark| key.contains(mark))
        || near(&key, NAMES)
        || key.split('.').any(|word| {
            near(word, &["password", "username"]) || damerau_levenshtein(word, "secret") <= 1
        })
}

/// Has the secrets among these settings masked wherever they turn up.
pub fn remember<'a>(settings: impl IntoIterator<Item = (&'a String, &'a String)>) {
    settings
        .into_iter()
        .filter(|(key, value)| is_secret(key) || holds_secret(value))
        .for_each(|(_, value)| secret::remember(value));
}

/// The settings as they may be shown. Certificates are no secret, but may fill hundreds of lines.
pub fn hidden(properties: &Properties) -> Properties {
    let shown = |(key, value): (&String, &String)| {
        let shown = match value.matches(CERTIFICATE).count() {
            _ if is_secret(key) || holds_secret(value) => HIDDEN.into(),
            0 => value.clone(),
            count => format!("[{count} certificate(s)]"),
        };
        (key.clone(), shown)
    };
    properties.iter().map(shown).collect()
}

/// A private key beside a certificate, a URL with a login, or two settings run together.
fn holds_secret(value: &str) -> bool {
    value.contains("PRIVATE KEY")
        || (value.contains("://") && value.contains('@'))
        || value.to_lowercase().contains("password=")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::settings::properties;

    #[test]
    fn hides_secrets_and_nothing_else() {
        for key in [
            "sasl.username",
            "sasl.pasword",
            "SASL_JAAS_CONFIG",
            "sasl.jas.config",
            "x.token",
        ] {
            assert!(is_secret(key), "{key}");
        }
        for key in [
            "ssl.key.location",
            "ssl.ca.pem",
            "ssl.keystore.type",
            "sasl.mechanism",
        ] {
            assert!(!is_secret(key), "{key}");
        }
        let given = properties([
            ("acks", "1"),
            ("ssl.key.pem", "k"),
            ("url", "https://a:b@c"),
        ]);
        let expected = properties([
            ("acks", "1"),
            ("ssl.key.pem", "[hidden]"),
            ("url", "[hidden]"),
        ]);
        assert_eq!(hidden(&given), expected);
    }
}
