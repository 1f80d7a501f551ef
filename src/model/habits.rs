//! What a trial without faults shows of a service. The other trials go by it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use commitbench_core::yields::Yields;

/// Each step takes two more copies of the service: one to stall, and one to fail.
pub const MOST_STEPS: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Habits {
    pub yields: Yields,
    /// The places that get records although nothing fails, and so hold no dead letters. They are
    /// written as for `--effects`, with placeholders.
    pub usual_outputs: BTreeSet<String>,
    pub steps: Vec<Step>,
    /// Further steps, which are too many to try.
    pub steps_left_out: usize,
    /// Whether one copy's transactions would fence another's, or hide its output.
    pub transacts_alone: bool,
}

/// A point in a record's work at which it can be made to wait.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// The write of a line, or of a row in SQLite. For other effects, whichever request comes next.
    #[default]
    Write,
    /// In SQLite.
    Commit,
    /// This one can be made to fail too.
    Request(Shape),
}

/// A kind of request to a downstream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shape {
    /// As the user would name it, such as `{store}`.
    pub place: String,
    /// Hashes of what tells it from other requests, from the most telling on.
    pub marks: Vec<u64>,
}

impl Shape {
    pub fn covers(&self, request: &Self) -> bool {
        self.place == request.place && request.marks.starts_with(&self.marks)
    }
}

impl Step {
    pub fn shape(&self) -> Option<&Shape> {
        match self {
            Self::Request(shape) => Some(shape),
            Self::Write | Self::Commit => None,
        }
    }
}
