//! What a crash of one worker would do at every instant of a history.
//!
//! It repeats what the worker has handled, or is handling, and the broker would deliver again. It loses what the
//! broker would not deliver again, and nobody has handled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::cycles::{self, Cycles};
use super::standing::{Step, Steps};
use super::witness::Moment;
use crate::history::{History, WorkerId};
use crate::model::kinds::Sink;
use crate::saved::distribution::Distribution;
use crate::saved::trial::{Computed, EveryCrash};
use commitbench_core::ranges::{Ranges, total};
use commitbench_core::record::RecordId;
use commitbench_core::time::Nanos;

const LISTED_RANGES: usize = 10;

pub struct Crashes {
    /// `None` unless the history shows when each commit came to stand.
    pub every: Option<EveryCrash>,
    /// Over whole cycles, weighted by nanoseconds.
    pub duplicates: Distribution,
    /// Of one worker.
    pub commits_per_second: Option<f64>,
    /// By worker: what was repeated and lost when it ended.
    pub at_end: Vec<Ending>,
    pub witness: Option<Moment>,
}

#[derive(Clone, Copy, Default)]
pub struct Ending {
    pub computed: Computed,
    /// Handler calls that were cut short, and whose records will come again.
    pub interrupted: u64,
}

/// What one worker at a time answers for: a partition, or in a share group its own part of one.
#[derive(Clone, Default)]
struct Holding {
    partition: u32,
    owner: Option<WorkerId>,
    /// What the owner has handled or begun since it took over.
    own: Ranges,
    /// What the broker will not deliver again.
    settled: Ranges,
    /// Whatever is missing below this was lost by a worker that has already ended.
    floor: u64,
    /// This holding's part of what a crash of its owner would do.
    harm: Computed,
}

impl Holding {
    /// Where a new worker would start.
    fn standing(&self) -> u64 {
        self.settled
            .gaps(0..u64::MAX)
            .next()
            .map_or(0, |gap| gap.start)
    }

    fn harm_in(&self, records: &Range<u64>, handled: &Ranges) -> Computed {
        Computed {
            lost: total(handled.gaps(records.start.max(self.floor)..records.end)),
            duplicates: total(self.own.within(records.clone())),
        }
    }
}

#[derive(Clone, Default)]
struct Worker {
    harm: Computed,
    /// When `harm` last changed.
    since: Option<Nanos>,
    cycles: Cycles,
    last_handled: Option<(Nanos, RecordId)>,
    last_commit: Option<Nanos>,
    /// The handler calls in progress that a crash would have made again.
    calls: Vec<RecordId>,
}

#[derive(Clone, Copy, Default)]
struct Time {
    losing: Nanos,
    all: Nanos,
}

struct Sweep<'a> {
    history: &'a History,
    /// By partition: the records that any worker has handled.
    handled: Vec<Ranges>,
    /// By partition, and in a share group first by worker.
    holdings: Vec<Holding>,
    workers: Vec<Worker>,
    every: EveryCrash,
    duplicates: Distribution,
    in_cycles: Time,
    in_all: Time,
    witness: Option<Moment>,
}

pub fn compute(history: &History) -> Crashes {
    let spec = &history.spec;
    let on_wire = spec.commits_on_wire();
    let worker = |worker| Worker {
        cycles: cycles::whole(worker, on_wire),
        ..Worker::default()
    };
    let partitions = history.produced.partitions.len();
    let sets = if spec.workload.shares_partitions {
        history.workers.len()
    } else {
        1
    };
    let holding = |index| Holding {
        partition: (index % partitions) as u32,
        ..Holding::default()
    };
    let mut sweep = Sweep {
        history,
        handled: vec![Ranges::default(); partitions],
        holdings: (0..sets * partitions).map(holding).collect(),
        workers: history.workers.iter().map(worker).collect(),
        every: EveryCrash::default(),
        duplicates: Distribution::default(),
        in_cycles: Time::default(),
        in_all: Time::default(),
        witness: None,
    };
    let at_end = match history.spec.shows_commits() {
        true => sweep.run(),
        false => Vec::new(),
    };
    let cycles = sweep.workers.iter().map(|worker| &worker.cycles);
    let (count, time) = cycles.fold((0, 0), |(count, time), cycles| {
        (
            count + cycles.count,
            time + cycles.time.end - cycles.time.start,
        )
    });
    // A chance of loss that fell outside the whole cycles must still get a share of the time.
    let Time { losing, all } = if sweep.in_cycles.losing > 0 {
        sweep.in_cycles
    } else {
        sweep.in_all
    };
    let is_exact = !at_end.is_empty() && (on_wire || spec.sink == Sink::Store);
    Crashes {
        every: is_exact.then_some(EveryCrash {
            share_losing: losing as f64 / all.max(1) as f64,
            cycles: count,
            ..sweep.every
        }),
        duplicates: sweep.duplicates,
        commits_per_second: (time > 0).then(|| count as f64 * 1e9 / time as f64),
        at_end: if is_exact { at_end } else { Vec::new() },
        witness: sweep.witness.filter(|_| is_exact),
    }
}

