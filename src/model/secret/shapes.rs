//! Finds secrets that nobody has declared, by their shape or by the name before them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Command,
    /// Here a `key` is most likely a record's.
    Output,
}

/// The first group of each is the secret.
static SHAPES: LazyLock<[Regex; 8]> = LazyLock::new(|| {
    [
        // A URL's password, a token in the place of its user, and the password in a Go DSN.
        r#"://[^\s/:@]*:([^\s"]+)@"#,
        r"://([^\s/:@]{16,})@",
        r"[\w.-]:(\S+)@(?:tcp|unix)\(",
        r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})",
        // The short flags of the usual commands that read effects.
        r#"\b(?:redis|valkey)-cli\b[^|;&\n]*? -a +["']?([^\s"']+)"#,
        r#"\b(?:mysql|mariadb|mongosh)\b[^|;&\n]*? -p *["']?([^\s"'-][^\s"']*)"#,
        r#"\bcurl\b[^|;&\n]*? (?:-u|--user) *["']?[^\s:]*:([^\s"']+)"#,
        // A JWT.
        r"(eyJ[\w=-]+\.eyJ[\w=-]+\.[\w=-]*)",
    ]
    .map(pattern)
});
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9_.-]+"));
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)passw|passphrase|secret|(?:token|credentials?|authorization|(?:api|access|private).?key)$",
    )
});
static SECRET_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i:pass|pwd|(?:^|[-_.])(?:key|auth|pin|pw|dsn|creds))$|[a-z](?:Key|Auth|Pin)$")
});
/// These say where a secret is kept, or only sound like one.
static HARMLESS_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:file|path|location|name|env|bypass|oldpwd)$"));
/// What follows a name: the separator, and then the value in one of three kinds of quoting.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^\\?["']?([ \t]*[=:][ \t]*|[ \t]+)(?:\\?"((?:[^"\\\n]|\\[^"])+)|'([^'\n]+)|([^\s"']+))"#,
    )
});
/// A placeholder, a shell's variable or a switch's setting.
static HARMLESS_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:\{[a-z]+\}|.*\{\{ *[a-zA-Z]+ *\}\}.*|"?\$\{?[A-Z_][A-Z0-9_]*\}?"?|\$\(.*|(?i:true|false|null|none))$"#,
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

fn holds_secret(name: &str, value: &str, source: Source) -> bool {
    (SECRET_NAME.is_match(name) || source == Source::Command && SECRET_ARGUMENT.is_match(name))
        && !HARMLESS_NAME.is_match(name)
        && !HARMLESS_VALUE.is_match(value)
}

fn is_flag_and_value(name: &str, next: &str) -> bool {
    name.starts_with('-') && !next.starts_with('-')
}

pub fn find(text: &str, source: Source) -> Vec<Range<usize>> {
    let shaped = SHAPES.iter().flat_map(|shape| shape.captures_iter(text));
    let shaped = shaped
        .filter_map(|groups| groups.get(1))
        .filter(|found| !HARMLESS_VALUE.is_match(found.as_str()));
    let names = NAME
        .find_iter(text)
        .filter(|name| holds_secret(name.as_str(), "", source));
    let named = names.filter_map(|name| {
        let groups = VALUE.captures(&text[name.end()..])?;
        let value = groups.iter().skip(2).flatten().next()?;
        let is_its_value = match groups[1].trim() {
            "" => is_flag_and_value(name.as_str(), value.as_str()),
            // As in `auth:8080`.
            ":" if groups[0].starts_with(':') && &groups[1] == ":" => {
                SECRET_NAME.is_match(name.as_str())
            }
            _ => true,
        };
        (is_its_value && holds_secret(name.as_str(), value.as_str(), source))
            .then(|| name.end() + value.start()..name.end() + value.end())
    });
    shaped.map(|found| found.range()).chain(named).collect()
}

/// Among a command's words, where a value runs to the end of its word.
pub fn in_words(words: &[String]) -> Vec<&str> {
    let joined = words.iter().filter_map(|word| word.split_once('='));
    let apart = words
        .windows(2)
        .map(|pair| (pair[0].as_str(), pair[1].as_str()))
        .filter(|(name, next)| is_flag_and_value(name, next));
    let named = joined.chain(apart).filter(|(name, value)| {
        NAME.find(name)
            .is_some_and(|found| found.len() == name.len())
            && holds_secret(name, value, Source::Command)
    });
    let inside = words.iter().flat_map(|word| {
        let ranges = find(word, Source::Command).into_iter();
        ranges.map(|range| &word[range])
    });
    named.map(|(_, value)| value).chain(inside).collect()
}
