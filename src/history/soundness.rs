//! Refuses a history that no trial could have written. Analysis takes these things for granted.

use anyhow::{Result, ensure};

use super::types::History;
use commitbench_core::produced::LARGEST_OFFSET;
use commitbench_core::time::Nanos;

/// 18 years. Sums of a few such times do not overflow.
const LATEST: Nanos = 1 << 59;

pub fn check(history: &History) -> Result<()> {
    let (workers, faults, notes) = (&history.workers, &history.faults, &history.notes);
    ensure!(
        history
            .produced
            .partitions
            .iter()
            .all(|partition| partition.is_in_order()),
        "its records' offsets are out of order"
    );
    ensure!(
        faults
            .iter()
            .all(|fault| fault.worker < workers.len().max(1)),
        "a fault names a worker that is not listed"
    );
    let workload = &history.spec.workload;
    ensure!(
        workload.consumers > 0
            && workload.partitions > 0
            && notes.pace.is_none_or(|pace| {
                pace.per_second > 0 && pace.burst.is_none_or(|(_, burst)| burst.factor >= 1.0)
            }),
        "it has no consumers, partitions or rate"
    );
    let samples = history.offsets.iter();
    let mut positions =
        samples.flat_map(|sample| sample.committed.iter().chain(sample.log_end.iter()));
    ensure!(
        positions.all(|position| (-1..=LARGEST_OFFSET).contains(&position.offset)),
        "it holds an impossible offset"
    );
    let of_workers = workers
        .iter()
        .flat_map(|worker| [Some(worker.started_at), worker.dismissed_at, worker.cpu]);
    let of_faults = faults
        .iter()
        .flat_map(|fault| [Some(fault.at), fault.recovered_at]);
    let mut times = (of_workers.chain(of_faults).flatten())
        .chain(notes.pace.map(|pace| pace.start))
        .chain(history.entries().map(|entry| entry.at));
    ensure!(times.all(|at| at < LATEST), "it holds an impossible time");
    Ok(())
}
