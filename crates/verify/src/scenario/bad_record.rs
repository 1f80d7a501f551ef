//! One record that cannot be parsed. A service may skip it, set it aside or stop, but it must not
//! lose the records around it.

use super::{BASE, Scenario};
use crate::check;
use crate::history::{Event, History};
use commitbench_core::ids::MALFORMED;
use commitbench_service::downstream::topics::is_topic;

/// The sound records before and after it. As the seventh, it ends no batch of a round size.
const NEIGHBOURS: (u64, u64) = (6, 20);

pub static BAD_RECORD: Scenario = Scenario {
    name: "bad-record",
    summary: "Send one record that cannot be parsed",
    // Only with no backlog is it known where in a batch the record will be. New records would also
    // come between the service's tries, and put off what it does after the last.
    script: |trial| {
        trial.finish_backlog()?;
        trial.feed_malformed(NEIGHBOURS)?;
        trial.finish_backlog()?;
        trial.resume_feed();
        Ok(())
    },
    struck: Event::produces_malformed,
    note: fate,
    ..BASE
};

fn fate(history: &History) -> Option<String> {
    let mut since = history
        .since(Event::produces_malformed)
        .iter()
        .map(|entry| &entry.event)
        .peekable();
    since.peek()?;
    let is_stuck = check::is_stuck_at_malformed(history, &check::tally(history));
    let exits = since
        .clone()
        .filter(|event| matches!(event, Event::Exited { .. }))
        .count();
    let own = since.find_map(|event| match event {
        Event::Effect {
            record: MALFORMED, ..
        } => Some("it processed that record like any other"),
        Event::DeadLetter {
            record: MALFORMED, ..
        } => Some("it wrote a dead letter"),
        // That write was made to fail.
        Event::Request { place, records, .. }
            if is_topic(place) && records.contains(&MALFORMED) =>
        {
            Some("it wrote a dead letter")
        }
        _ => None,
    });
    let words = match own {
        // The last kill ends each consumer once.
        _ if is_stuck && exits > history.setup.consumers as usize => {
            "it exited at that record after every start. One bad record stops it for good"
        }
        _ if is_stuck => {
            "it got no further during the trial. Unless it gives up later, one bad record stops its partition for good"
        }
        Some(words) => words,
        None => "it skipped that record",
    };
    Some(format!(
        "When the service got a record that cannot be parsed, {words}."
    ))
}
