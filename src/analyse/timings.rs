//! Latencies, commit counts and the time at work, from the ledgers' times.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::end_to_end::EndToEnd;
use crate::model::pace::Pace;
use crate::saved::distribution::Distribution;
use commitbench_core::event::{Entry, Event, TIMER_COMMIT};
use commitbench_core::record::{Position, Positions, RecordId};
use commitbench_core::time::Nanos;

#[derive(Default)]
pub struct Timings {
    pub commit: Distribution,
    pub blocked: Distribution,
    pub per_record: Distribution,
    /// The handler time that those records were given.
    pub work: Nanos,
    pub end_to_end: Option<EndToEnd>,
    pub requested: u64,
    /// Answers by error code, 0 for success.
    pub answers: BTreeMap<i16, u64>,
    pub max_in_flight: Option<u64>,
    pub backwards: u64,
    pub first_record: Option<Nanos>,
    pub longest_close: Option<Nanos>,
    last_handled: Nanos,
    /// For each worker, when it had commits outstanding after its last record.
    tails: Vec<Vec<Range<Nanos>>>,
}

/// A worker's latest flush.
struct Flush {
    /// Its records share the time since the flush before.
    each: Option<Nanos>,
    /// These count once another flush follows. The last buffer waits for records that never come.
    records: Vec<(RecordId, Nanos)>,
}

impl Timings {
    pub fn new(pace: Option<Pace>) -> Self {
        Self {
            end_to_end: pace.map(EndToEnd::new),
            ..Self::default()
        }
    }

    pub fn add_worker(
        &mut self,
        ledger: impl Iterator<Item = Entry>,
        handler_time: impl Fn(RecordId) -> Nanos,
    ) {
        // Request times, and whether the loop made the request rather than the close.
        let mut in_flight: HashMap<u64, (Nanos, bool)> = HashMap::new();
        let (mut owed, mut owed_since, mut tail) = (0_u64, 0, Vec::new());
        let (mut previous, mut stopping, mut closing) = (None, None, false);
        let (mut committed, mut went_back) = (Positions::default(), None);
        let mut flush: Option<Flush> = None;
        for Entry { at, event } in ledger {
            match event {
                Event::Flushed { records } => {
                    let each = previous.map(|before| at.saturating_sub(before) / records.max(1));
                    let earlier = flush.replace(Flush {
                        each,
                        records: Vec::new(),
                    });
                    for (id, at) in earlier.into_iter().flat_map(|flush| flush.records) {
                        self.end_to_end
                            .iter_mut()
                            .for_each(|all| all.record(id, at));
                    }
                }
                Event::Handled(id) => {
                    let gap = previous.replace(at).map(|before| at.saturating_sub(before));
                    match (
                        &mut self.end_to_end,
                        flush.as_ref().map_or(gap, |flush| flush.each),
                    ) {
                        (Some(end_to_end), _) => match &mut flush {
                            Some(flush) => flush.records.push((id, at)),
                            None => end_to_end.record(id, at),
                        },
                        (None, Some(time)) => {
                            self.per_record.record(time);
                            self.work += handler_time(id);
                        }
                        (None, None) => {}
                    }
                    self.last_handled = self.last_handled.max(at);
                    tail.clear();
                }
                Event::FirstRecord => {
                    self.first_record = Some(self.first_record.map_or(at, |first| first.min(at)))
                }
                Event::CommitRequested { commit } => {
                    self.requested += 1;
                    in_flight.insert(commit, (at, !closing));
                    self.max_in_flight = self.max_in_flight.max(Some(in_flight.len() as u64));
                    if owed == 0 {
                        owed_since = at;
                    }
                    owed += u64::from(!closing);
                }
                Event::CommitAnswered { commit, error } => {
                    *self.answers.entry(error).or_default() += 1;
                    self.requested += u64::from(commit == TIMER_COMMIT);
                    let Some((asked, by_loop)) = in_flight.remove(&commit) else {
                        continue;
                    };
                    self.commit.record(at.saturating_sub(asked));
                    owed -= u64::from(by_loop);
                    if by_loop && owed == 0 {
                        tail.push(owed_since..at);
                    }
                }
                Event::Blocked { nanos } => self.blocked.record(nanos),
                // The pause that follows is the fault's or the group's, not the record's.
                Event::Revoked { .. } | Event::AtFault => previous = None,
                Event::Assigned { partition } | Event::Sought(Position { partition, .. }) => {
                    previous = None;
                    committed.forget(partition);
                }
                Event::Committed(position) => {
                    // The partitions of one commit share its time, and it counts once.
                    if committed.get(position.partition) > Some(position.offset)
                        && went_back.replace(at) != Some(at)
                    {
                        self.backwards += 1;
                    }
                    committed.set(position);
                }
                Event::Stopping => stopping = Some(at),
                Event::Closing => closing = true,
                Event::Closed => {
                    self.longest_close = self
                        .longest_close
                        .max(stopping.map(|since| at.saturating_sub(since)))
                }
                _ => {}
            }
        }
        self.tails.push(tail);
    }

