//! The checker: a pure function from a trial's history to what it shows.
//!
//! One rule decides. A record is lost if it lacks an effect, and is no dead letter, after a kill, a
//! restart and a drain. Commits only help to explain a loss, since a service may keep its position
//! anywhere. A missing record is produced again, to rule out that the service filters it.

mod advice;
mod explain;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::history::{Event, History};
use crate::saved::Explanation;
use commitbench_core::format::counted;
use commitbench_core::ids::MALFORMED;
use commitbench_core::time::{Nanos, nanos};
use commitbench_kafka::broker::proxy::ConsumerRequest;
pub use tally::{Partition, Record, Tally};

/// The longest that it takes to find an effect which was made just before a fault.
const FINDING_TIME: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Finding {
    /// Records that are done.
    pub records: u64,
    pub commits: u64,
    pub lost: u64,
    pub loss: Option<Explanation>,
    /// After the worst fault.
    pub duplicates: u64,
    pub repeat: Option<Explanation>,
    /// Why this trial cannot show that nothing was lost.
    pub doubt: Option<String>,
    /// Whether the doubt is that the service stopped working.
    pub is_undrained: bool,
    /// Whether its effects kept coming through a stall or an outage. `None` without one.
    pub effects_continued: Option<bool>,
    /// Whether it saved its position while it worked, and not only as it closed.
    pub saved_position: bool,
    /// Whether a kill came where it could repeat a record.
    pub could_repeat: bool,
    /// Whether a redelivered record's row changed in a column that the query does not select.
    pub had_hidden_change: bool,
    /// By place.
    pub dead_letters: BTreeMap<String, u64>,
    /// Those that it made by itself.
    pub exits: u64,
}

pub fn tally(history: &History) -> Tally {
    let mut tally = Tally::new(history.setup.clone());
    history.entries.iter().for_each(|entry| tally.note(entry));
    tally
}

pub fn check(history: &History) -> Finding {
    let tally = tally(history);
    let drain = history.time_of(|event| *event == Event::DrainBegan);
    let (mut lost, mut ignored) = (Vec::new(), Vec::new());
    for record in drain.iter().flat_map(|&drain| tally.missing(drain)) {
        // A service does not call its downstream for a record that it filters out, unless it looks it up first.
        let was_tried = record.was_held || record.tries.count > 0 || !record.effects.is_empty();
        match was_tried && !history.setup.expected.had_gaps {
            true => lost.push(record),
            false => ignored.push(record),
        }
    }
    lost.extend(
        tally
            .records()
            .filter(|record| record.was_done_when_sent_again()),
    );
    // Of very many missing records, only the first are produced again, and stand for the others.
    if lost.iter().any(|record| record.is_done())
        && ignored.iter().all(|record| record.sent_again_at.is_none())
    {
        lost.append(&mut ignored);
    }

    let mut dead_letters = BTreeMap::<String, u64>::new();
    for event in history.events() {
        if let Event::DeadLetter { place, .. } = event {
            *dead_letters.entry(place.clone()).or_default() += 1;
        }
    }
    let drain_doubt = drain_doubt(history, &tally, drain).filter(|_| !refuses_to_start(history));
    Finding {
        is_undrained: drain_doubt.is_some(),
        records: tally.done - lost.iter().filter(|record| record.is_done()).count() as u64,
        commits: tally.commits,
        lost: lost.len() as u64,
        loss: explain::loss(history, &lost),
        duplicates: tally.worst_repeats,
        repeat: explain::repeat(history, &tally),
        doubt: drain_doubt.or_else(|| Some(filter_doubt(history, ignored.first()?, ignored.len()))),
        effects_continued: effects_continued(history),
        saved_position: saved_position(history),
        could_repeat: tally.had_redelivery
            || history
                .events()
                .any(|event| *event == Event::CommitWithheld),
        had_hidden_change: tally.had_hidden_change,
        dead_letters,
        exits: unasked_exits(history),
    }
}

fn filter_doubt(history: &History, first: &Record, count: usize) -> String {
    format!(
        "The service did not process {}, not even when produced again. The first has id {}. If the service filters or deduplicates records by id, that looks the same as a loss. Give it a --payload that it always processes.",
        counted(count as u64, "record"),
        history.setup.ids.number(first.id)
    )
}

fn effects_continued(history: &History) -> Option<bool> {
    let [widened, rest @ ..] = history.since(|event| *event == Event::FaultWidened) else {
        return None;
    };
    let is_over = |event: &Event| matches!(event, Event::FaultEnded | Event::Exited { .. });
    let mut during = rest.iter().take_while(|entry| !is_over(&entry.event));
    let kept_coming = during.any(|entry| {
        matches!(entry.event, Event::Effect { .. }) && entry.at > widened.at + nanos(FINDING_TIME)
    });
    (history.setup.consumers == 1).then_some(kept_coming)
}

fn drain_doubt(history: &History, tally: &Tally, drain: Option<Nanos>) -> Option<String> {
    let Some(drain) = drain else {
        return Some("The trial ended before its last kill and restart.".into());
    };
    let behind = (0..)
        .zip(&tally.partitions)
        .filter(|(_, own)| !tally.has_drained(own, drain));
    let behind = Vec::from_iter(behind.map(|(partition, _): (u32, _)| partition.to_string()));
    (!behind.is_empty() && !is_stuck_at_malformed(history, tally)).then(|| {
        format!(
            "After its last restart, the service did not finish partition {}. So it is not known whether the records there would be lost.",
            behind.join(", ")
        )
    })
}

/// Whether a service that looked its offsets up and found no valid ones has left a partition alone, and has skipped nothing
/// in any, as with `auto.offset.reset=none`.
pub fn refuses_to_start(history: &History) -> bool {
    let tally = (history.setup.lacks_offsets
        && history
            .seen
            .requests
            .contains(&ConsumerRequest::OffsetLookup))
    .then(|| tally(history));
    tally.is_some_and(|tally| {
        tally.gaps().next().is_none() && tally.partitions.iter().any(|own| own.newest_done == 0)
    })
}

/// Whether its last instance read the record that cannot be parsed again, and came no further.
pub fn is_stuck_at_malformed(history: &History, tally: &Tally) -> bool {
    let malformed = history.events().find_map(|event| match event {
        Event::Produced {
            record: MALFORMED,
            offset,
        } => Some(*offset),
        _ => None,
    });
    let drain = history.time_of(|event| *event == Event::DrainBegan);
    malformed.zip(drain).is_some_and(|(malformed, drain)| {
        let partition = &tally.partitions[MALFORMED.partition as usize];
        partition.newest_done < drain
            && partition
                .fetched
                .is_some_and(|(_, offset)| offset <= malformed)
    })
}

fn saved_position(history: &History) -> bool {
    let mut working = history
        .events()
        .take_while(|event| !matches!(event, Event::Terminated(_)));
    let starts = &history.setup.first_offsets;
    working.any(|event| match event {
        Event::Commit(_) | Event::CommitWithheld => true,
        Event::Fetched(at) => starts
            .get(at.partition as usize)
            .is_some_and(|&start| at.offset > start),
        _ => false,
    })
}

fn unasked_exits(history: &History) -> u64 {
    let mut asked = Vec::new();
    let is_unasked = |event: &&Event| match event {
        Event::Terminated(instance) | Event::Killed(instance) => {
            asked.push(*instance);
            false
        }
        Event::Exited { instance, .. } => !asked.contains(instance),
        _ => false,
    };
    history.events().filter(is_unasked).count() as u64
}
