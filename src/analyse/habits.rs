//! Learns a service's profile from a trial without faults.

use std::collections::HashMap;

use crate::history::History;
use crate::model::habits::ServiceProfile;
use crate::model::program::IN_HAND;
use commitbench_core::event::Event;
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, nanos};
use commitbench_core::yields::{Yields, sample_of};

pub fn learn(history: &History, samples: usize) -> ServiceProfile {
    let program = &history.spec.program;
    ServiceProfile {
        yields: match program.effects.is_some() && program.habits.yields == Yields::default() {
            true => yields(history, samples),
            false => program.habits.yields.clone(),
        },
    }
}

/// With no yields learnt yet, each effect is in this trial's ledgers as one handled record.
fn yields(history: &History, samples: usize) -> Yields {
    let stopped = history
        .workers
        .iter()
        .filter_map(|worker| worker.dismissed_at)
        .min();
    let settled_by = stopped.unwrap_or(Nanos::MAX).saturating_sub(nanos(IN_HAND));
    let (mut effects, mut settled) = (HashMap::<RecordId, u32>::new(), HashMap::<u32, u64>::new());
    for entry in history.entries() {
        if let Event::Handled(id) = entry.event
            && id.sequence < history.produced.records()
        {
            *effects.entry(id).or_default() += 1;
            if entry.at < settled_by {
                let settled = settled.entry(id.partition).or_default();
                *settled = (*settled).max(id.sequence + 1);
            }
        }
    }
    let mut by_sample = vec![Vec::new(); samples];
    for (&partition, &records) in &settled {
        for slot in (0..records).map(|sequence| RecordId {
            partition,
            sequence,
        }) {
            by_sample[sample_of(slot, samples)].push(effects.get(&slot).copied().unwrap_or(0));
        }
    }
    Vec::from_iter(by_sample.into_iter().map(usual)).into()
}

/// A record may be repeated as a group forms, so the low counts are the true ones. A sample whose
/// records only sometimes have an effect is no filter, and the next trial will say so.
fn usual(mut counts: Vec<u32>) -> u32 {
    let was_met = !counts.is_empty();
    counts.retain(|&count| count > 0);
    counts.sort_unstable();
    counts
        .get(counts.len() / 10)
        .copied()
        .unwrap_or(u32::from(!was_met))
}
