//! The type that carries a secret, and the masking of text that may repeat one.

mod shapes;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use percent_encoding::percent_decode_str;
use regex::RegexBuilder;
use serde::{Deserialize, Serializer};

use shapes::Source;

pub const HIDDEN: &str = "[hidden]";
/// Anything shorter is too common in ordinary text to be looked for.
const SHORTEST: usize = 4;
/// Likewise for one word of a secret, and for a variable that only might be one.
const SHORTEST_GUESS: usize = 8;

/// The text of every secret that this process has held.
static KNOWN: LazyLock<Mutex<BTreeSet<String>>> = LazyLock::new(|| {
    let pairs = inherited().map(|(name, value)| format!("{name}={value}"));
    Mutex::new(pairs.flat_map(|pair| in_words(&[pair])).collect())
});

/// Text that can be neither printed nor serialised without a call to [`Secret::expose`].
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// From now on the text is masked wherever it turns up.
    pub fn new(text: &str) -> Self {
        remember(text);
        Self(text.into())
    }

    /// Text of which only some parts are secret, such as a command or a database's URL.
    pub fn within(text: &str) -> Self {
        let words = shlex::split(text).unwrap_or_else(|| vec![text.into()]);
        known().extend(in_words(&words));
        Self(text.into())
    }

    /// Text in which `marks` will be replaced. All that stands between them is secret.
    pub fn around(text: &str, marks: &[&str]) -> Self {
        let cut = |text: String, mark: &&str| text.replace(mark, "\0");
        let pieces = marks.iter().fold(text.to_owned(), cut);
        pieces.split('\0').for_each(remember);
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// For a field that goes to a worker's standard input.
    pub fn expose_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// For a secret that must stay a plain string, such as a client's setting.
pub fn remember(text: &str) {
    // A program may print one line of a key, or the token of `Bearer TOKEN`.
    let words = text
        .split_whitespace()
        .filter(|word| word.len() >= SHORTEST_GUESS && !word.contains("-----"));
    let whole = [text.trim()].into_iter().chain(words).map(String::from);
    known().extend(whole.chain(in_words(&[text.into()])));
}

/// Masks every known secret in a message of our own, or of a client library.
pub fn mask(text: &str) -> String {
    hide(text, Vec::new(), [])
}

/// Also masks any argument that looks secret.
pub fn mask_command(line: &str) -> String {
    let line = Secret::within(line).0;
    hide(&line, shapes::find(&line, Source::Command), [])
}

/// For what a program has written. Any variable that it inherits may be a secret, whatever its name.
pub fn mask_output(text: &str) -> String {
    let values = inherited().map(|(_, value)| value);
    hide(
        text,
        shapes::find(text, Source::Output),
        values.filter(|value| value.len() >= SHORTEST_GUESS),
    )
}

/// The start of something that a program has written, masked and on one line.
pub fn excerpt(text: &str, length: usize) -> String {
    let masked = mask_output(text).replace(char::is_control, " ");
    masked.trim().chars().take(length).collect()
}

fn known() -> MutexGuard<'static, BTreeSet<String>> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The environment, without the paths of files.
fn inherited() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(_, value)| !(value.starts_with('/') && Path::new(value).exists()))
}

/// What looks secret among a command's words, also as a program would have it after parsing them.
fn in_words(words: &[String]) -> Vec<String> {
    let forms = |found: &str| {
        let field = found.split([';', '&', ',']).next().unwrap_or_default();
        let decoded = percent_decode_str(field).decode_utf8_lossy();
        [found, field, &decoded].map(String::from)
    };
    shapes::in_words(words)
        .into_iter()
        .flat_map(forms)
        .collect()
}

fn hide(
    text: &str,
    mut ranges: Vec<Range<usize>>,
    more: impl IntoIterator<Item = String>,
) -> String {
    let secrets = known().clone().into_iter().chain(more);
    // Letters and digits are never escaped, and compiling a pattern is slow.
    let may_occur = |secret: &String| {
        let mut runs = secret.split(|letter: char| !letter.is_ascii_alphanumeric());
        secret.len() >= SHORTEST && runs.all(|run| text.contains(run))
    };
    for secret in secrets.filter(may_occur) {
        let pattern = RegexBuilder::new(&any_escaping(&secret))
            .size_limit(usize::MAX)
            .build()
            .expect("every character is escaped");
        let is_whole_word = |at: &Range<usize>| {
            !continues(text[..at.start].chars().rev()) && !continues(text[at.end..].chars())
        };
        let found = pattern.find_iter(text).map(|found| found.range());
        ranges.extend(found.filter(|at| is_distinctive(&secret) || is_whole_word(at)));
    }
    ranges.sort_by_key(|range| range.start);
    let (mut masked, mut done) = (String::new(), 0);
    for range in ranges {
        if range.start > done || masked.is_empty() {
            masked.extend([&text[done..range.start], HIDDEN]);
        }
        done = done.max(range.end);
    }
    masked + &text[done..]
}

/// A pattern for the secret as it is, or as JSON, JAAS, a properties file, a URL or a shell has it.
fn any_escaping(secret: &str) -> String {
    let each = |(at, letter): (usize, char)| {
        if letter.is_ascii_alphanumeric() {
            return letter.to_string();
        }
        let text = letter.to_string();
        let in_url = String::from_iter(text.bytes().map(|byte| format!("%{byte:02x}")));
        let (plain, code) = (regex::escape(&text), letter as u32);
        let named = letter
            .escape_default()
            .last()
            .filter(|_| letter.is_control());
        let named = named.map(|name| format!(r"|\r?\n|\\{}", regex::escape(&name.to_string())));
        let quotes = r#"[\\'"]*"#;
        format!(
            r"{}(?:{plain}|(?i:{in_url}|\\u{code:04x}){}){}",
            if at == 0 { "" } else { quotes },
            named.unwrap_or_default(),
            if at + text.len() == secret.len() {
                ""
            } else {
                quotes
            },
        )
    };
    secret.char_indices().map(each).collect()
}

/// Too odd to be part of an ordinary word or number.
fn is_distinctive(secret: &str) -> bool {
    let letters = secret.chars().filter(char::is_ascii_alphabetic).count();
    letters >= 12 || secret.len() >= 6 && (1..secret.len()).contains(&letters)
}

/// Whether a word goes on with `chars`. A name such as `sasl.password` is one word.
fn continues(mut chars: impl Iterator<Item = char>) -> bool {
    match chars.next() {
        Some('.' | '_' | '-') => chars.next().is_some_and(char::is_alphanumeric),
        next => next.is_some_and(char::is_alphanumeric),
    }
}
