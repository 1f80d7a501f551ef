//! Losses that an unedited service may only seem to have. Its effects are seen from outside, so
//! a record without one has not always been lost.

use anyhow::{Result, bail};

use super::records::Tally;
use crate::history::{History, WorkerHistory};
use crate::model::event::Event;
use crate::model::record::RecordId;
use crate::model::time::Nanos;
use crate::saved::trial::Trial;

/// A worker that ran on for this long after it had passed a record no longer had it in hand.
const IN_HAND: Nanos = 1_000_000_000;
const CHECKED_RANGES: usize = 10;

/// Fails where a loss has an innocent explanation.
pub fn check_losses(history: &History, tally: &Tally, trial: &Trial) -> Result<()> {
    let spec = &history.spec;
    let could_lose =
        tally.total.lost > 0 || trial.every_crash.is_some_and(|every| every.worst_lost > 0);
    if spec.program.effects.is_none() || !could_lose {
        return Ok(());
    }
    if let Some(cause) = history
        .workers
        .iter()
        .find_map(|worker| worker.buffering.as_ref())
    {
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
            .any(|worker| has_passed_over(worker, id))
    }) {
        bail!(
            "offset {} of partition {} had no effect, although no fault was near. If the program filters or rejects records, \
             give --payload only those that it acts on. If it skips repeats, it must know them by id, as every trial starts at offset 0",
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
fn has_passed_over(worker: &WorkerHistory, missing: RecordId) -> bool {
    let calm_until = worker
        .dismissed_at
        .unwrap_or(Nanos::MAX)
        .saturating_sub(IN_HAND);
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
                before |= start.offset as u64 <= missing.sequence
            }
            _ => {}
        }
    }
    before && after
}
