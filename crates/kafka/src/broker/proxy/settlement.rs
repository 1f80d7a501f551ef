//! What a share group will not deliver again, from what the proxy has seen. The broker's own answer
//! to that lags an acknowledgement behind.

use std::collections::BTreeMap;
use std::ops::Range;

use super::share::Verb;
use commitbench_core::ranges::Ranges;
use commitbench_core::record::{Position, Positions, Settled};
use commitbench_core::time::Nanos;

/// A record that is free to be delivered and is not, for this long, never will be.
const SILENCE: Nanos = 2_000_000_000;

/// Offsets that count as settled from some instant, unless they are delivered again first.
struct UnconfirmedOffsets {
    partition: u32,
    offsets: Range<u64>,
    /// The number of the link that has them.
    holder: usize,
    due: Nanos,
}

#[derive(Default)]
pub struct Settlement {
    by_partition: BTreeMap<u32, Ranges>,
    on_last_delivery: Vec<UnconfirmedOffsets>,
    /// Those whose acknowledgement has had no answer.
    unanswered: Vec<UnconfirmedOffsets>,
    lock: Nanos,
}

fn offsets(span: Settled) -> Range<u64> {
    span.from.unwrap_or(0).max(0) as u64..span.to.offset.max(0) as u64
}

/// Takes these offsets out of `all`, and gives those that were in it.
fn take(all: &mut Vec<UnconfirmedOffsets>, span: Settled) -> Vec<UnconfirmedOffsets> {
    let (cut, mut taken) = (offsets(span), Vec::new());
    for whole in std::mem::take(all) {
        let Range { start, end } = whole.offsets;
        let [from, to] = match whole.partition == span.to.partition {
            true => {
                [cut.start, cut.end.max(cut.start)].map(|edge| edge.clamp(start, end.max(start)))
            }
            false => [end; 2],
        };
        let part = |offsets: Range<u64>| {
            (!offsets.is_empty()).then_some(UnconfirmedOffsets { offsets, ..whole })
        };
        taken.extend(part(from..to));
        all.extend([start..from, to..end].into_iter().filter_map(part));
    }
    taken
}

impl Settlement {
    /// `is_last` if the broker will archive them rather than deliver them once more.
    pub fn delivered(
        &mut self,
        span: Settled,
        is_last: bool,
        holder: usize,
        lock: Nanos,
        now: Nanos,
    ) {
        self.lock = lock;
        take(&mut self.unanswered, span);
        take(&mut self.on_last_delivery, span);
        if is_last {
            self.on_last_delivery.push(self.doubt(span, holder, now));
        }
    }

    /// As the acknowledgement leaves.
    pub fn acknowledged(&mut self, verb: Verb, span: Settled, holder: usize, now: Nanos) {
        let held_for = match verb {
            Verb::Settle => return self.unanswered.push(self.doubt(span, holder, now)),
            Verb::Release => 0,
            Verb::Renew => self.lock,
        };
        for mut part in take(&mut self.on_last_delivery, span) {
            // A consumer whose lock has run out cannot release another's delivery.
            if part.holder == holder {
                part.due = now + held_for + SILENCE;
            }
            self.on_last_delivery.push(part);
        }
    }

    /// An acknowledgement fails when its records' lock has run out, and then settles nothing.
    pub fn answered(&mut self, span: Settled, is_accepted: bool) {
        take(&mut self.unanswered, span);
        if is_accepted {
            take(&mut self.on_last_delivery, span);
            let settled = self.by_partition.entry(span.to.partition).or_default();
            settled.insert_all(offsets(span));
        }
    }

    /// A broker releases the records of a consumer whose connection closes.
    pub fn holder_ended(&mut self, holder: usize, now: Nanos) {
        let all = self.on_last_delivery.iter_mut().chain(&mut self.unanswered);
        for doubtful in all.filter(|doubtful| doubtful.holder == holder) {
            doubtful.due = doubtful.due.min(now + SILENCE);
        }
    }

    fn doubt(&self, span: Settled, holder: usize, now: Nanos) -> UnconfirmedOffsets {
        UnconfirmedOffsets {
            partition: span.to.partition,
            offsets: offsets(span),
            holder,
            due: now + self.lock + SILENCE,
        }
    }

    pub fn settled(&self, now: Nanos) -> Vec<Settled> {
        let mut all = self.by_partition.clone();
        let in_doubt = self.on_last_delivery.iter().chain(&self.unanswered);
        for doubtful in in_doubt.filter(|doubtful| doubtful.due <= now) {
            all.entry(doubtful.partition)
                .or_default()
                .insert_all(doubtful.offsets.clone());
        }
        let spans = all.iter().flat_map(|(&partition, ranges)| {
            ranges.within(0..u64::MAX).map(move |range| Settled {
                from: Some(range.start as i64),
                to: Position {
                    partition,
                    offset: range.end as i64,
                },
            })
        });
        spans.collect()
    }

    /// In each partition, the first offset that may still be delivered, if that is not 0.
    pub fn starts(&self, now: Nanos) -> Positions {
        let spans = self.settled(now).into_iter();
        spans
            .filter(|span| span.from == Some(0))
            .map(|span| span.to)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(from: i64, offset: i64) -> Settled {
        Settled {
            from: Some(from),
            to: Position {
                partition: 0,
                offset,
            },
        }
    }

    #[test]
    fn records_are_settled_by_an_answer_or_by_the_end_of_their_last_delivery() {
        let (mut group, lock) = (Settlement::default(), 30 * SILENCE);
        group.delivered(span(0, 10), true, 1, lock, 0);
        group.delivered(span(10, 20), false, 2, lock, 0);
        group.acknowledged(Verb::Settle, span(10, 20), 2, 0);
        group.answered(span(10, 20), true);
        assert_eq!(group.settled(2 * SILENCE), [span(10, 20)]);

        group.acknowledged(Verb::Release, span(0, 4), 1, 0);
        assert_eq!(group.starts(SILENCE).get(0), Some(4));
        group.holder_ended(1, SILENCE);
        assert_eq!(group.starts(2 * SILENCE).get(0), Some(20));
        // The limit was higher than was thought.
        group.delivered(span(6, 7), false, 2, lock, SILENCE);
        assert_eq!(group.settled(lock), [span(0, 6), span(7, 20)]);
    }

    #[test]
    fn a_consumer_whose_lock_has_run_out_settles_nothing() {
        let (mut group, lock) = (Settlement::default(), 30 * SILENCE);
        group.delivered(span(0, 10), false, 1, lock, 0);
        group.delivered(span(5, 10), true, 2, lock, lock);
        group.acknowledged(Verb::Settle, span(0, 8), 1, lock);
        group.acknowledged(Verb::Release, span(8, 10), 1, lock);
        group.answered(span(0, 8), false);
        assert_eq!(group.settled(2 * lock), []);
        assert_eq!(group.settled(9 * lock), [span(5, 10)]);
    }
}
