//! What an unedited service may only seem to do. Its effects are seen from outside, so a record
//! without one has not always been lost, and one with two has not always been repeated.

use anyhow::{Result, bail, ensure};

use super::records::Tally;
use crate::history::{History, WorkerHistory};
use crate::model::event::Event;
use crate::model::produced::ProducedRecords;
use crate::model::program::IN_HAND;
use crate::model::record::RecordId;
use crate::model::time::{Nanos, nanos};
use crate::saved::trial::Trial;

const CHECKED_RANGES: usize = 10;

/// Fails where the effects cannot be taken at their word.
pub fn check(history: &History, tally: &Tally, trial: &Trial) -> Result<()> {
    let (spec, notes) = (&history.spec, &history.notes);
    // A group of several repeats some records as it forms.
    let usual = if spec.workload.consumers > 1 {
        0.9
    } else {
        0.1
    };
    let is_calm = spec.program.effects.is_some()
        && spec.triggers.is_empty()
        && spec.workload.fail_commit.is_empty()
        && spec.workload.request_fault.is_empty();
    ensure!(
        !is_calm || tally.total.duplicates as f64 <= usual * tally.distinct as f64,
        "{} records had {} effects without any fault, so repeats cannot be counted. Narrow --effects to one effect for each record",
        tally.distinct,
        tally.handled
    );
    ensure!(
        notes.has_held_effects != Some(false) || notes.open_windows > 0,
        "its writes could not be held up, so a narrow window for loss may have been missed. Give --store a role that may write to the query's tables, as locking them needs that"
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
    let is_queued = spec.program.queues_log || history.notes.queues_log == Some(true);
    let buffering = history
        .workers
        .iter()
        .find_map(|worker| worker.buffering.as_deref());
    if let Some(cause) = buffering.or(is_queued.then_some("its logger writes from a queue")) {
        bail!(
            "records are missing from its log, but {cause}, so their lines may only have been waiting in a buffer. \
             Have it write each line straight to its output, or give another source to --effects"
        );
    }
    let mut firsts = tally
        .lost
        .iter()
        .take(CHECKED_RANGES)
        .map(|(partition, missing)| RecordId {
            partition: *partition,
            sequence: missing.start,
        });
    if let Some(id) = firsts.find(|&id| {
        history
            .workers
            .iter()
            .any(|worker| has_passed_over(worker, id, &history.produced))
    }) {
        bail!(
            "offset {} of partition {} had no effect, although no fault was near. If the program filters or rejects records, \
             give --payload only those that it acts on. If it skips repeats, it must know them by id, as trials may use the same offsets",
            history.produced.partitions[id.partition as usize].offset_of(id.sequence),
            id.partition
        );
    }
    let was_redelivered = !trial.faults.is_empty()
        && trial
            .faults
            .iter()
            .all(|fault| fault.computed.is_some_and(|harm| harm.lost == 0));
    if was_redelivered && tally.total.lost > 0 && tally.total.duplicates == 0 {
        bail!(
            "a record was sent again after a kill, and neither copy was logged. The program may skip repeats, and have died \
             between an effect and its line. Give --effects the table or the topic that it writes to"
        );
    }
    Ok(())
}

/// Whether the worker handled records on both sides of this one, long before anything was done to it.
fn has_passed_over(worker: &WorkerHistory, missing: RecordId, produced: &ProducedRecords) -> bool {
    let calm_until = worker
        .dismissed_at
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
                before |= produced.records_before(start) <= missing.sequence
            }
            _ => {}
        }
    }
    before && after
}
