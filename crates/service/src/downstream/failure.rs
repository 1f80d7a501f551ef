//! The temporary ways in which a request can fail. A correct service survives each of them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    Status(u16),
    /// A bulk request is answered with success, but some of its items have failed.
    FailedItems,
    ReadOnly,
    Serialization,
    Cancelled,
    /// Kafka refuses a write.
    WriteError,
    /// The request's connection is reset, and a new one works.
    Reset,
    /// Every connection to the dependency is reset, new ones too.
    Down,
}

impl Failure {
    /// As the verdict's table shows it, and as `--skip` takes it.
    pub fn name(self) -> String {
        match self {
            Self::Status(status) => return status.to_string(),
            Self::FailedItems => "failed-items",
            Self::ReadOnly => "read-only",
            Self::Serialization => "serialization",
            Self::Cancelled => "cancelled",
            Self::WriteError => "write-error",
            Self::Reset => "reset",
            Self::Down => "down",
        }
        .into()
    }

    pub fn in_words(self) -> String {
        match self {
            Self::Status(status) => return format!("the status {status}"),
            Self::FailedItems => "the status 200 with failed items",
            Self::ReadOnly => "SQLSTATE 25006, a read-only transaction",
            Self::Serialization => "SQLSTATE 40001, a serialization failure",
            Self::Cancelled => "SQLSTATE 57014, a cancelled statement",
            Self::WriteError => "UNKNOWN_SERVER_ERROR",
            Self::Reset => "a reset connection",
            Self::Down => "the server unreachable",
        }
        .into()
    }
}

/// The names that the user has given to `--skip`.
#[derive(Clone, Default)]
pub struct Skipped(pub Vec<String>);

impl Skipped {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|own| Self::is_same(own, name))
    }

    /// A dependency may be written with or without its braces, and a topic by its name alone.
    pub fn is_same(one: &str, other: &str) -> bool {
        let bare = |name: &str| {
            let name = name.trim().trim_start_matches("the topic ");
            name.replace(['{', '}'], "").to_lowercase()
        };
        bare(one) == bare(other)
    }
}