impl Sweep<'_> {
    /// Takes all the workers' steps in order of time.
    fn run(&mut self) -> Vec<Ending> {
        let History { workers, spec, .. } = self.history;
        let mut steps = Vec::from_iter(
            workers
                .iter()
                .map(|worker| Steps::new(worker, spec).peekable()),
        );
        let mut waiting =
            BinaryHeap::from_iter((0..workers.len()).map(|worker| Reverse((0, worker))));
        let mut at_end = vec![Ending::default(); workers.len()];
        while let Some(Reverse((_, worker))) = waiting.pop() {
            let until = waiting.peek().map_or(Nanos::MAX, |Reverse((at, _))| *at);
            while let Some((at, step)) = steps[worker].next_if(|(at, _)| *at <= until) {
                self.step(worker, at, step);
            }
            match steps[worker].peek() {
                Some(&(at, _)) => waiting.push(Reverse((at, worker))),
                None => at_end[worker] = self.end(worker),
            }
        }
        at_end
    }

    fn step(&mut self, worker: WorkerId, at: Nanos, step: Step) {
        match step {
            Step::Began(id) => {
                let mut is_new = false;
                self.change(id.partition, worker, at, |holding, _| {
                    is_new = holding.own.insert(id.sequence);
                    holding.harm.duplicates +=
                        u64::from(is_new && !holding.settled.contains(id.sequence));
                });
                self.workers[worker].calls.extend(is_new.then_some(id));
            }
            Step::Handled(id) => {
                self.workers[worker].calls.retain(|&call| call != id);
                self.workers[worker].last_handled = Some((at, id));
                self.change(id.partition, worker, at, |holding, handled| {
                    let is_covered = holding.settled.contains(id.sequence);
                    let is_first = handled.insert(id.sequence);
                    let was_lost = is_first && is_covered && id.sequence >= holding.floor;
                    holding.harm.lost = holding.harm.lost.saturating_sub(was_lost.into());
                    holding.harm.duplicates +=
                        u64::from(holding.own.insert(id.sequence) && !is_covered);
                });
            }
            Step::Commit => {
                self.every.commits += 1;
                self.workers[worker].last_commit = Some(at);
            }
            Step::Stands(settled) => {
                let records = self.history.produced.records_in(settled);
                self.change(settled.to.partition, worker, at, |holding, handled| {
                    let [added, dropped] = holding.settled.settle(records, settled.from.is_none());
                    for records in &added {
                        let Computed { duplicates, lost } = holding.harm_in(records, handled);
                        holding.harm.duplicates -= duplicates;
                        holding.harm.lost += lost;
                    }
                    for records in &dropped {
                        let Computed { duplicates, lost } = holding.harm_in(records, handled);
                        holding.harm.duplicates += duplicates;
                        holding.harm.lost = holding.harm.lost.saturating_sub(lost);
                    }
                });
            }
            // What it leaves uncommitted is repeated by the rebalance, crash or no crash.
            Step::Released(partition) => {
                let place = self.place(partition, worker);
                if place.is_some_and(|place| self.holdings[place].owner == Some(worker)) {
                    self.change(partition, worker, at, |holding, _| {
                        (holding.own, holding.harm.duplicates) = (Ranges::default(), 0)
                    });
                }
            }
        }
    }

    #[inline]
    fn place(&self, partition: u32, worker: WorkerId) -> Option<usize> {
        let (partition, partitions) = (partition as usize, self.handled.len());
        let set = if self.history.spec.workload.shares_partitions {
            worker
        } else {
            0
        };
        (partition < partitions).then_some(set * partitions + partition)
    }

    /// Makes `worker` the holding's owner, and changes it and what has been handled of its partition.
    #[inline]
    fn change(
        &mut self,
        partition: u32,
        worker: WorkerId,
        at: Nanos,
        change: impl FnOnce(&mut Holding, &mut Ranges),
    ) {
        let Some(place) = self.place(partition, worker) else {
            return;
        };
        let Holding { owner, harm, .. } = self.holdings[place];
        self.pass_time(worker, at);
        if let Some(owner) = owner {
            self.pass_time(owner, at);
            self.workers[owner].harm.duplicates -= harm.duplicates;
            self.workers[owner].harm.lost -= harm.lost;
        }
        let holding = &mut self.holdings[place];
        if holding.owner.replace(worker) != Some(worker) {
            (holding.own, holding.harm.duplicates) = (Ranges::default(), 0);
        }
        change(holding, &mut self.handled[partition as usize]);
        let harm = &mut self.workers[worker].harm;
        harm.duplicates += holding.harm.duplicates;
        harm.lost += holding.harm.lost;
        self.every.worst_duplicates = self.every.worst_duplicates.max(harm.duplicates);
        if harm.lost > self.every.worst_lost {
            self.every.worst_lost = harm.lost;
            self.offer_witness(worker, at, true, false);
        }
    }

    #[inline]
    fn pass_time(&mut self, worker: WorkerId, now: Nanos) {
        let Worker {
            harm,
            since,
            cycles,
            ..
        } = &mut self.workers[worker];
        let from = since.unwrap_or(now);
        *since = Some(now.max(from));
        let in_cycles = now
            .min(cycles.time.end)
            .saturating_sub(from.max(cycles.time.start));
        if in_cycles > 0 {
            self.duplicates.record_n(harm.duplicates, in_cycles);
        }
        for (sum, time) in [
            (&mut self.in_cycles, in_cycles),
            (&mut self.in_all, now.saturating_sub(from)),
        ] {
            sum.all += time;
            sum.losing += if harm.lost > 0 { time } else { 0 };
        }
    }

    fn end(&mut self, worker: WorkerId) -> Ending {
        let (mut harm, spec) = (self.workers[worker].harm, &self.history.spec);
        let comes_again = |call: &&RecordId| {
            let holding = self
                .place(call.partition, worker)
                .map(|place| &self.holdings[place]);
            holding.is_some_and(|holding| {
                holding.owner == Some(worker)
                    && holding.own.contains(call.sequence)
                    && !holding.settled.contains(call.sequence)
            })
        };
        let interrupted = self.workers[worker]
            .calls
            .iter()
            .filter(comes_again)
            .count() as u64;
        harm.duplicates = harm.duplicates.saturating_sub(interrupted);
        let at = self.history.workers[worker].dismissed_at.unwrap_or(0);
        self.pass_time(worker, at);
        let is_replayed = !self.history.workers[worker].stayed && spec.sink == Sink::None;
        if harm.lost > 0 || harm.duplicates > 0 && is_replayed && spec.claims.forbids_duplicates() {
            self.offer_witness(worker, at, harm.lost > 0, true);
        }
        for holding in self
            .holdings
            .iter_mut()
            .filter(|holding| holding.owner == Some(worker))
        {
            (holding.owner, holding.harm) = (None, Computed::default());
            holding.floor = holding.floor.max(holding.standing());
        }
        Ending {
            computed: harm,
            interrupted,
        }
    }

    /// Keeps this instant as the witness, unless there is a better. One that goes against the
    /// claim is best, then one that really happened, then a fault's, and then the latest, which is the worst.
    fn offer_witness(&mut self, worker: WorkerId, at: Nanos, is_loss: bool, happened: bool) {
        let claims = self.history.spec.claims;
        let rank = |is_loss: bool, happened, worker: WorkerId| {
            let is_fault = happened && !self.history.workers[worker].stayed;
            (!is_loss || claims.forbids_loss(), happened, is_fault)
        };
        if self.witness.as_ref().is_some_and(|best| {
            rank(best.is_loss, best.happened, best.worker) > rank(is_loss, happened, worker)
        }) {
            return;
        }
        let own = self
            .holdings
            .iter()
            .filter(|holding| holding.owner == Some(worker));
        let records = own.clone().flat_map(|holding| {
            let handled = &self.handled[holding.partition as usize];
            let lost = holding
                .settled
                .within(holding.floor..u64::MAX)
                .flat_map(|settled| handled.gaps(settled));
            let repeated = holding
                .settled
                .gaps(0..u64::MAX)
                .flat_map(|open| holding.own.within(open));
            let ranges: Vec<Range<u64>> = match is_loss {
                true => lost.take(LISTED_RANGES).collect(),
                false => repeated.take(LISTED_RANGES).collect(),
            };
            ranges.into_iter().map(|range| (holding.partition, range))
        });
        let records = Vec::from_iter(records.take(LISTED_RANGES));
        let touched = own.filter(|holding| {
            records
                .iter()
                .any(|(partition, _)| *partition == holding.partition)
        });
        self.witness = Some(Moment {
            worker,
            at,
            is_loss,
            happened,
            standing: touched
                .map(|holding| RecordId {
                    partition: holding.partition,
                    sequence: holding.standing(),
                })
                .collect(),
            records,
            last_handled: self.workers[worker].last_handled,
            last_commit: self.workers[worker].last_commit,
        });
    }
}
