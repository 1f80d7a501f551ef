//! A history's ledgers and offsets, on one time axis.

use std::ops::Range;

use super::exposure::Tracker;
use super::standing::{Step, Steps};
use super::{killed, ownership};
use crate::history::{History, WorkerHistory};
use crate::saved::timeline::{PartitionTimeline, Timeline};
use crate::saved::trial::Trial;
use commitbench_core::event::Event;
use commitbench_core::record::{Sample, Settled};
use commitbench_core::time::Nanos;

const SHOWN_PARTITIONS: usize = 6;
const CLOSE_UP_CYCLES: f64 = 3.0;
const CLOSE_UP_STEPS: u32 = 75;

/// `gaps` are the times in which a partition had no owner. Unless the ledgers say promptly
/// which offsets were committed, the broker's stand in.
pub fn build(history: &History, trial: &Trial, start: Nanos, gaps: &[Range<Nanos>]) -> Timeline {
    let knows_commits = history.spec.workers_see_commits();
    let asked = history.offsets.iter().map(|sample| sample.asked_at);
    let close_up = close_up(trial, history.spec.workload.working_consumers());
    let dense = close_up
        .iter()
        .flat_map(|close_up| close_up.instants(start));
    let mut instants: Vec<Nanos> = asked
        .chain(dense)
        .chain(history.struck().map(|fault| fault.at))
        .chain([start])
        .filter(|&at| at >= start)
        .collect();
    instants.sort_unstable();
    instants.dedup();
    let shown = history.produced.partitions.len().min(SHOWN_PARTITIONS);
    let mut trace = Trace {
        knows_commits,
        exposure: vec![0; instants.len()],
        latest: vec![vec![None; shown]; instants.len()],
    };
    history
        .workers
        .iter()
        .for_each(|worker| trace.add(history, worker, &instants));

    let samples: Vec<_> = instants.iter().map(|&at| sample_at(history, at)).collect();
    let mut standing = standing(history, &instants, shown).into_iter();
    let partitions = (0..shown as u32).map(|partition| PartitionTimeline {
        partition,
        start: history.produced.partitions[partition as usize].start,
        standing: standing.next().unwrap_or_default(),
        log_end: samples
            .iter()
            .map(|&sample| sample?.log_end.get(partition))
            .collect(),
        committed: samples
            .iter()
            .map(|&sample| sample?.committed.get(partition))
            .collect(),
        position: trace
            .latest
            .iter()
            .map(|latest| latest[partition as usize].map(|(_, offset)| offset))
            .collect(),
    });
    // To a tenth of a millisecond, which keeps results.json small.
    let seconds = |at: Nanos| (at.saturating_sub(start) / 100_000) as f64 / 1e4;
    let rebalances = ownership::periods(gaps)
        .into_iter()
        .filter(|period| period.end > start);
    Timeline {
        seconds: instants.iter().map(|&at| seconds(at)).collect(),
        partitions: partitions.collect(),
        lag: samples.iter().map(|&sample| sample?.lag()).collect(),
        // It goes by offsets, which do not tell what a share consumer has in hand.
        exposure: if history.spec.workload.shares_partitions {
            Vec::new()
        } else {
            trace.exposure
        },
        close_up_seconds: close_up.map(|close_up| close_up.span),
        killed: Some(killed::follow(history, trial, start, &instants).unwrap_or_default()),
        rebalances: rebalances
            .map(|period| [seconds(period.start), seconds(period.end)])
            .collect(),
    }
}

/// The last few commit cycles before a fault, and as long again once the group is back at work.
#[derive(Clone, Copy)]
struct CloseUp {
    fault: f64,
    recovered: f64,
    span: f64,
}

fn close_up(trial: &Trial, consumers: u32) -> Option<CloseUp> {
    let fault = trial.worst_kill()?;
    let cycles = trial
        .commits_per_second
        .map(|rate| CLOSE_UP_CYCLES * f64::from(consumers) / rate);
    Some(CloseUp {
        fault: fault.at_seconds,
        recovered: fault.at_seconds + fault.recovery_seconds?,
        span: cycles.unwrap_or(f64::MAX).min(fault.at_seconds),
    })
}

