//! The delivery guarantees that a consumer can claim.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Guarantee {
    /// May both lose and repeat records.
    #[value(skip)]
    None,
    AtMostOnce,
    AtLeastOnce,
    /// Each record's effect happens once, even if the record is processed again.
    ExactlyOnce,
}

impl Guarantee {
    pub fn forbids_loss(self) -> bool {
        matches!(self, Self::AtLeastOnce | Self::ExactlyOnce)
    }

    pub fn forbids_duplicates(self) -> bool {
        matches!(self, Self::AtMostOnce | Self::ExactlyOnce)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::None => "no guarantee",
            Self::AtMostOnce => "at most once",
            Self::AtLeastOnce => "at least once",
            Self::ExactlyOnce => "exactly once",
        }
    }
}
