//! One failure at the first or the last record that a partition has in a poll. Code that seeks back, or that
//! commits up to the record before, is most often wrong there.

use super::{BASE, Scenario};
use crate::history::Event;
use commitbench_service::effects::Step;
use commitbench_service::sink::RequestOutcome;

/// For each partition, in each burst.
const RECORDS: u64 = 5;

pub static POLL_EDGES: Scenario = Scenario {
    name: "poll-edges",
    summary: "Fail the call for a poll's first or last record",
    trials: |_, profile| match profile
        .steps
        .iter()
        .any(|step| matches!(step, Step::Request(_)))
    {
        true => Ok(vec![None]),
        false => Err("commitbench intercepts none of the service's dependencies"),
    },
    // The first burst waits for the service, so that one poll holds several partitions.
    script: |trial| {
        trial.feed_burst(RECORDS, 0)?;
        trial.start()?;
        for failing in [RECORDS - 1, 0] {
            trial.finish_backlog()?;
            trial.feed_burst(RECORDS, failing)?;
        }
        trial.finish_backlog()?;
        trial.resume_feed();
        Ok(())
    },
    script_starts_service: true,
    fails_new_requests: false,
    struck: |event| {
        matches!(
            event,
            Event::Request {
                fate: RequestOutcome::Failed(_),
                ..
            }
        )
    },
    why_not_injected: "no request was seen to hold a record's id",
    ..BASE
};
