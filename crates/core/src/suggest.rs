//! Suggestions for misspelt names.

/// " Did you mean `x`?", or nothing when no candidate is close.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let scored = candidates
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(typed, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score >= 0.6 => format!(" Did you mean `{name}`?"),
        _ => String::new(),
    }
}
