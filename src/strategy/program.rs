//! The user's own program, held to the claim that most consumers mean to make.

use super::definition::*;

/// A program of `--worker`. Definitions live as long as the process.
pub fn named(name: &str) -> &'static Definition {
    Box::leak(Box::new(Definition {
        name: name.to_owned().leak(),
        summary: "Your own service",
        cadence: Cadence::Unknown,
        ..Definition::BASE
    }))
}