    /// From the first record until the last is handled and outstanding commits are answered.
    /// Idle time before a last, partial batch is committed does not count.
    pub fn elapsed(&self) -> Option<Nanos> {
        let last = self.last_handled;
        let waited = |tail: &Vec<Range<Nanos>>| {
            tail.iter()
                .map(|t| t.end.saturating_sub(t.start.max(last)))
                .sum()
        };
        let working = last.checked_sub(self.first_record?)?;
        Some(working + self.tails.iter().map(waited).max().unwrap_or(0))
            .filter(|&elapsed| elapsed > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Event::*;

    fn timings(events: &[(Nanos, Event)], pace: Option<Pace>) -> Timings {
        let mut timings = Timings::new(pace);
        timings.add_worker(events.iter().map(|&(at, event)| Entry { at, event }), |_| 0);
        timings
    }

    fn handled(sequence: u64) -> Event {
        Handled(RecordId {
            partition: 0,
            sequence,
        })
    }

    fn answered(commit: u64) -> Event {
        CommitAnswered { commit, error: 0 }
    }

    #[test]
    fn the_window_counts_outstanding_commits_but_not_idling_or_the_close() {
        let timings = timings(
            &[
                (100, FirstRecord),
                (110, handled(0)),
                (111, CommitRequested { commit: 1 }),
                (120, handled(1)),
                (150, answered(1)),
                (900, Stopping),
                (901, CommitRequested { commit: 2 }),
                (902, Closing),
                (903, CommitRequested { commit: 3 }),
                (906, answered(2)),
                (950, answered(3)),
                (990, Closed),
            ],
            None,
        );
        assert_eq!(timings.elapsed(), Some(20 + 30 + 5));
        assert_eq!(
            (
                timings.requested,
                timings.max_in_flight,
                timings.longest_close
            ),
            (3, Some(2), Some(90))
        );
        assert_eq!((timings.commit.0.min(), timings.commit.0.max()), (5, 47));
    }

    #[test]
    fn a_flush_shares_out_its_time_and_the_last_gives_no_latency() {
        let flush = |at, first| {
            [Flushed { records: 2 }, handled(first), handled(first + 1)].map(|event| (at, event))
        };
        let events = [flush(500, 0), flush(900, 2), flush(1300, 4)].concat();
        let times = timings(&events, None).per_record.0;
        assert_eq!((times.len(), times.min(), times.max()), (4, 200, 200));
        let pace = Pace {
            start: 0,
            per_second: 10_000_000,
            partitions: 1,
            arrivals: crate::model::pace::Arrivals::Even,
            seed: 0,
            records: 6,
            burst: None,
        };
        let times = timings(&events, Some(pace))
            .end_to_end
            .unwrap()
            .pooled()
            .unwrap()
            .unpack()
            .0;
        // The first record is in the part that is not timed.
        assert_eq!((times.len(), times.max()), (3, 700));
    }

    #[test]
    fn a_timer_commit_is_counted_but_has_no_latency() {
        let timings = timings(&[(5, answered(TIMER_COMMIT))], None);
        assert_eq!(
            (
                timings.requested,
                timings.answers[&0],
                timings.commit.0.len()
            ),
            (1, 1, 0)
        );
        assert_eq!(timings.elapsed(), None);
    }
}
