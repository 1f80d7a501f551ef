//! A finished group's ledgers, as a trial's result.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::plan::Slot;
use super::{findings, timeline};
use crate::check::exposure::Cycles;
use crate::check::ownership;
use crate::check::records::{self, FaultMark, Partition, Tally};
use crate::check::timings::{Pace, Timings};
use crate::client::codes;
use crate::model::record::Positions;
use crate::model::results::{Cadence, Client, Guarantee};
use crate::model::time::{Nanos, seconds};
use crate::model::trial::{Commits, Fault, Latencies, LostRange, Trial, Verdict};
use crate::scenario::Need;
use crate::supervisor::Group;

const LISTED_LOSSES: usize = 100;

pub fn assess(group: &Group, slot: Slot, pace: Option<Pace>) -> Result<Trial> {
    let produced = &group.setup.produced;
    let committed = group
        .samples
        .last()
        .map(|sample| sample.committed.clone())
        .unwrap_or_default();
    let tally = count(
        group,
        slot,
        &if group.setup.keeps_own_offsets {
            Positions::default()
        } else {
            committed.clone()
        },
    )?;
    let (mut timings, mut cycles) = (Timings::default(), Cycles::default());
    for member in &group.members {
        timings.add_worker(member.ledger.entries(), pace);
        cycles.add_worker(member.ledger.entries(), produced);
    }
    let first_record = timings.first_record.unwrap_or(0);
    // A worker killed with commits outstanding never finished the work that throughput counts.
    let all_closed = group.members.iter().all(|member| !member.overdue);
    let elapsed = timings.elapsed().filter(|_| all_closed).map(seconds);
    let gaps = ownership::gaps(
        group
            .members
            .iter()
            .flat_map(|member| member.tenures())
            .collect(),
    );

    let lost_records = tally
        .lost
        .iter()
        .take(LISTED_LOSSES)
        .map(|(partition, sequences)| {
            let offsets = &produced.partitions[*partition as usize];
            LostRange {
                partition: *partition,
                first_offset: offsets.offset_of(sequences.start),
                last_offset: offsets.offset_of(sequences.end - 1),
            }
        });
    let wire = group.setup.proxy.as_ref().map(|proxy| proxy.seen());
    let joined = group
        .members
        .first()
        .and_then(|first| timings.first_record?.checked_sub(first.started_at));
    let cpu = group.members.iter().map(|member| {
        member
            .process
            .cpu_time()
            .map(|cpu| cpu.as_secs_f64() - seconds(member.start_up_cpu))
    });
    // A user's program shows only its reports: its clock starts at its first completion, its
    // commits name no offsets, and a wrapper hides its processor time.
    let is_ours = slot.client != Client::Command;
    let timed_records = tally.distinct.saturating_sub(u64::from(!is_ours));
    // Java calls back inside a later poll, so it cannot time its own asynchronous commits.
    let times_commits = slot.client != Client::Java || !slot.strategy.name.starts_with("async");
    // Nor does it show the failures of its timer's commits. The proxy's counts stand in.
    let sees_failures =
        slot.client != Client::Java || slot.strategy.cadence != Cadence::ClientTimer;
    Ok(Trial {
        group: Some(group.id().into()),
        committed_offsets: (0..produced.partitions.len() as u32)
            .map(|partition| committed.get(partition))
            .collect(),
        records: Some(produced.records()),
        handled: Some(tally.handled),
        duplicates: Some(tally.total.duplicates),
        lost: Some(tally.total.lost),
        unseen: Some(tally.unseen),
        replayed: Some(tally.replayed),
        skipped: Some(tally.skipped),
        expired: Some(tally.expired),
        lost_records: lost_records.collect(),
        records_per_second: elapsed.map(|elapsed| timed_records as f64 / elapsed),
        elapsed_seconds: elapsed,
        commits: (sees_failures && (is_ours || timings.requested > 0))
            .then(|| commits(&timings, is_ours)),
        wire_commits: wire.as_ref().map(|wire| wire.commits.clone()),
        commits_per_second: cycles
            .commits_per_second()
            .map(|each| each * f64::from(group.setup.job.workload.working_consumers())),
        exposure: cycles
            .exposure
            .measured()
            .filter(|_| is_ours && times_commits && slot.scenario.has(Need::Exposure)),
        timeline: (slot.run == 0)
            .then(|| timeline::build(group, first_record, &gaps, is_ours && times_commits)),
        faults: faults(group, &tally, first_record, &gaps),
        join_seconds: joined.map(seconds),
        close_seconds: timings.longest_close.filter(|_| all_closed).map(seconds),
        cpu_seconds: cpu.sum::<Option<f64>>().filter(|_| is_ours),
        peak_memory_bytes: group
            .members
            .iter()
            .filter_map(|member| member.peak_memory)
            .max(),
        findings: findings::list(group, slot, &tally, &timings),
        latency_ns: Latencies {
            commit: timings.commit.measured().filter(|_| times_commits),
            wire_commit: wire.and_then(|wire| wire.latency.measured()),
            blocked: timings.blocked.measured(),
            per_record: timings.per_record.measured(),
            end_to_end: timings.end_to_end.measured(),
        },
        ..Trial::default()
    })
}

