//! The checker: which records were repeated, which were lost, and by which fault.
//!
//! Workers handle records in order, so a ledger folds into a few runs of consecutive records.
//! Laying the runs over each partition shows every overlap and every hole, in memory that does
//! not grow with the number of records.

#[cfg(test)]
mod tests;

use std::ops::Range;

use commitbench_core::event::{Entry, Event};
use commitbench_core::record::RecordId;
use commitbench_core::time::Nanos;

/// What is known of one partition apart from the ledgers.
#[derive(Clone, Debug, Default)]
pub struct Partition {
    /// Records `0..produced` were confirmed by the broker.
    pub produced: u64,
    /// The group ended beyond records `0..passed`, handled or not.
    pub passed: u64,
    /// A new consumer would start at this record, so one beyond it that nobody handled is still to
    /// come. `None` if it would start at the end.
    pub resumes_at: Option<u64>,
    /// Records `0..expired` were deleted by the broker.
    pub expired: u64,
    /// Where reading began again after the last fault, if that was seen. No fault lost what lies beyond.
    pub recovered_at: Option<u64>,
    /// A reset or a seek: where the group was and where it was sent.
    pub jump: Option<(u64, u64)>,
    /// What each worker's commits passed. One hole may hold the losses of several.
    pub committed: Vec<Run>,
}

impl Partition {
    /// Takes one worker's commits in order of time, and then the next worker's.
    pub fn note_commit(
        &mut self,
        faults: &[FaultMark],
        worker: usize,
        at: Nanos,
        records: Range<u64>,
    ) {
        let earlier = faults.iter().take_while(|fault| fault.precedes(worker, at));
        Run::add(&mut self.committed, records, earlier.count(), at, worker);
    }

    /// Whose commit first passed the record, and the next record for which that may be another's.
    fn first_to_pass(&self, record: u64) -> (Option<Run>, u64) {
        let runs = self.committed.iter().copied();
        let edges = runs.clone().flat_map(|run| [run.start, run.end]);
        (
            runs.filter(|run| (run.start..run.end).contains(&record))
                .min_by_key(|run| (run.epoch, run.began)),
            edges.filter(|&edge| edge > record).fold(u64::MAX, u64::min),
        )
    }
}

/// Faults are given in order of time.
#[derive(Clone, Debug, Default)]
pub struct FaultMark {
    pub at: Nanos,
    /// Index of the worker that it hit.
    pub worker: usize,
    /// Whether it ended that worker. A record that the worker finishes after the signal, as it
    /// closes or dies, then counts as before the fault.
    pub ends_worker: bool,
}

impl FaultMark {
    fn precedes(&self, worker: usize, at: Nanos) -> bool {
        self.at < at && !(self.ends_worker && self.worker == worker)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub duplicates: u64,
    pub lost: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub handled: u64,
    pub distinct: u64,
    pub total: Counts,
    pub unseen: u64,
    pub replayed: u64,
    pub skipped: u64,
    pub expired: u64,
    /// Handled, but never produced. Any at all means that the ledgers cannot be trusted.
    pub unknown: u64,
    pub by_fault: Vec<Counts>,
    /// By fault: the duplicates that a worker other than the one hit had handled first.
    pub survivors_duplicates: Vec<u64>,
    /// Partition and sequence numbers.
    pub lost: Vec<(u32, Range<u64>)>,
}

/// Consecutive records that one worker handled, or committed, between two faults.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    start: u64,
    end: u64,
    /// How many faults came before it.
    epoch: usize,
    began: Nanos,
    worker: usize,
}

impl Run {
    #[inline]
    fn add(runs: &mut Vec<Self>, records: Range<u64>, epoch: usize, began: Nanos, worker: usize) {
        let Range { start, end } = records;
        match runs.last_mut() {
            Some(run) if (run.end, run.epoch, run.worker) == (start, epoch, worker) => {
                run.end = end
            }
            _ => runs.push(Self {
                start,
                end,
                epoch,
                began,
                worker,
            }),
        }
    }
}

/// `ledgers` holds each worker's entries.
pub fn check(
    partitions: &[Partition],
    ledgers: impl IntoIterator<Item = impl Iterator<Item = Entry>>,
    faults: &[FaultMark],
) -> Tally {
    let mut tally = Tally {
        by_fault: vec![Counts::default(); faults.len()],
        survivors_duplicates: vec![0; faults.len()],
        ..Tally::default()
    };
    let mut runs = vec![Vec::new(); partitions.len()];
    for (worker, ledger) in ledgers.into_iter().enumerate() {
        tally.unknown += fold(ledger, worker, partitions, faults, &mut runs);
    }
    for ((index, partition), runs) in (0..).zip(partitions).zip(runs) {
        sweep(index, partition, runs, faults, &mut tally);
    }
    tally
}

