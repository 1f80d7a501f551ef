//! The type that carries a secret.

mod masking;
pub mod public;
mod shapes;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serializer};

pub use masking::{HIDDEN, excerpt, mask, mask_output, remember};
use masking::{remember_argument, remember_parts};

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

    /// The value of a variable or a header. It is masked unless it is plainly harmless.
    pub fn named(name: &str, value: &str) -> Self {
        match public::is_public(name, value) {
            true => Self(value.into()),
            false => Self::new(value),
        }
    }

    /// A URL. Messages name its host, so only the credentials in it are masked.
    pub fn address(url: &str) -> Self {
        remember_parts(url);
        Self(url.into())
    }

    /// A line for `sh`. Its private words are masked.
    pub fn shell_line(line: &str) -> Self {
        let words = shlex::split(line).unwrap_or_else(|| vec![line.into()]);
        let mut follows_a_flag = false;
        for (word, is_harmless) in public::judge(words.iter().map(String::as_str), true) {
            // Such as the class `com.acme.Main`, which every stack trace repeats.
            let is_a_name = !follows_a_flag
                && word.contains(['.', '_', '-'])
                && word.starts_with(char::is_alphabetic)
                && word
                    .chars()
                    .all(|letter| letter.is_alphabetic() || "._-".contains(letter));
            if !is_harmless && !is_a_name {
                remember_argument(word);
            }
            follows_a_flag = word.starts_with('-');
        }
        Self(line.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// For a field that goes to a worker's standard input.
    pub fn expose_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}
