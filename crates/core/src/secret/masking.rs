//! Masks every secret that this process has held, wherever a text repeats it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use percent_encoding::percent_decode_str;
use regex::RegexBuilder;

use super::shapes;

pub const HIDDEN: &str = "[hidden]";
/// Anything shorter is too common in ordinary text to be looked for.
const SHORTEST: usize = 4;
/// Likewise for one word of a secret, and for a variable that only might be one.
const SHORTEST_GUESS: usize = 8;
/// Few words are this long.
const SHORTEST_TOKEN: usize = 20;

/// The text of every secret that this process has held.
static KNOWN: LazyLock<Mutex<BTreeSet<String>>> = LazyLock::new(|| {
    let of_variable = |(name, value): (String, String)| {
        let whole = shapes::is_secret_name(&name).then(|| value.clone());
        shaped_parts(&value).into_iter().chain(whole)
    };
    Mutex::new(inherited().flat_map(of_variable).collect())
});

/// For a secret that must stay a plain string, such as a client's setting.
pub fn remember(text: &str) {
    // A program may print one line of a key, or the token of `Bearer TOKEN`.
    let words = text
        .split_whitespace()
        .filter(|word| word.len() >= SHORTEST_GUESS && !word.contains("-----"));
    known().extend([text.trim()].into_iter().chain(words).map(String::from));
    remember_parts(text);
}

/// One word of a command. Its own words are ordinary ones, as in a script for `sh -c`.
pub fn remember_argument(word: &str) {
    // As in `--password=VALUE` and `-pVALUE`.
    let value = match word.split_once('=') {
        Some((name, value)) => shapes::is_secret_name(name).then_some(value),
        None => word
            .get(2..)
            .filter(|_| word.starts_with('-') && !word.starts_with("--")),
    };
    known().extend([word].into_iter().chain(value).map(String::from));
    remember_parts(word);
}

/// The parts that a program may print by themselves: a URL's password, or a token in its path.
pub fn remember_parts(text: &str) {
    let looks_random = |part: &&str| {
        let has = |kind: fn(&char) -> bool| part.chars().any(|letter| kind(&letter));
        let is_mixed = has(char::is_ascii_digit) && has(char::is_ascii_alphabetic);
        part.len() >= SHORTEST_GUESS && is_mixed || part.len() >= SHORTEST_TOKEN
    };
    let words = text
        .split_whitespace()
        .filter(|word| !shapes::is_file(word));
    let parts = words.flat_map(|word| word.split(|letter| "/:@?&=;,'\"(){}".contains(letter)));
    let parts = Vec::from_iter(parts.filter(looks_random).map(String::from));
    // As in a connection string.
    let pairs = text
        .split([' ', ';', '&', '?'])
        .filter_map(|pair| pair.split_once('='));
    let named = pairs.filter(|(name, _)| shapes::is_secret_name(name));
    known().extend(named.map(|(_, value)| value.into()));
    known().extend(parts.into_iter().chain(shaped_parts(text)));
}

/// Masks every known secret in a message of our own, or of a client library.
pub fn mask(text: &str) -> String {
    hide(text, Vec::new(), [])
}

/// For what a program has written. Any variable that it inherits may be a secret, whatever its name.
pub fn mask_output(text: &str) -> String {
    let values = inherited().map(|(_, value)| value);
    hide(
        text,
        shapes::find(text),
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

/// What has the shape of a secret, also as a program would have it after parsing the text.
fn shaped_parts(text: &str) -> Vec<String> {
    let forms = |range: Range<usize>| {
        let found = &text[range];
        let field = found.split([';', '&', ',']).next().unwrap_or_default();
        let token = field.rsplit(' ').next().unwrap_or_default();
        [
            found,
            field,
            token,
            &percent_decode_str(field).decode_utf8_lossy(),
        ]
        .map(String::from)
    };
    shapes::find(text).into_iter().flat_map(forms).collect()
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
