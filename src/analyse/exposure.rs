//! For the timeline: records that a worker has handled and no acknowledged commit covers.

use commitbench_core::event::Event;
use commitbench_core::produced::ProducedRecords;

/// One worker's exposure, followed through its ledger.
pub struct Tracker<'a> {
    produced: &'a ProducedRecords,
    /// By partition: the sequence numbers up to which records are covered, and handled.
    spans: Vec<Option<(u64, u64)>>,
    pub total: u64,
}

impl<'a> Tracker<'a> {
    pub fn new(produced: &'a ProducedRecords) -> Self {
        Self {
            produced,
            spans: vec![None; produced.partitions.len()],
            total: 0,
        }
    }

    #[inline]
    pub fn note(&mut self, event: Event) {
        match event {
            Event::Handled(id) => self.update(id.partition, |span| {
                let (covered, next) = span.unwrap_or((id.sequence, 0));
                Some((covered, next.max(id.sequence + 1)))
            }),
            Event::Committed(at) => {
                let covered = self.produced.records_before(at);
                self.update(at.partition, |span| Some((covered, span?.1)));
            }
            Event::Revoked { partition, .. } => self.update(partition, |_| None),
            Event::Sought(at) => self.update(at.partition, |_| None),
            _ => {}
        }
    }

    #[inline]
    fn update(
        &mut self,
        partition: u32,
        change: impl FnOnce(Option<(u64, u64)>) -> Option<(u64, u64)>,
    ) {
        let size = |span: Option<(u64, u64)>| {
            span.map_or(0, |(covered, next)| next.saturating_sub(covered))
        };
        if let Some(span) = self.spans.get_mut(partition as usize) {
            self.total -= size(*span);
            *span = change(*span);
            self.total += size(*span);
        }
    }
}