/// Adds one ledger's runs, and returns how many of its records were never produced.
fn fold(
    ledger: impl Iterator<Item = Entry>,
    worker: usize,
    partitions: &[Partition],
    faults: &[FaultMark],
    runs: &mut [Vec<Run>],
) -> u64 {
    let (mut epoch, mut unknown) = (0, 0);
    for Entry { at, event } in ledger {
        let Event::Handled(id) = event else { continue };
        let (index, start) = (id.partition as usize, id.sequence);
        if partitions
            .get(index)
            .is_none_or(|partition| start >= partition.produced)
        {
            unknown += 1;
            continue;
        }
        while faults
            .get(epoch)
            .is_some_and(|fault| fault.precedes(worker, at))
        {
            epoch += 1;
        }
        Run::add(&mut runs[index], start..start + 1, epoch, at, worker);
    }
    unknown
}

/// Walks a partition in stretches that the same runs cover.
fn sweep(
    index: u32,
    partition: &Partition,
    mut runs: Vec<Run>,
    faults: &[FaultMark],
    tally: &mut Tally,
) {
    runs.sort_unstable_by_key(|run| (run.start, run.began));
    let highest = runs.iter().map(|run| run.end).max().unwrap_or(0);
    let (from, to) = partition.jump.unwrap_or_default();
    let passed = highest.max(partition.passed).min(partition.produced);
    let resumes_at = partition.resumes_at.unwrap_or(u64::MAX);
    let recovered_at = partition.recovered_at.unwrap_or(u64::MAX);
    let edges = [from, to, partition.expired, resumes_at, recovered_at];
    tally.unseen += partition.produced - passed;

    let mut waiting = runs.into_iter().peekable();
    let mut covering: Vec<Run> = Vec::new();
    let mut previous: Option<Run> = None;
    let mut at = 0;
    while at < passed {
        covering.extend(std::iter::from_fn(|| {
            waiting.next_if(|run| run.start == at)
        }));
        covering.sort_unstable_by_key(|run| (run.epoch, run.began));
        let next = waiting.peek();
        let end = covering
            .iter()
            .map(|run| run.end)
            .fold(next.map_or(passed, |run| run.start), u64::min);
        let (passer, next_passer) = match covering.is_empty() {
            true => partition.first_to_pass(at),
            false => (None, end),
        };
        let end = edges
            .into_iter()
            .chain([next_passer])
            .filter(|&edge| edge > at)
            .fold(end, u64::min);
        let records = end - at;
        if let Some(&last) = covering.last() {
            tally.distinct += records;
            tally.handled += records * covering.len() as u64;
            // A jump back asks for each record once more, and no more than that.
            let intended = usize::from((to..from).contains(&at) && covering.len() > 1);
            tally.replayed += records * intended as u64;
            for pair in covering.windows(2).skip(intended) {
                let fault = blame(faults, &pair[0], pair[1].epoch, pair[1].epoch);
                if let Some(fault) = fault.filter(|&fault| faults[fault].worker != pair[0].worker) {
                    tally.survivors_duplicates[fault] += records;
                }
                tally.add(
                    fault,
                    Counts {
                        duplicates: records,
                        lost: 0,
                    },
                );
            }
            previous = Some(last);
        } else if at < partition.expired {
            tally.expired += records;
        } else if (from..to).contains(&at) {
            tally.skipped += records;
        } else if at >= resumes_at {
            tally.unseen += records;
        } else {
            // The record was lost by the fault that ended its worker, even if that worker had
            // handled later records first, or none of this partition's.
            let is_another = |run: &Run| previous.is_none_or(|last| last.worker != run.worker);
            previous = passer.filter(is_another).or(previous);
            let resumed = next.map_or(faults.len(), |run| run.epoch);
            let fault = match (&previous, next) {
                // The trial's last close lost the record, and no fault did.
                _ if at >= recovered_at => None,
                (Some(before), None) if before.epoch == faults.len() => None,
                (Some(before), _) => blame(faults, before, faults.len(), resumed),
                (None, Some(after)) if resumed == 0 => blame(faults, after, faults.len(), 0),
                (None, _) => resumed.checked_sub(1),
            };
            tally.add(
                fault,
                Counts {
                    duplicates: 0,
                    lost: records,
                },
            );
            match tally.lost.last_mut() {
                Some((last, records)) if (*last, records.end) == (index, at) => records.end = end,
                _ => tally.lost.push((index, at..end)),
            }
        }
        at = end;
        covering.retain(|run| run.end > at);
    }
}

/// The first fault before `limit` that hit `run`'s worker after it, or else the last fault
/// before reading `resumed`.
fn blame(faults: &[FaultMark], run: &Run, limit: usize, resumed: usize) -> Option<usize> {
    let hit = (run.epoch..limit).find(|&fault| faults[fault].worker == run.worker);
    hit.or(resumed.checked_sub(1))
}

impl Tally {
    /// The first record of each range that was lost.
    pub fn first_lost(&self) -> impl Iterator<Item = RecordId> + Clone {
        self.lost.iter().map(|(partition, records)| RecordId {
            partition: *partition,
            sequence: records.start,
        })
    }

    fn add(&mut self, fault: Option<usize>, harm: Counts) {
        for sum in
            std::iter::once(&mut self.total).chain(fault.map(|fault| &mut self.by_fault[fault]))
        {
            sum.duplicates += harm.duplicates;
            sum.lost += harm.lost;
        }
    }
}
