//! A worker's whole commit cycles. A part of a cycle would favour its cheap start.

use std::ops::Range;

use crate::history::WorkerHistory;
use commitbench_core::event::{Entry, Event};
use commitbench_core::time::Nanos;

#[derive(Clone, Default)]
pub struct Cycles {
    pub count: u64,
    pub time: Range<Nanos>,
}

/// From the worker's first commit to the last after which it handled a record, before anything disturbed it.
pub fn whole(worker: &WorkerHistory, on_wire: bool) -> Cycles {
    let entries = worker
        .entries
        .iter()
        .skip_while(|entry| !matches!(entry.event, Event::Handled(_)));
    let calm = entries.take_while(|entry| {
        !matches!(
            entry.event,
            Event::Stopping | Event::Revoked { .. } | Event::AtFault
        ) && worker.dismissed_at.is_none_or(|at| entry.at < at)
    });
    let (mut whole, mut seen) = (Cycles::default(), None::<Cycles>);
    for Entry { at, event } in calm {
        match event {
            Event::WireCommit { .. } | Event::CommitAnswered { .. }
                if on_wire == matches!(event, Event::WireCommit { .. }) =>
            {
                seen = Some(seen.map_or(
                    Cycles {
                        count: 0,
                        time: at..at,
                    },
                    |seen| Cycles {
                        count: seen.count + 1,
                        time: seen.time.start..at.max(seen.time.end),
                    },
                ));
            }
            Event::Handled(_) => whole = seen.clone().unwrap_or_default(),
            _ => {}
        }
    }
    whole
}