/// What the checker needs to know of each partition, for a group that ended at `committed`.
pub fn partitions(group: &Group, committed: &Positions) -> Result<Vec<Partition>> {
    let log_start = group.setup.topic.log_start()?;
    let partitions = (0..)
        .zip(&group.setup.produced.partitions)
        .map(|(index, offsets)| {
            let before =
                |offset: Option<i64>| offset.map_or(0, |offset| offsets.records_before(offset));
            let jump = group.jumps.iter().find(|(to, _)| to.partition == index);
            Partition {
                produced: offsets.records(),
                passed: before(committed.get(index)),
                expired: before(log_start.get(index)),
                jump: jump.map(|(to, from)| (*from, offsets.records_before(to.offset))),
            }
        });
    Ok(partitions.collect())
}

fn count(group: &Group, slot: Slot, committed: &Positions) -> Result<Tally> {
    let mut partitions = partitions(group, committed)?;
    ensure!(
        slot.scenario.has(Need::OwnTopic)
            || partitions.iter().all(|partition| partition.expired == 0),
        "the broker dropped records before the trial ended; raise its retention or lower --num-records"
    );
    // A group that `auto.offset.reset` sent to the end has passed everything without a commit.
    for (index, partition) in partitions
        .iter_mut()
        .enumerate()
        .filter(|_| !group.setup.live_input)
    {
        let mut last = group
            .last_workers
            .iter()
            .map(|&worker| &group.members[worker])
            .filter(|member| !member.overdue);
        if last.any(|member| member.holding(index).is_some_and(|holding| holding.at_end)) {
            partition.passed = partition.produced;
        }
    }
    let faults: Vec<FaultMark> = group
        .faults
        .iter()
        .map(|fault| FaultMark {
            at: fault.at,
            worker: Some(fault.worker),
        })
        .collect();
    let tally = records::check(
        &partitions,
        group.members.iter().map(|member| member.ledger.entries()),
        &faults,
    );
    ensure!(
        tally.unknown == 0,
        "{} handled records were never produced, or were aborted",
        tally.unknown
    );
    Ok(tally)
}

fn faults(group: &Group, tally: &Tally, first_record: Nanos, gaps: &[Range<Nanos>]) -> Vec<Fault> {
    let ends = group
        .faults
        .iter()
        .skip(1)
        .map(|next| next.at)
        .chain([Nanos::MAX]);
    let faults = group
        .faults
        .iter()
        .zip(&tally.by_fault)
        .zip(ends)
        .filter(|((fault, _), _)| !fault.restores);
    let faults = faults.map(|((fault, harm), end)| Fault {
        action: fault.action.join(", "),
        at_seconds: seconds(fault.at.saturating_sub(first_record)),
        duplicates: harm.duplicates,
        lost: harm.lost,
        recovery_seconds: fault
            .recovered_at
            .map(|recovered| seconds(recovered - fault.at)),
        idle_seconds: gaps
            .iter()
            .filter(|gap| (fault.at..end).contains(&gap.start))
            .map(|gap| gap.end - gap.start)
            .max()
            .map(seconds),
    });
    faults.collect()
}

fn commits(timings: &Timings, names_offsets: bool) -> Commits {
    let mut commits = Commits {
        requested: timings.requested,
        max_in_flight: timings.max_in_flight,
        backwards: names_offsets.then_some(timings.backwards),
        ..Commits::default()
    };
    for (&error, &count) in &timings.answers {
        commits.count_answers((error != 0).then(|| codes::name(error)), count);
    }
    commits
}

pub fn verdict(claim: Guarantee, trial: &Trial) -> Option<Verdict> {
    let lost = trial.lost? + trial.effects.map_or(0, |effects| effects.lost);
    let repeated = trial
        .effects
        .map_or(trial.duplicates?, |effects| effects.duplicates);
    let against = match claim {
        Guarantee::None => return None,
        Guarantee::AtMostOnce => repeated,
        Guarantee::AtLeastOnce => lost,
        Guarantee::ExactlyOnce => lost + repeated,
    };
    Some(if against == 0 {
        Verdict::Confirmed
    } else {
        Verdict::Refuted
    })
}
