//! What an unedited service may only seem to do. Its effects are seen from outside, so a record
//! without one has not always been lost, and one with two has not always been repeated.

use anyhow::{Result, bail, ensure};

use super::deliveries;
use super::records::Tally;
use crate::history::{History, WorkerHistory};
use crate::model::program::IN_HAND;
use crate::saved::trial::Trial;
use commitbench_core::event::Event;
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, nanos};

const CHECKED_RANGES: usize = 10;
/// A burst is this many lines after this pause. A pool's threads finish together too, but in smaller numbers.
const BURST_LINES: usize = 16;
const BURST_PAUSE: Nanos = 40_000_000;
/// A longer pause, such as a start or a stall, does not make a longer run of lines a burst.
const BURST_LONGEST: Nanos = 800_000_000;

/// This kind of trial cannot give an honest answer for this service, however often it runs.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unanswerable(&'static str);

/// Fails if the effects may not show what the service really did.
pub fn check(history: &History, tally: &Tally, trial: &Trial) -> Result<()> {
    let spec = &history.spec;
    // A group of several repeats some records as it forms.
    let usual = if spec.workload.consumers > 1 {
        0.9
    } else {
        0.1
    };
    let is_calm = spec.program.effects.is_some()
        && spec.triggers.is_empty()
        && spec.workload.request_fault.is_empty();
    ensure!(
        !is_calm || tally.total.duplicates as f64 <= usual * tally.distinct as f64,
        "{} records had {} effects without any fault, so repeats cannot be counted. Each sample of --payload must always have the same number of effects",
        tally.distinct,
        tally.handled
    );
    check_losses(history, tally, trial)
}

fn check_losses(history: &History, tally: &Tally, trial: &Trial) -> Result<()> {
    let spec = &history.spec;
    let could_lose =
        tally.total.lost > 0 || trial.every_crash.is_some_and(|every| every.worst_lost > 0);
    if spec.program.effects.is_none() || !could_lose {
        return Ok(());
    }
    if let Some(cause) = buffering(history) {
        bail!(
            "lines are missing from its log, but {cause}, so they may only have been waiting in a buffer. \
             Have it write each line straight to its output, or watch the real effect, as with --effects sql:, topic: or http"
        );
    }
    let firsts = tally.first_lost().take(CHECKED_RANGES);
    if let Some(id) = firsts.clone().find(|&id| {
        history
            .workers
            .iter()
            .any(|worker| has_passed_over(history, worker, id))
    }) {
        bail!(
            "offset {} of partition {} had no effect, although no fault was near. If the program filters records, it must do so \
             by their sample in --payload alone. If it skips repeats, it must know them by id, as trials may use the same offsets",
            history.produced.offset_of(id),
            id.partition
        );
    }
    let ends = firsts
        .filter(|_| spec.program.reads_log() && tally.total.duplicates == 0)
        .map(|id| ended_with(history, id));
    match ends
        .collect::<Option<Vec<_>>>()
        .filter(|ends| !ends.is_empty())
    {
        // The stall itself came between the work and its line.
        Some(ends) if ends.iter().all(|worker| ended_stalled(worker)) => bail!(Unanswerable(
            "it skips repeats, and ended while a record's line was stalled, so its log cannot show that record. \
             Give --effects the table or the topic that it writes to"
        )),
        Some(_) => bail!(
            "a record was sent again after a kill, and neither copy was logged. The program may skip repeats, and have died \
             between an effect and its line. Give --effects the table or the topic that it writes to"
        ),
        None => Ok(()),
    }
}

