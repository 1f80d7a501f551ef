//! Commits as the proxy saw them, the client's own retries included.

use std::collections::HashMap;

use crate::history::History;
use crate::saved::distribution::Distribution;
use crate::saved::trial::Commits;
use commitbench_core::event::{Entry, Event};
use commitbench_core::time::Nanos;
use commitbench_kafka::client::codes;

/// A join that follows a rejection within this many commits is the client's answer to it.
const REACTION_COMMITS: u64 = 2;

#[derive(Default)]
pub struct Wire {
    pub commits: Commits,
    pub latency: Distribution,
    /// The error of a rejected commit that made a client join its group again.
    pub rejoined_after: Option<String>,
    /// How many requests each `--request-fault` struck.
    pub struck: HashMap<u32, u64>,
}

pub fn read(history: &History) -> Wire {
    let mut wire = Wire::default();
    let during_fault = |at: Nanos| {
        history
            .struck()
            .any(|fault| (fault.at..fault.recovered_at.unwrap_or(Nanos::MAX)).contains(&at))
    };
    for worker in history
        .workers
        .iter()
        .filter(|_| history.spec.proxy.is_some())
    {
        let (mut sent, mut rejected_after, mut last_error) = (HashMap::new(), None, None);
        for Entry { at, event } in worker.entries.iter() {
            match event {
                Event::WireCommit { commit } => {
                    wire.commits.requested += 1;
                    sent.insert(commit, at);
                }
                Event::WireWithheld { .. } => {
                    wire.commits.requested = wire.commits.requested.saturating_sub(1)
                }
                Event::WireRejection { .. } => rejected_after = Some(wire.commits.requested),
                Event::WireFault { fault } => *wire.struck.entry(fault).or_default() += 1,
                Event::WireAnswer { commit, error } => {
                    last_error = (error != 0).then_some(error).or(last_error);
                    wire.commits
                        .count_answers((error != 0).then(|| codes::name(error)), 1);
                    if let Some(sent_at) = sent.remove(&commit) {
                        wire.latency.record(at.saturating_sub(sent_at));
                    }
                }
                Event::WireJoin { .. }
                    if !during_fault(at)
                        && rejected_after.is_some_and(|then| {
                            wire.commits.requested.saturating_sub(then) <= REACTION_COMMITS
                        }) =>
                {
                    wire.rejoined_after = last_error.map(codes::name);
                }
                _ => {}
            }
        }
    }
    wire
}
