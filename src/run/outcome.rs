//! A finished group's ledgers, as a trial's result.

use anyhow::{Result, ensure};

use crate::check::records::{self, FaultMark, Partition, Tally};
use crate::check::timings::{Pace, Timings};
use crate::client::codes;
use crate::model::time::seconds;
use crate::model::trial::{Commits, Fault, Latencies, LostRange, Trial};
use crate::supervisor::Group;

const LISTED_LOSSES: usize = 100;

pub fn assess(group: &Group, pace: Option<Pace>, mut findings: Vec<String>) -> Result<Trial> {
    let tally = count(group);
    ensure!(
        tally.unknown == 0,
        "{} handled records were never produced",
        tally.unknown
    );
    let mut timings = Timings::default();
    group
        .members
        .iter()
        .for_each(|member| timings.add_worker(member.ledger.entries(), pace));
    let first_record = timings.first_record.unwrap_or(0);
    // A worker killed with commits outstanding never finished the work that throughput counts.
    let elapsed = timings
        .elapsed()
        .filter(|_| group.overdue.is_empty())
        .map(seconds);
    findings.extend(remarks(group, &tally, pace.is_some()));

    let faults = group
        .faults
        .iter()
        .zip(&tally.by_fault)
        .map(|(fault, harm)| Fault {
            idle_seconds: None,
            action: fault.action.join(", "),
            at_seconds: seconds(fault.at.saturating_sub(first_record)),
            duplicates: harm.duplicates,
            lost: harm.lost,
            recovery_seconds: fault
                .recovered_at
                .map(|recovered| seconds(recovered - fault.at)),
        });
    let lost_records = tally
        .lost
        .iter()
        .take(LISTED_LOSSES)
        .map(|(partition, sequences)| {
            let layout = &group.setup.manifest.partitions[*partition as usize];
            LostRange {
                partition: *partition,
                first_offset: layout.offset_of(sequences.start),
                last_offset: layout.offset_of(sequences.end - 1),
            }
        });
    let wire = group.setup.proxy.as_ref().map(|proxy| proxy.seen());
    let joined = group
        .members
        .first()
        .and_then(|first| timings.first_record?.checked_sub(first.started_at));
    let cpu = group
        .members
        .iter()
        .map(|member| member.process.cpu_time().map(|cpu| cpu.as_secs_f64()));
    let partitions = 0..group.setup.manifest.partitions.len() as u32;
    Ok(Trial {
        group: group.setup.job.settings.get("group.id").cloned(),
        committed_offsets: partitions
            .map(|partition| group.sample.as_ref()?.committed.get(partition))
            .collect(),
        records: Some(group.setup.manifest.records()),
        handled: Some(tally.handled),
        duplicates: Some(tally.total.duplicates),
        lost: Some(tally.total.lost),
        unseen: Some(tally.unseen),
        lost_records: lost_records.collect(),
        records_per_second: elapsed.map(|elapsed| tally.distinct as f64 / elapsed),
        elapsed_seconds: elapsed,
        commits: Some(commits(&timings)),
        wire_commits: wire.as_ref().map(|wire| wire.commits.clone()),
        faults: faults.collect(),
        join_seconds: joined.map(seconds),
        close_seconds: timings
            .longest_close
            .filter(|_| group.overdue.is_empty())
            .map(seconds),
        cpu_seconds: cpu.sum(),
        peak_memory_bytes: group
            .members
            .iter()
            .filter_map(|member| member.peak_memory)
            .max(),
        latency_ns: Latencies {
            commit: timings.commit.measured(),
            wire_commit: wire.and_then(|wire| wire.latency.measured()),
            blocked: timings.blocked.measured(),
            per_record: timings.per_record.measured(),
            end_to_end: timings.end_to_end.measured(),
        },
        findings,
        ..Trial::default()
    })
}

fn count(group: &Group) -> Tally {
    let partitions: Vec<Partition> = (0..)
        .zip(&group.setup.manifest.partitions)
        .map(|(index, layout)| {
            let committed = group
                .sample
                .as_ref()
                .and_then(|sample| sample.committed.get(index));
            Partition {
                produced: layout.records(),
                committed: committed.map_or(0, |offset| layout.records_before(offset)),
            }
        })
        .collect();
    let faults: Vec<FaultMark> = group
        .faults
        .iter()
        .map(|fault| FaultMark {
            at: fault.at,
            worker: Some(fault.worker),
        })
        .collect();
    records::check(
        &partitions,
        group.members.iter().map(|member| member.ledger.entries()),
        &faults,
    )
}

fn commits(timings: &Timings) -> Commits {
    let mut commits = Commits {
        requested: timings.requested,
        max_in_flight: timings.max_in_flight,
        ..Commits::default()
    };
    for (&error, &count) in &timings.answers {
        commits.count_answers((error != 0).then(|| codes::name(error)), count);
    }
    commits
}

fn remarks(group: &Group, tally: &Tally, paced: bool) -> impl Iterator<Item = String> {
    let evicted = group.members.iter().any(|member| member.evictions.0 > 0);
    [
        (!group.overdue.is_empty(), "A worker outlasted the grace period after SIGTERM and was killed."),
        (evicted, "The group evicted a running worker, which lost its partitions."),
        (paced && tally.unseen > 0, "The consumer fell behind the producer and was cut off, so end-to-end latency is understated."),
    ]
    .into_iter()
    .filter(|(happened, _)| *happened)
    .map(|(_, remark)| remark.into())
}
