//! Durations as people write them, and instants that every process agrees on.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Nanoseconds on the machine's monotonic clock, which all processes share.
pub type Nanos = u64;

pub fn nanos(duration: Duration) -> Nanos {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

pub fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / 1e9
}

/// A duration with its unit, such as `250us`, `5ms` or `1.5s`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct HumanDuration(pub Duration);

const UNITS: [(&str, u64); 6] = [
    ("h", 3_600_000_000_000),
    ("m", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("ns", 1),
];
const LONGEST: Duration = Duration::from_secs(24 * 3600);

impl HumanDuration {
    pub const fn millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }
}

impl FromStr for HumanDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, unit) = text.split_at(digits.unwrap_or(text.len()));
        let bad =
            || "write a duration as a number and a unit, such as 250us, 5ms or 1.5s".to_string();
        let number: f64 = number.parse().map_err(|_| bad())?;
        let unit = match unit.trim() {
            "" if number == 0.0 => "s",
            "" => return Err(format!("a duration needs a unit: {text}ms or {text}s")),
            "µs" | "μs" => "us",
            "min" => "m",
            unit => unit,
        };
        let (_, scale) = UNITS.iter().find(|u| u.0 == unit).ok_or_else(bad)?;
        let duration = Duration::from_nanos((number * *scale as f64).round() as u64);
        if duration > LONGEST {
            return Err("the longest duration allowed is 24h".into());
        }
        Ok(Self(duration))
    }
}

impl fmt::Display for HumanDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = nanos(self.0);
        // Seconds at most: Kafka's own settings are read in seconds and milliseconds.
        match UNITS[2..].iter().find(|(_, scale)| nanos >= *scale) {
            Some((unit, scale)) => write!(f, "{}{unit}", nanos as f64 / *scale as f64),
            None => f.write_str("0"),
        }
    }
}

impl TryFrom<String> for HumanDuration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<HumanDuration> for String {
    fn from(span: HumanDuration) -> Self {
        span.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_it_writes() {
        for text in ["0", "7ns", "250us", "1.5ms", "1.2s", "90s"] {
            assert_eq!(text.parse::<HumanDuration>().unwrap().to_string(), text);
        }
        assert_eq!("2 min".parse(), Ok(HumanDuration::millis(120_000)));
    }

    #[test]
    fn refuses_what_is_not_a_duration() {
        assert!(
            "5".parse::<HumanDuration>()
                .unwrap_err()
                .contains("5ms or 5s")
        );
        for text in [
            "",
            "ms",
            "-1s",
            "1.2.3s",
            "1,5s",
            "5 parsecs",
            "25h",
            "1e9s",
        ] {
            assert!(text.parse::<HumanDuration>().is_err(), "{text}");
        }
    }
}
