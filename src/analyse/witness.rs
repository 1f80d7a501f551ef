//! Tells the few events around a loss, or around a repeat that a claim forbids.

use std::ops::Range;

use super::deliveries;
use crate::history::{History, Outcome, WorkerId};
use crate::saved::trial::{LostRange, Witness};
use commitbench_core::produced::ProducedRecords;
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, seconds};

/// One worker at one instant.
pub struct Moment {
    pub worker: WorkerId,
    pub at: Nanos,
    pub is_loss: bool,
    /// Whether the worker really ended then.
    pub happened: bool,
    /// Partitions and sequence numbers.
    pub records: Vec<(u32, Range<u64>)>,
    /// Where the group would start again in those partitions.
    pub standing: Vec<RecordId>,
    pub last_handled: Option<(Nanos, RecordId)>,
    pub last_commit: Option<Nanos>,
}

pub fn by_offset(
    produced: &ProducedRecords,
    (partition, sequences): &(u32, Range<u64>),
) -> LostRange {
    let offsets = &produced.partitions[*partition as usize];
    LostRange {
        partition: *partition,
        first_offset: offsets.offset_of(sequences.start),
        last_offset: offsets.offset_of(sequences.end - 1),
    }
}

/// Times count from `start`.
pub fn tell(history: &History, moment: Moment, start: Nanos) -> Witness {
    let place = |id: &RecordId| {
        let offset = history.produced.offset_of(*id);
        format!("offset {offset} of partition {}", id.partition)
    };
    let standing = Vec::from_iter(moment.standing.iter().map(place)).join(" and ");
    let fault = history
        .struck()
        .filter(|fault| fault.worker == moment.worker)
        .last();
    let ending = match fault.and_then(|fault| fault.outcome.as_ref()) {
        _ if !moment.happened => "a crash here would lose the records below".into(),
        Some(Outcome::Fired(action)) if !history.workers[moment.worker].stayed => {
            format!("the fault was injected ({action})")
        }
        _ => "the consumer was sent SIGTERM".into(),
    };
    let mut events = Vec::from_iter(moment.last_handled.map(|(at, id)| {
        (
            at,
            format!("the consumer processed its last record, at {}", place(&id)),
        )
    }));
    let last =
        deliveries::last(history).filter(|delivery| moment.is_loss && delivery.at <= moment.at);
    events.extend(last.max_by_key(|delivery| delivery.at).map(|delivery| {
        let what = format!(
            "records came to their last delivery, number {}, after which Kafka archives them",
            delivery.count
        );
        (delivery.at, what)
    }));
    let last_commit = moment
        .last_commit
        .filter(|_| !history.spec.workload.shares_partitions);
    events.extend(last_commit.map(|at| (at, format!("the consumer committed {standing}"))));
    events.push((moment.at, ending));
    events.sort_by_key(|&(at, _)| at);
    let sentence = |(at, what): (Nanos, String)| {
        format!("At {:.4} s {what}.", seconds(at.saturating_sub(start)))
    };
    Witness {
        is_loss: moment.is_loss,
        happened: moment.happened,
        records: moment
            .records
            .iter()
            .map(|records| by_offset(&history.produced, records))
            .collect(),
        events: events.into_iter().map(sentence).collect(),
        cause: None,
    }
}
