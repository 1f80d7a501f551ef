//! Keeps secrets out of everything that is shown or saved.

use std::cmp::Reverse;

use strsim::damerau_levenshtein;

use crate::client::settings::Properties;

const HIDDEN: &str = "[hidden]";

/// User names count: hosted services put an API key there.
const MARKS: &[&str] = &[
    "api.key",
    "credential",
    "jaas",
    "key.pem",
    "keystore.key",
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

pub fn hidden(properties: &Properties) -> Properties {
    let shown = |(key, value): (&String, &String)| {
        let hide = is_secret(key) || holds_secret(value);
        (key.clone(), if hide { HIDDEN } else { value }.into())
    };
    properties.iter().map(shown).collect()
}

/// A private key beside a certificate, a URL with a login, or two settings run together.
fn holds_secret(value: &str) -> bool {
    value.contains("PRIVATE KEY")
        || (value.contains("://") && value.contains('@'))
        || value.to_lowercase().contains("password=")
}

/// Hides the secrets among `settings` in a client's message, as they are and as JSON or JAAS
/// would write them.
pub fn scrub<'a>(
    text: &str,
    settings: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> String {
    let escaped = |text: &String| {
        let quoted = serde_json::Value::from(text.as_str()).to_string();
        Some(quoted[1..quoted.len() - 1].to_owned())
    };
    let mut secrets: Vec<String> = settings
        .into_iter()
        .filter(|(key, value)| !value.is_empty() && (is_secret(key) || holds_secret(value)))
        .flat_map(|(_, value)| std::iter::successors(Some(value.clone()), escaped).take(3))
        .collect();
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
    scrubbed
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
