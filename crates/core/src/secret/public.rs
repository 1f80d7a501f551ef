//! What may be shown of a user's commands, variables and headers. No pattern can find every
//! secret, so this works the other way round: a value is private unless it is plainly harmless.

use std::sync::LazyLock;

use regex::Regex;

use super::masking::{HIDDEN, mask};
use super::shapes::{is_file, is_secret_name, pattern};
use crate::shell::quote;

/// Placeholders and templates, with what separates them.
static SYMBOLS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\{[\w.-]+\}|\{\{ *[a-zA-Z]+(?:32)? *\}\}|[ ,.:;/_|&<>'-])*$"));
/// Such as `jdbc:postgresql://{db}/orders`. It has no place for a login or a query.
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[a-z:]+://)?\{[\w.-]+\}(?:[/.-][a-z]{1,10})*$"));
static SHELL_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^"?\$\{?[A-Z_][A-Z0-9_]*\}?"?$"#));
/// A word, a number or a duration that is shorter than any password should be, or a port on this machine.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[a-z]{1,7}|[A-Z]{1,7}|\d{1,5}(?:\.\d{1,3})?(?:ms|s)?|(?:https?://)?(?:localhost|127\.0\.0\.1)(?::\d+)?/?)$",
    )
});
/// A longer word after one dash may be a flag and its value, as in `-pPASSWORD`.
static FLAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:-[a-zA-Z]{1,3}|--[a-z][a-z0-9.-]*)$"));
static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([a-zA-Z_.-]+)=(.+)$"));

/// Whether the value of a variable, a header or a flag may be shown.
pub fn is_public(name: &str, value: &str) -> bool {
    SYMBOLS.is_match(value)
        || (SETTING.is_match(value) || ADDRESS.is_match(value))
            && !is_secret_name(name.trim())
            && mask(value) == value
}

/// A program and its arguments, quoted for a shell.
pub fn command(words: &[String]) -> String {
    shown(judge(words.iter().map(String::as_str), false), quote)
}

/// A line for `sh`. It comes back as it is if all of it may be shown.
pub fn shell_line(line: &str) -> String {
    let shown = shown(judge(line.split_whitespace(), true), str::to_owned);
    if shown.contains(HIDDEN) {
        shown
    } else {
        line.into()
    }
}

/// Any part of another host's URL may be a credential, as in a webhook's.
pub fn url(url: &str) -> String {
    match SETTING.is_match(url) {
        true => url.into(),
        false => format!("{}://{HIDDEN}", url.split(':').next().unwrap_or_default()),
    }
}

/// Each word of a command, and whether it is harmless after the word before it.
pub(super) fn judge<'a>(
    words: impl Iterator<Item = &'a str>,
    is_for_a_shell: bool,
) -> impl Iterator<Item = (&'a str, bool)> {
    words.enumerate().scan("", move |before, (index, whole)| {
        let word = without_operators(whole);
        let flag = Some(std::mem::replace(before, word)).filter(|before| FLAG.is_match(before));
        let is_harmless = match (flag, PAIR.captures(word)) {
            _ if SYMBOLS.is_match(word) || FLAG.is_match(word) => true,
            _ if is_for_a_shell && SHELL_VARIABLE.is_match(word) => true,
            // The program itself, or Python's module.
            (None, None) if index == 0 => true,
            (Some("-m"), None)
                if word
                    .chars()
                    .all(|letter| letter.is_ascii_lowercase() || "._".contains(letter)) =>
            {
                true
            }
            (Some(flag), _) if is_secret_name(flag) => false,
            // A short flag does not say what its value is.
            (Some(flag), _) if !flag.starts_with("--") => is_file(word),
            (_, Some(pair)) => {
                is_public(&pair[1], &pair[2]) || is_file(&pair[2]) && !is_secret_name(&pair[1])
            }
            _ => is_public("", word) || is_file(word) || is_on_path(word),
        };
        Some((whole, is_harmless))
    })
}

/// After a private word only files and placeholders are shown, since a secret may be several words.
fn shown<'a>(words: impl Iterator<Item = (&'a str, bool)>, write: fn(&str) -> String) -> String {
    let (mut shown, mut is_public) = (Vec::new(), true);
    for (word, is_harmless) in words {
        is_public &= is_harmless;
        if is_public || is_harmless && (SYMBOLS.is_match(word) || is_file(without_operators(word)))
        {
            shown.push(write(word));
        } else if shown.last().is_none_or(|last| last != HIDDEN) {
            shown.push(HIDDEN.into());
        }
    }
    shown.join(" ")
}

fn without_operators(word: &str) -> &str {
    word.trim_matches([';', '|', '&', '<', '>'])
}

fn is_on_path(word: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|dir| dir.join(word).is_file())
}
