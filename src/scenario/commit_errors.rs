//! A failed commit does no harm until a crash finds it not yet covered.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "commit-errors",
    summary: "Reject commits at --commit-error-rate, and crash as well",
    fault: Some(Fault::CRASH),
    needs: &[Need::Proxy, Need::CommitErrors, Need::Stalls],

    ..Definition::BASE
};
