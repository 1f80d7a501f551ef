//! Counts a history's handler runs and effects, with the checker of `records`.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};

use super::records::{self, FaultMark, Partition, Tally};
use super::standing::{Step, Steps};
use crate::history::{FaultHistory, History, WorkerHistory};
use crate::model::kinds::{Input, Sink};
use crate::saved::trial::Effects;
use commitbench_core::event::Event;
use commitbench_core::produced::OffsetMap;
use commitbench_core::ranges::Ranges;
use commitbench_core::record::Position;

/// Where the group ended in each partition.
fn partitions(history: &History) -> Vec<Partition> {
    let notes = &history.notes;
    let committed = match history.spec.sink {
        Sink::Store => Some(&notes.stored_offsets),
        _ => history.offsets.last().map(|sample| &sample.committed),
    };
    let partition = |(index, offsets): (u32, &OffsetMap)| {
        let log_start = notes.log_start.get(index).unwrap_or(0);
        let committed = committed.and_then(|committed| committed.get(index));
        let valid = committed.filter(|&offset| offset >= log_start);
        let reset = (!history.spec.resets_to_latest).then_some(log_start);
        let jump = notes.jumps.iter().find(|jump| jump.to.partition == index);
        Partition {
            produced: offsets.records(),
            passed: offsets.records_before(committed.unwrap_or(0)),
            resumes_at: valid.or(reset).map(|offset| offsets.records_before(offset)),
            expired: offsets.records_before(log_start),
            jump: jump.map(|jump| (jump.from, offsets.records_before(jump.to.offset))),
            ..Partition::default()
        }
    };
    (0..)
        .zip(&history.produced.partitions)
        .map(partition)
        .collect()
}

/// The partitions that the worker had read to their end when it stopped.
fn finished(worker: &WorkerHistory) -> HashSet<u32> {
    let mut finished = HashSet::new();
    for entry in worker.entries.iter() {
        match entry.event {
            Event::AtEnd { partition } => finished.insert(partition),
            Event::Revoked { partition, .. } | Event::Sought(Position { partition, .. }) => {
                finished.remove(&partition)
            }
            _ => continue,
        };
    }
    finished
}

fn mark(history: &History, fault: &FaultHistory) -> FaultMark {
    let mut later = history
        .struck()
        .filter(|other| other.at > fault.at && other.worker == fault.worker);
    let was_ended = |worker: &WorkerHistory| {
        worker.dismissed_at.is_some() && !worker.stayed && !worker.ended_unasked
    };
    let ends_worker = history.is_kill(fault)
        || later.clone().next().is_none()
            && history.workers.get(fault.worker).is_some_and(was_ended);
    // Where a kill ended the worker in the middle of another fault, the harm is the kill's.
    let is_cut_short = later.any(|other| history.is_kill(other));
    FaultMark {
        at: fault.at,
        worker: if is_cut_short {
            usize::MAX
        } else {
            fault.worker
        },
        ends_worker,
    }
}

/// Notes what each worker's commits passed, beyond where it began to read.
fn note_commits(history: &History, faults: &[FaultMark], partitions: &mut [Partition]) {
    for (id, worker) in history.workers.iter().enumerate() {
        let mut passed = BTreeMap::<u32, Ranges>::new();
        for entry in worker.entries.iter() {
            // A fetch of deleted records fails, so it does not show where reading began.
            if let Event::WireStart(start) = entry.event
                && start.offset >= history.notes.log_start.get(start.partition).unwrap_or(0)
            {
                let before = 0..history.produced.records_before(start);
                passed
                    .entry(start.partition)
                    .or_default()
                    .insert_all(before);
            }
        }
        for (at, step) in Steps::new(worker, &history.spec) {
            if let Step::Stands(settled) = step
                && let Some(passed) = passed.get_mut(&settled.to.partition)
                && let Some(partition) = partitions.get_mut(settled.to.partition as usize)
            {
                let [added, _] = passed.settle(history.produced.records_in(settled), false);
                for records in added {
                    partition.note_commit(faults, id, at, records);
                }
            }
        }
    }
}

pub fn handler_runs(history: &History) -> Result<Tally> {
    let mut partitions = partitions(history);
    ensure!(
        history.spec.may_expire || partitions.iter().all(|partition| partition.expired == 0),
        "the broker dropped records before the trial ended; raise its retention or lower --num-records"
    );
    // A group that a seek or `auto.offset.reset` sent to the end has passed everything without a commit.
    let last = history
        .workers
        .iter()
        .filter(|worker| worker.stayed && !worker.overdue);
    for index in last
        .filter(|_| history.spec.input != Input::Paced)
        .flat_map(finished)
    {
        if let Some(partition) = partitions.get_mut(index as usize) {
            partition.passed = partition.produced;
        }
    }
    // A program may start at any offset, and has then passed the records before it.
    let last_fault = history.struck().last().map(|fault| fault.at);
    for entry in history
        .entries()
        .filter(|_| history.spec.can.may_ignore_settings)
    {
        if let Event::WireStart(start) = entry.event
            && let Some(partition) = partitions.get_mut(start.partition as usize)
        {
            ensure!(
                start.offset >= history.produced.partitions[start.partition as usize].start,
                "it read earlier trials' records in --topic. It must start at its group's offsets"
            );
            let skipped = history.produced.records_before(start);
            partition.passed = partition.passed.max(skipped);
            partition.resumes_at = partition.resumes_at.map(|first| first.max(skipped));
            if last_fault.is_some_and(|at| at < entry.at) {
                partition.recovered_at = partition.recovered_at.max(Some(skipped));
            }
        }
    }
    let faults = Vec::from_iter(history.struck().map(|fault| mark(history, fault)));
    if !faults.is_empty() {
        note_commits(history, &faults, &mut partitions);
    }
    let ledgers = history.workers.iter().map(|worker| worker.entries.iter());
    let tally = records::check(&partitions, ledgers, &faults);
    ensure!(
        tally.unknown == 0,
        "{} handled records were never produced, or were aborted",
        tally.unknown
    );
    Ok(tally)
}

/// For a service whose effects are polled, `handled` already counts its effects.
pub fn effects(history: &History, handled: &Tally) -> Result<Option<Effects>> {
    let tally = match history.spec.sink {
        Sink::None if history.spec.program.polls_effects() => handled,
        Sink::None => return Ok(None),
        _ => &records::check(&partitions(history), [history.notes.effects.iter()], &[]),
    };
    ensure!(
        tally.unknown == 0,
        "the sink holds effects that no handler had"
    );
    Ok(Some(Effects {
        written: tally.handled,
        duplicates: tally.total.duplicates,
        lost: tally.total.lost,
    }))
}
