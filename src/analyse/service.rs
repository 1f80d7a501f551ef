//! What an unedited service may only seem to do. Its effects are seen from outside, so a record
//! without one has not always been lost, and one with two has not always been repeated.

use anyhow::{Result, bail, ensure};

use super::records::Tally;
use crate::history::{History, WorkerHistory};
use crate::model::program::IN_HAND;
use commitbench_core::event::Event;
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, nanos};

const CHECKED_RANGES: usize = 10;

/// Fails if the effects may not show what the service really did.
pub fn check(history: &History, tally: &Tally) -> Result<()> {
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
    let mut firsts = tally
        .first_lost()
        .take(CHECKED_RANGES)
        .filter(|_| spec.program.effects.is_some());
    if let Some(id) = firsts.find(|&id| {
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
    Ok(())
}

/// Whether the worker handled records on both sides of this one, long before anything was done to it.
fn has_passed_over(history: &History, worker: &WorkerHistory, missing: RecordId) -> bool {
    let stalled = worker
        .entries
        .iter()
        .find(|entry| entry.event == Event::Stalled);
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
