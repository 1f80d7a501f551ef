//! A token, and how long it lasts.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use commitbench_core::secret::Secret;

/// For a token that does not say.
const ASSUMED_LIFE: Duration = Duration::from_secs(300);
const LONGEST_LIFE: f64 = 86_400.0;

#[derive(Clone)]
pub struct Token {
    pub value: Secret,
    pub expires: SystemTime,
    /// Half way there.
    pub stale: SystemTime,
}

impl Token {
    /// From a bare token, or from a token endpoint's JSON. An error never quotes the text.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if !text.starts_with('{') {
            return Self::new(text, None);
        }
        let answer: Value = serde_json::from_str(text).unwrap_or_default();
        let value = answer["access_token"]
            .as_str()
            .context("its JSON has no `access_token`")?;
        // Some servers give the number as text.
        let life = &answer["expires_in"];
        Self::new(value, life.as_f64().or_else(|| life.as_str()?.parse().ok()))
    }

    /// `seconds` is its life, if its source has said.
    pub fn new(value: &str, seconds: Option<f64>) -> Result<Self> {
        ensure!(!value.is_empty(), "it gave no token");
        let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "-._~+/=".contains(letter);
        ensure!(
            value.chars().all(is_legal),
            "it gave something other than a token alone"
        );
        let now = SystemTime::now();
        let since_epoch = now.duration_since(SystemTime::UNIX_EPOCH)?.as_secs_f64();
        let claimed = claimed_expiry(value).map(|expiry| expiry - since_epoch);
        let seconds = seconds
            .into_iter()
            .chain(claimed)
            .reduce(f64::min)
            .unwrap_or(ASSUMED_LIFE.as_secs_f64());
        ensure!(
            seconds > 0.0,
            "its token has already expired. Check this machine's clock"
        );
        let life = Duration::from_secs_f64(seconds.min(LONGEST_LIFE));
        Ok(Self {
            value: Secret::new(value),
            expires: now + life,
            stale: now + life / 2,
        })
    }

    pub fn time_left(&self) -> Duration {
        self.expires
            .duration_since(SystemTime::now())
            .unwrap_or_default()
    }
}

/// The `exp` of a JWT. Checking its signature is the broker's job.
fn claimed_expiry(token: &str) -> Option<f64> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?.trim_end_matches('='))
        .ok()?;
    serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jwt(seconds_from_now: i64) -> String {
        let claims = format!(
            r#"{{"exp":{}}}"#,
            jiff::Timestamp::now().as_second() + seconds_from_now
        );
        format!("eyJh.{}.", BASE64_URL_SAFE_NO_PAD.encode(claims))
    }

    #[test]
    fn a_token_lasts_until_the_first_expiry_that_it_names() {
        let minutes =
            |text: &str| (Token::parse(text).unwrap().time_left().as_secs_f64() / 60.0).round();
        assert_eq!(minutes("opaque-4417\n"), 5.0);
        assert_eq!(minutes(&jwt(1200)), 20.0);
        for (life, expected) in [("600", 10.0), ("\"3600\"", 20.0)] {
            assert_eq!(
                minutes(&format!(
                    r#"{{"access_token":"{}","expires_in":{life}}}"#,
                    jwt(1200)
                )),
                expected
            );
        }
    }

    #[test]
    fn what_is_no_token_is_refused_and_not_quoted() {
        for (text, cause) in [
            ("", "no token"),
            ("Token: hush", "a token alone"),
            (r#"{"hush":1}"#, "access_token"),
            (&jwt(-5), "expired"),
        ] {
            let message = Token::parse(text).err().unwrap().to_string();
            assert!(
                message.contains(cause) && !message.contains("hush"),
                "{message}"
            );
        }
    }
}