impl CloseUp {
    fn instants(self, start: Nanos) -> impl Iterator<Item = Nanos> {
        let steps = (0..=CLOSE_UP_STEPS)
            .map(move |step| self.span * f64::from(step) / f64::from(CLOSE_UP_STEPS));
        // The first comes just before the group's first record after the fault.
        let seconds = steps.flat_map(move |step| [self.fault - step, self.recovered - 2e-4 + step]);
        seconds.map(move |second| start + (second * 1e9) as Nanos)
    }
}

/// By partition and by instant. Empty unless the history shows when each commit came to stand.
fn standing(history: &History, instants: &[Nanos], shown: usize) -> Vec<Vec<Option<i64>>> {
    let spec = &history.spec;
    if spec.triggers.is_empty() || !history.spec.shows_commits() {
        return Vec::new();
    }
    let mut latest = vec![vec![None; instants.len()]; shown];
    let steps = history
        .workers
        .iter()
        .flat_map(|worker| Steps::new(worker, spec));
    for (at, step) in steps {
        if let Step::Stands(Settled {
            from: None,
            to: position,
        }) = step
            && let Some(series) = latest.get_mut(position.partition as usize)
            && let Some(slot) = series.get_mut(instants.partition_point(|&instant| instant < at))
        {
            *slot = Some((at, position.offset)).max(*slot);
        }
    }
    let carried = |series: Vec<Option<(Nanos, i64)>>| {
        let carry = |held: &mut Option<i64>, new: Option<(Nanos, i64)>| {
            *held = new.map(|(_, offset)| offset).or(*held);
            Some(*held)
        };
        series.into_iter().scan(None, carry).collect()
    };
    latest.into_iter().map(carried).collect()
}

fn sample_at(history: &History, instant: Nanos) -> Option<&Sample> {
    history.offsets[..history
        .offsets
        .partition_point(|sample| sample.asked_at <= instant)]
        .last()
}

/// By instant.
struct Trace {
    knows_commits: bool,
    exposure: Vec<u64>,
    /// By partition: when its latest record was handled, and the offset after it.
    latest: Vec<Vec<Option<(Nanos, i64)>>>,
}

impl Trace {
    fn add(&mut self, history: &History, worker: &WorkerHistory, instants: &[Nanos]) {
        let produced = &history.produced;
        let mut tracker = Tracker::new(produced);
        let mut own = vec![None; self.latest.first().map_or(0, Vec::len)];
        let mut entries = worker.entries.iter().peekable();
        for (index, &instant) in instants.iter().enumerate() {
            // Single readings could fall in step with the commits, and hide the sawtooth.
            let mut peak = 0;
            while let Some(entry) = entries.next_if(|entry| entry.at <= instant) {
                if self.knows_commits || !matches!(entry.event, Event::Committed(_)) {
                    tracker.note(entry.event);
                }
                peak = peak.max(tracker.total);
                if let Event::Handled(id) = entry.event
                    && let Some(slot) = own.get_mut(id.partition as usize)
                {
                    *slot = Some((entry.at, id.sequence));
                }
            }
            let sample = sample_at(history, instant).filter(|_| !self.knows_commits);
            sample
                .iter()
                .flat_map(|sample| sample.committed.iter())
                .for_each(|at| tracker.note(Event::Committed(at)));
            if entries.peek().is_some() || worker.dismissed_at.is_none_or(|at| instant <= at) {
                let is_exact =
                    !self.knows_commits || history.struck().any(|fault| fault.at == instant);
                self.exposure[index] += if is_exact {
                    tracker.total
                } else {
                    peak.max(tracker.total)
                };
            }
            for ((latest, own), offsets) in self.latest[index]
                .iter_mut()
                .zip(&own)
                .zip(&produced.partitions)
            {
                *latest = own
                    .map(|(at, sequence)| (at, offsets.offset_of(sequence) + 1))
                    .max(*latest);
            }
        }
    }
}
