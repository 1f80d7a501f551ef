//! Words for `sh`.

/// Quotes for a shell, but leaves lists and `key=value` readable.
pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.,=:/%".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => shlex::try_quote(word).unwrap_or_default().into(),
    }
}
