//! What is seen of one worker's work, as it happens.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};

use crate::downstream::Failure;
use commitbench_core::record::RecordId;

/// Is called from any thread. Records are named by their slots.
pub trait EventSink: Send + Sync {
    /// An effect that passes through commitbench. The others are found by `Effects::read`.
    fn effect(&self, record: RecordId, kind: Kind);

    fn report(&self, _: Report) {}

    fn request(&self, _: &Disturbed) {}

    /// The first request of a kind that is no step of a record's work.
    fn new_kind(&self, _place: &str, _request: &str) {}
}

/// A line of the worker protocol, other than `handled`.
#[derive(Debug, PartialEq)]
pub enum Report {
    Assigned(Vec<u32>),
    Revoked(Vec<u32>),
    Commit,
    CommitAnswered { is_ok: bool },
    Fault,
}

/// A request that did not go straight through.
pub struct Disturbed<'a> {
    /// The dependency as the user would name it, such as `{store}`.
    pub place: &'a str,
    /// Such as `POST /orders`.
    pub request: &'a str,
    pub records: &'a [RecordId],
    pub fate: RequestOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RequestOutcome {
    /// A stall makes it wait.
    Held,
    Failed(Failure),
    /// The worker hung up while it waited.
    Abandoned,
}

/// Tells one effect of a record from its others.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kind {
    /// The method and path of a request. Other effects have none.
    pub name: String,
    /// A hash of the words in its content. Ids, times and other numbers are left out.
    pub words: u64,
}

impl Kind {
    pub fn of<'a>(name: &str, content: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let all = content.into_iter().flat_map(words);
        let lettered = all.filter(|word| word.iter().all(u8::is_ascii_alphabetic));
        let distinct = BTreeSet::from_iter(lettered);
        Self {
            name: name.into(),
            words: BuildHasherDefault::<DefaultHasher>::new().hash_one(distinct),
        }
    }
}

/// The runs of letters and digits.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = text.split(|byte| !byte.is_ascii_alphanumeric());
    parts.filter(|word| !word.is_empty())
}