/// The worker that may have had the record in hand when it ended, if the next was sent it again.
fn ended_with(history: &History, missing: RecordId) -> Option<&WorkerHistory> {
    let start = |worker: &WorkerHistory| {
        worker.entries.iter().find_map(|entry| match entry.event {
            Event::WireStart(at) if at.partition == missing.partition => {
                Some(history.produced.records_before(at))
            }
            _ => None,
        })
    };
    let reached = |worker: &WorkerHistory| {
        let handled = worker
            .handled()
            .filter(|(_, id)| id.partition == missing.partition);
        handled
            .map(|(_, id)| id.sequence + 1)
            .max()
            .or(start(worker))
    };
    let mut pairs = history.workers.iter().zip(history.workers.iter().skip(1));
    let had_it = |(ended, next): &(&WorkerHistory, &WorkerHistory)| {
        reached(ended) >= Some(missing.sequence)
            && match history.spec.workload.shares_partitions {
                true => deliveries::to(next, history).any(|delivery| delivery.holds(missing)),
                false => start(next).is_some_and(|start| start <= missing.sequence),
            }
    };
    pairs.find(had_it).map(|(ended, _)| ended)
}

/// Whether no effect followed its last stall.
fn ended_stalled(worker: &WorkerHistory) -> bool {
    let steps = worker
        .entries
        .iter()
        .filter(|entry| matches!(entry.event, Event::Stalled | Event::Handled(_)));
    steps
        .last()
        .is_some_and(|entry| entry.event == Event::Stalled)
}

/// Why lines of the program's log may be lost when it dies, if they may.
pub fn buffering(history: &History) -> Option<String> {
    let program = &history.spec.program;
    let is_queued = program.queues_log || history.notes.queues_log == Some(true);
    let measured = history
        .workers
        .iter()
        .find_map(|worker| worker.buffering.as_deref());
    let cause = measured.or(is_queued.then_some("its logger writes from a queue"));
    let cause = || cause.or_else(|| comes_in_bursts(history).then_some("its lines come in bursts"));
    program.reads_log().then(cause)?.map(String::from)
}

/// Whether most lines came many at once, after a pause several times as long as they took.
fn comes_in_bursts(history: &History) -> bool {
    let (mut all, mut in_bursts, mut bursts) = (0, 0, 0);
    for worker in &history.workers {
        let times = Vec::from_iter(worker.handled().map(|(at, _)| at));
        let mut quiet_since = worker.started_at;
        for lines in times.chunk_by(|a, b| b.saturating_sub(*a) < BURST_PAUSE) {
            let (first, last) = (lines[0], lines[lines.len() - 1]);
            let pause = first.saturating_sub(std::mem::replace(&mut quiet_since, last));
            if lines.len() >= BURST_LINES
                && 4 * last.saturating_sub(first) < pause.min(BURST_LONGEST)
            {
                (in_bursts, bursts) = (in_bursts + lines.len(), bursts + 1);
            }
        }
        all += times.len();
    }
    bursts >= 2 && 4 * in_bursts >= 3 * all
}

/// Whether the worker handled records on both sides of this one, long before anything was done to it.
fn has_passed_over(history: &History, worker: &WorkerHistory, missing: RecordId) -> bool {
    // In a trial without faults, a stall is only the test of the logger.
    let mut entries = worker.entries.iter().filter(|_| !history.faults.is_empty());
    let stalled = entries.find(|entry| entry.event == Event::Stalled);
    let disturbances = history
        .struck()
        .map(|fault| fault.at)
        .chain(worker.dismissed_at)
        .chain(stalled.map(|entry| entry.at));
    let calm_until = disturbances
        .min()
        .unwrap_or(Nanos::MAX)
        .saturating_sub(nanos(IN_HAND));
    let (mut before, mut after) = (false, false);
    for entry in worker
        .entries
        .iter()
        .take_while(|entry| entry.at < calm_until)
    {
        match entry.event {
            Event::Handled(id) if id.partition == missing.partition => {
                before |= id.sequence < missing.sequence;
                after |= id.sequence > missing.sequence;
            }
            Event::WireStart(start) if start.partition == missing.partition => {
                before |= history.produced.records_before(start) <= missing.sequence
            }
            _ => {}
        }
    }
    before && after
}
