//! Keeps secrets out of everything that is shown or saved.

use std::cmp::Reverse;
use std::sync::{LazyLock, Mutex};

use regex::Regex;
use strsim::damerau_levenshtein;

use super::settings::{Properties, as_file};
use crate::os::locked;

const HIDDEN: &str = "[hidden]";
const CERTIFICATE: &str = "-----BEGIN CERTIFICATE";

/// Every token that this process has fetched.
static TOKENS: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// The shape of a JWT, since a program may fetch tokens of its own.
static JWT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"eyJ[A-Za-z0-9_=-]+\.eyJ[A-Za-z0-9_=-]+\.[A-Za-z0-9_=-]*").expect("it is valid")
});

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

/// Has [`scrub`] hide this token from now on.
pub fn remember(token: &str) {
    locked(&TOKENS).push(token.into());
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

/// A secret in each form that a worker is given: plain, or within JAAS, JSON or a properties file.
fn forms(secret: &str) -> Vec<String> {
    let json = |text: &String| {
        let quoted = serde_json::Value::from(text.as_str()).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let in_file = |text: &String| {
        let file = as_file(&Properties::from([("k".into(), text.clone())])).unwrap_or_default();
        String::from_utf8_lossy(&file)
            .trim_start_matches("k=")
            .trim_end_matches('\n')
            .to_owned()
    };
    // A key may be printed a line at a time.
    let lines = secret
        .lines()
        .filter(|line| secret.contains('\n') && line.len() >= 32 && !line.starts_with("-----"));
    let plain = [secret.to_owned(), json(&secret.to_owned())];
    let escaped = plain.iter().flat_map(|text| [json(text), in_file(text)]);
    let all = escaped.chain(plain.clone()).chain(lines.map(String::from));
    all.filter(|form| !form.is_empty()).collect()
}

/// Hides tokens, and the secrets among `settings`, in what a client or a program has said.
pub fn scrub<'a>(
    text: &str,
    settings: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> String {
    let mut secrets: Vec<String> = settings
        .into_iter()
        .filter(|(key, value)| is_secret(key) || holds_secret(value))
        .flat_map(|(_, value)| forms(value))
        .collect();
    secrets.extend(locked(&TOKENS).iter().cloned());
    secrets.retain(|secret| text.contains(secret));
    // One secret may start with another.
    secrets.sort_by_key(|secret| Reverse(secret.len()));

    let mut scrubbed = String::new();
    let mut at = 0;
    while let Some(next) = text[at..].chars().next() {
        let (before, rest) = text.split_at(at);
        let found = secrets.iter().find(|secret| {
            rest.strip_prefix(secret.as_str()).is_some_and(|after| {
                is_distinctive(secret)
                    || !(continues(before.chars().rev()) || continues(after.chars()))
            })
        });
        match found {
            Some(secret) => {
                scrubbed.push_str(HIDDEN);
                at += secret.len();
            }
            None => {
                scrubbed.push(next);
                at += next.len_utf8();
            }
        }
    }
    JWT.replace_all(&scrubbed, HIDDEN).into()
}

/// Too odd to be part of an ordinary word.
fn is_distinctive(secret: &str) -> bool {
    secret.len() >= 16 || (secret.len() >= 8 && !secret.chars().all(char::is_alphabetic))
}

/// Whether a token goes on with `chars`. A name such as `sasl.password` is one token.
fn continues(mut chars: impl Iterator<Item = char>) -> bool {
    match chars.next() {
        Some('.' | '_' | '-') => chars.next().is_some_and(char::is_alphanumeric),
        next => next.is_some_and(char::is_alphanumeric),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::settings::{ClientSettings, properties};

    const SECRET: &str = "Zq9/hush";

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

    #[test]
    fn scrubs_ordinary_words_only_as_whole_tokens() {
        let settings = ClientSettings {
            common: properties([
                ("sasl.username", "a"),
                ("sasl.password", "password"),
                ("ssl.key.password", SECRET),
            ]),
            ..ClientSettings::default()
        };
        assert_eq!(
            scrub(
                "bad sasl.password 'password' for a. Saw xZq9/hushé",
                settings.all()
            ),
            "bad sasl.password '[hidden]' for [hidden]. Saw x[hidden]é"
        );
    }

    #[test]
    fn scrubs_every_form_that_a_worker_is_given_and_any_jwt() {
        let settings = properties([("sasl.password", "a\"b: 4=417")]);
        for form in [
            r#"a"b: 4=417"#,
            r#"a\"b: 4=417"#,
            r#"a\\\"b: 4=417"#,
            r#"a\\"b\:\ 4\=417"#,
            "eyJhbGc.eyJzdWIi.c2ln",
        ] {
            assert_eq!(
                scrub(&format!("was {form} then"), &settings),
                "was [hidden] then"
            );
        }
    }
}
