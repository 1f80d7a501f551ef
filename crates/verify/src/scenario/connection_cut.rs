//! A connection to Kafka that breaks. A client that cannot look its offsets up may fall back to the newest.

use super::{BASE, Scenario};
use crate::history::Event;
use commitbench_kafka::broker::proxy::ConsumerRequest::{Commit, Fetch, Join, OffsetLookup};

pub static CONNECTION_CUT: Scenario = Scenario {
    name: "connection-cut",
    summary: "Cut the Kafka connection, once per request type",
    script: |trial| {
        trial.cut_at(Join);
        trial.cut_at(OffsetLookup);
        trial.start()?;
        trial.catch_up()?;
        trial.cut_at(Commit);
        trial.cut_at(Fetch);
        // A client that has fetched far ahead may not fetch again for a while.
        trial.await_event(trial.plan.commit_timeout, |event| {
            *event == Event::Cut(Fetch)
        })?;
        trial.await_event(trial.plan.commit_timeout, |event| {
            *event == Event::Cut(Commit)
        })?;
        trial.work(trial.plan.brief_fault())
    },
    script_starts_service: true,
    fails_new_requests: false,
    struck: |event| matches!(event, Event::Cut(_)),
    ..BASE
};
