//! One failure at the first or the last record that a partition has in a poll. Code that seeks back, or that
//! commits up to the record before, is most often wrong there.

use super::{BASE, Scenario};
use crate::history::Event;
use commitbench_service::effects::Step;
use commitbench_service::sink::Fate;

/// For each partition, in each burst.
const RECORDS: u64 = 5;

pub static POLL_EDGES: Scenario = Scenario {
    name: "poll-edges",
    summary: "Fail a partition's first and last record in a poll",
    trials: |_, profile| match profile
        .steps
        .iter()
        .any(|step| matches!(step, Step::Request(_)))
    {
        true => Ok(vec![None]),
        false => Err("commitbench is not between it and any server"),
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
    starts_it: true,
    strikes_others: false,
    struck: |event| {
        matches!(
            event,
            Event::Request {
                fate: Fate::Failed(_),
                ..
            }
        )
    },
    if_missed: "no request was seen to hold a record's id",
    ..BASE
};
