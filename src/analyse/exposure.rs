//! What a crash would replay at each instant: records handled and covered by no acknowledged
//! commit.

use crate::model::event::{Entry, Event};
use crate::model::produced::ProducedRecords;
use crate::model::time::Nanos;
use crate::saved::distribution::Distribution;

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

/// Exposure and commit rate over whole commit cycles. A part cycle would favour its start.
#[derive(Default)]
pub struct Cycles {
    /// Weighted by nanoseconds.
    pub exposure: Distribution,
    commits: u64,
    time: Nanos,
}

impl Cycles {
    /// Takes the stretch from the worker's first answered commit to its last, before anything
    /// disturbs it.
    pub fn add_worker(
        &mut self,
        ledger: impl Iterator<Item = Entry> + Clone,
        produced: &ProducedRecords,
    ) {
        let calm = ledger
            .skip_while(|entry| !matches!(entry.event, Event::Handled(_)))
            .take_while(|entry| {
                !matches!(
                    entry.event,
                    Event::Stopping | Event::Revoked { .. } | Event::AtFault
                )
            });
        let mut answers = calm
            .clone()
            .filter(|entry| matches!(entry.event, Event::CommitAnswered { .. }));
        let Some(first) = answers.next().map(|entry| entry.at) else {
            return;
        };
        let (commits, last) = answers.fold((0, first), |(count, last), entry| {
            (count + 1, last.max(entry.at))
        });
        self.commits += commits;
        self.time += last - first;

        let (mut tracker, mut until) = (Tracker::new(produced), first);
        for Entry { at, event } in calm {
            let at = at.min(last);
            if at > until {
                self.exposure.record_n(tracker.total, at - until);
                until = at;
            }
            tracker.note(event);
        }
    }

    /// Of one worker.
    pub fn commits_per_second(&self) -> Option<f64> {
        (self.time > 0).then(|| self.commits as f64 * 1e9 / self.time as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::record::{Position, RecordId};

    #[test]
    fn batches_of_four_give_a_sawtooth_over_whole_cycles_only() {
        let mut produced = ProducedRecords::empty(1);
        let mut ledger = Vec::new();
        for sequence in 0..15 {
            produced.partitions[0].push(sequence as i64);
            let at = 1000 * (sequence + 1);
            ledger.push(Entry {
                at,
                event: Event::Handled(RecordId {
                    partition: 0,
                    sequence,
                }),
            });
            if sequence % 4 == 3 {
                let covered = Event::Committed(Position {
                    partition: 0,
                    offset: sequence as i64 + 1,
                });
                ledger.extend(
                    [
                        Event::CommitAnswered {
                            commit: 1,
                            error: 0,
                        },
                        covered,
                    ]
                    .map(|event| Entry { at, event }),
                );
            }
        }
        let mut cycles = Cycles::default();
        cycles.add_worker(ledger.into_iter(), &produced);
        assert_eq!(
            [0, 1, 2, 3, 4].map(|records| cycles.exposure.0.count_at(records)),
            [2000, 2000, 2000, 2000, 0]
        );
        assert_eq!(cycles.commits_per_second(), Some(250_000.0));
    }
}
