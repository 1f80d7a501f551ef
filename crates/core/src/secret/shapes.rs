//! Finds secrets in a program's output by their shape, or by the name before them. These may come
//! from the program's own files, so that commitbench has never seen them.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// The first group of each is the secret.
static SHAPES: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        // A URL's password, a token in the place of its user, and the password in a Go DSN.
        r#"://[^\s/:@]*:([^\s"]+)@"#,
        r"://([^\s/:@]{16,})@",
        r"[\w.-]:(\S+)@(?:tcp|unix)\(",
        // These headers hold several words, such as a scheme and a token.
        r#"(?i)(?:authorization|cookie)\\?["']?[ \t]*[=:,][ \t]*(?:b?\\?["'])?((?:[^"'\r\n=]|="[^"\n]*"|=)+)"#,
        r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})",
        // A JWT.
        r"(eyJ[\w=-]+\.eyJ[\w=-]+\.[\w=-]*)",
    ]
    .map(pattern)
});
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9_.-]+"));
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)passw|passphrase|secret|(?:token|credentials?|signature|^sig|(?:api|access|private).?key)$",
    )
});
/// In a program's output, these are most likely a record's key or a port.
static SECRET_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i:pass|pwd|authorization|cookie|(?:^|[-_.])(?:key|auth|pin|pw|dsn|creds))$|[a-z](?:Key|Auth|Pin)$",
    )
});
/// These say where a secret is kept, or only sound like one.
static HARMLESS_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:file|path|location|name|env|bypass|oldpwd|^pwd)$"));
/// What follows a name: the separator, and then the value in one of three kinds of quoting.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^\\?["']?([ \t]*[=:][ \t]*|[ \t]+)(?:\\?"((?:[^"\\\n]|\\[^"])+)|'([^'\n]+)|([^\s"']+))"#,
    )
});
static SWITCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?i:true|false|null|none)$"));
static PROGRAM_FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w./-]+\.(?:jar|py|js|sh)$"));

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

/// Of a variable, a header or a flag.
pub fn is_secret_name(name: &str) -> bool {
    (SECRET_NAME.is_match(name) || SECRET_SETTING.is_match(name)) && !HARMLESS_NAME.is_match(name)
}

/// The name of a file is no secret.
pub fn is_file(word: &str) -> bool {
    PROGRAM_FILE.is_match(word) || word.contains(['/', '.']) && Path::new(word).exists()
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    let shaped = SHAPES.iter().flat_map(|shape| shape.captures_iter(text));
    let shaped = shaped.filter_map(|groups| Some(groups.get(1)?.range()));
    let names = (NAME.find_iter(text)).filter(|name| {
        SECRET_NAME.is_match(name.as_str()) && !HARMLESS_NAME.is_match(name.as_str())
    });
    let named = names.filter_map(|name| {
        let groups = VALUE.captures(&text[name.end()..])?;
        let value = groups.iter().skip(2).flatten().next()?;
        // Only a flag has its value after a space.
        let is_its_value = !groups[1].trim().is_empty()
            || name.as_str().starts_with('-') && !value.as_str().starts_with('-');
        (is_its_value && !SWITCH.is_match(value.as_str()))
            .then(|| name.end() + value.start()..name.end() + value.end())
    });
    shaped.chain(named).collect()
}
