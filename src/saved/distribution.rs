//! A histogram that is saved whole, in HdrHistogram's compressed V2 encoding.

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{self, Serializer as _};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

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

    pub fn merge(&mut self, other: &Packed) {
        for bucket in other.unpack().0.iter_recorded() {
            self.record_n(bucket.value_iterated_to(), bucket.count_at_value());
        }
    }

    /// `None` when nothing was recorded: an unmeasured figure is never 0.
    pub fn measured(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }

    /// As [`Self::measured`], in the form that a trial keeps.
    pub fn packed(self) -> Option<Packed> {
        let (measured, mut bytes) = (self.measured()?, Vec::new());
        serialization::V2DeflateSerializer::new()
            .serialize(&measured.0, &mut bytes)
            .ok()?;
        Some(measured.beside(BASE64_STANDARD.encode(bytes)))
    }

    fn beside(&self, hdr: String) -> Packed {
        Packed {
            count: self.0.len(),
            mean: self.0.mean(),
            p50: self.0.value_at_quantile(0.5),
            p99: self.0.value_at_quantile(0.99),
            max: self.0.max(),
            hdr,
        }
    }

    fn decode(hdr: &str) -> Result<Self, String> {
        let damaged = |cause: String| format!("damaged histogram ({cause})");
        let bytes = BASE64_STANDARD
            .decode(hdr)
            .map_err(|error| damaged(error.to_string()))?;
        let mut histogram: Histogram<u64> = serialization::Deserializer::new()
            .deserialize(&mut bytes.as_slice())
            .map_err(|error| damaged(error.to_string()))?;
        histogram.auto(true);
        Ok(Self(histogram))
    }
}

// A histogram in use takes about 100 KB, and a run may hold 30,000 of them.
/// The figures beside `hdr` are for readers without an HdrHistogram library.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Distribution")]
pub struct Packed {
    pub count: u64,
    pub mean: f64,
    pub p50: u64,
    pub p99: u64,
    pub max: u64,
    /// Base64 of the compressed V2 encoding, as in an HdrHistogram log.
    hdr: String,
}

impl Packed {
    pub fn unpack(&self) -> Distribution {
        // It was decoded once already, when it was read.
        Distribution::decode(&self.hdr).unwrap_or_default()
    }
}

/// The figures are worked out again, so that they cannot disagree with the histogram.
impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Saved {
            hdr: String,
        }
        let Saved { hdr } = Saved::deserialize(deserializer)?;
        Ok(Distribution::decode(&hdr)
            .map_err(de::Error::custom)?
            .beside(hdr))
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
        let json = serde_json::to_string(&saved.clone().packed()).unwrap();
        assert!(json.contains("\"hdr\":\"HISTF"), "{json}");
        assert_eq!(
            serde_json::from_str::<Packed>(&json).unwrap().unpack(),
            saved
        );
    }
}
