//! A histogram that is saved whole, in HdrHistogram's compressed V2 encoding.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{self, Serializer as _};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

#[derive(Clone, Debug, PartialEq)]
pub struct Distribution(pub Histogram<u64>);

impl Default for Distribution {
    fn default() -> Self {
        Self(Histogram::new(3).expect("3 significant figures is a valid precision"))
    }
}

impl Distribution {
    pub fn record(&mut self, value: u64) {
        self.record_n(value, 1);
    }

    pub fn record_n(&mut self, value: u64, count: u64) {
        if self.0.record_n(value, count).is_err() {
            self.0.saturating_record_n(value, count);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for bucket in other.0.iter_recorded() {
            self.record_n(bucket.value_iterated_to(), bucket.count_at_value());
        }
    }

    /// `None` when nothing was recorded: an unmeasured figure is never 0.
    pub fn measured(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }
}

/// The figures beside `hdr` are for readers without an HdrHistogram library.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Saved {
    count: u64,
    mean: f64,
    p50: u64,
    p99: u64,
    max: u64,
    /// Base64 of the compressed V2 encoding, as in an HdrHistogram log.
    hdr: String,
}

impl Serialize for Distribution {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        serialization::V2DeflateSerializer::new()
            .serialize(&self.0, &mut bytes)
            .map_err(ser::Error::custom)?;
        let saved = Saved {
            count: self.0.len(),
            mean: self.0.mean(),
            p50: self.0.value_at_quantile(0.5),
            p99: self.0.value_at_quantile(0.99),
            max: self.0.max(),
            hdr: BASE64_STANDARD.encode(bytes),
        };
        saved.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Distribution {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let damaged = |cause: String| de::Error::custom(format!("damaged histogram ({cause})"));
        let bytes = BASE64_STANDARD
            .decode(Saved::deserialize(deserializer)?.hdr)
            .map_err(|error| damaged(error.to_string()))?;
        let mut histogram: Histogram<u64> = serialization::Deserializer::new()
            .deserialize(&mut bytes.as_slice())
            .map_err(|error| damaged(error.to_string()))?;
        histogram.auto(true);
        Ok(Self(histogram))
    }
}

impl JsonSchema for Distribution {
    fn schema_name() -> Cow<'static, str> {
        "Distribution".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Saved::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_saving_whole() {
        let mut saved = Distribution::default();
        for value in [0, 1, 1_500, 2_000_000, 90_000_000_000] {
            saved.record(value);
        }
        let json = serde_json::to_string(&saved).unwrap();
        assert!(json.contains("\"hdr\":\"HISTF"), "{json}");
        assert_eq!(serde_json::from_str::<Distribution>(&json).unwrap(), saved);
    }
}
