//! What a share group handed to its workers.

use std::ops::Range;

use crate::history::{History, WorkerHistory};
use commitbench_core::event::Event;
use commitbench_core::record::{Position, RecordId, Settled};
use commitbench_core::time::Nanos;

pub struct Delivery {
    pub at: Nanos,
    pub partition: u32,
    pub records: Range<u64>,
    /// 1 the first time.
    pub count: u16,
}

impl Delivery {
    pub fn holds(&self, id: RecordId) -> bool {
        self.partition == id.partition && self.records.contains(&id.sequence)
    }
}

/// The offsets of a `WireDelivery`.
pub fn span(from: Position, records: u64) -> Settled {
    Settled {
        from: Some(from.offset),
        to: Position {
            offset: from.offset.saturating_add_unsigned(records),
            ..from
        },
    }
}

pub fn to<'a>(
    worker: &'a WorkerHistory,
    history: &'a History,
) -> impl Iterator<Item = Delivery> + 'a {
    let mut from = None;
    let entries = worker
        .entries
        .iter()
        .take_while(|_| history.spec.workload.shares_partitions);
    entries.filter_map(move |entry| match entry.event {
        Event::WireFrom(position) => from.replace(position).and(None),
        Event::WireDelivery { records, count } => from.take().map(|from| Delivery {
            at: entry.at,
            partition: from.partition,
            records: history.produced.records_in(span(from, records)),
            count,
        }),
        _ => None,
    })
}

pub fn all(history: &History) -> impl Iterator<Item = Delivery> + '_ {
    history
        .workers
        .iter()
        .flat_map(|worker| to(worker, history))
}

/// The deliveries after which the broker archives a record that is not acknowledged.
pub fn last(history: &History) -> impl Iterator<Item = Delivery> + '_ {
    all(history).filter(|delivery| {
        history
            .spec
            .delivery_limit()
            .is_some_and(|limit| delivery.count >= limit)
    })
}
