//! Assembles a trial's result. The client's capabilities decide which figures are `null`.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::end_to_end::EndToEnd;
use super::every_crash::Ending;
use super::records::Tally;
use super::timings::Timings;
use super::{
    burst, counts, every_crash, findings, ownership, program, service, story, throughput, timeline,
    window, wire, witness,
};
use crate::history::{History, Outcome, WorkerHistory};
use crate::judge::verdict;
use crate::model::kinds::Cadence;
use crate::model::spec::TrialSpec;
use crate::model::workload::CrashPoint;
use crate::saved::trial::{Commits, FaultOutcome, Feed, Latencies, Probes, Status, Trial};
use commitbench_core::event::Event;
use commitbench_core::time::{Nanos, seconds};
use commitbench_kafka::client::codes;
use commitbench_kafka::client::secrets::hidden;

const LISTED_LOSSES: usize = 100;

/// A history that cannot give honest figures is `inconclusive`, and gives none.
pub fn analyse(history: &History) -> Trial {
    let spec = &history.spec;
    let trial = measure(history).unwrap_or_else(|reason| Trial {
        status: Status::Inconclusive,
        reason: Some(reason.to_string()),
        ..Trial::default()
    });
    Trial {
        strategy: spec.strategy.clone(),
        client: spec.client.clone(),
        scenario: spec.scenario.clone(),
        cell: spec.cell,
        run: spec.run,
        group: Some(history.group().into()),
        client_settings: hidden(&spec.settings),
        verdict: verdict::of_trial(spec.claims, spec.is_program(), &trial),
        program: spec.is_program().then(|| program::describe(history)),
        overlap: 1,
        ..trial
    }
}

fn measure(history: &History) -> Result<Trial> {
    let History {
        spec,
        produced,
        workers,
        ..
    } = history;
    if let Some(failure) = &history.notes.failure {
        bail!("{failure}");
    }
    ensure!(
        spec.workload.crash_point == CrashPoint::AfterHandle
            || !history.entries().any(|entry| entry.event == Event::Overran),
        "the program ran past its fault without reporting `fault`, which this --crash-point needs"
    );
    let (tally, wire, can) = (
        counts::handler_runs(history)?,
        wire::read(history),
        spec.can,
    );
    // A worker that reported nothing must have begun at the end. Otherwise it may have worked without reporting.
    ensure!(
        tally.handled > 0
            || history
                .entries()
                .any(|entry| matches!(entry.event, Event::WireStart(at) if produced.is_at_end(at))),
        "no record was reported as handled"
    );
    let (mut timings, crashes) = (
        Timings::new(history.notes.pace),
        every_crash::compute(history),
    );
    for worker in workers {
        timings.add_worker(worker.entries.iter(), |id| {
            spec.workload.handler_time_of(spec.seed, id)
        });
    }
    let first_record = timings.first_record.unwrap_or(0);
    // A worker killed with commits outstanding never finished the work that throughput counts.
    let all_closed = workers.iter().all(|worker| !worker.overdue);
    let elapsed = timings.elapsed().filter(|_| all_closed).map(seconds);
    // Where the first record's arrival is not reported, the clock starts when that record is already done.
    let timed_records = tally
        .distinct
        .saturating_sub(u64::from(!can.reports_arrival));
    let gaps = ownership::gaps(workers.iter().flat_map(ownership::tenures).collect());
    let lost_records = tally
        .lost
        .iter()
        .take(LISTED_LOSSES)
        .map(|records| witness::by_offset(produced, records));
    let committed = |partition| history.offsets.last()?.committed.get(partition);
    let cpu = workers
        .iter()
        .map(|worker| Some(worker.cpu?.saturating_sub(start(worker).cpu)));
    let counts_commits = (can.sees_timer_failures || spec.cadence != Cadence::ClientTimer)
        && (can.reports_commits || timings.requested > 0);
    let missed = history.faults.iter().filter(|fault| {
        matches!(
            fault.outcome,
            Some(Outcome::Missed(_) | Outcome::NotReached)
        )
    });
    // With a burst, a percentile would depend on how long the trial went on after it.
    let end_to_end = timings
        .end_to_end
        .take()
        .filter(|_| spec.workload.burst.is_none());
    let handled = workers.iter().flat_map(WorkerHistory::handled);
    let mut trial = Trial {
        committed_offsets: (0..produced.partitions.len() as u32)
            .map(committed)
            .collect(),
        records: Some(produced.records()),
        handled: Some(tally.handled),
        duplicates: Some(tally.total.duplicates),
        lost: Some(tally.total.lost),
        unseen: Some(tally.unseen),
        replayed: Some(tally.replayed),
        skipped: Some(tally.skipped),
        expired: Some(tally.expired),
        effects: counts::effects(history, &tally)?,
        lost_records: lost_records.collect(),
        records_per_second: elapsed.map(|elapsed| timed_records as f64 / elapsed),
        elapsed_seconds: elapsed,
        seconds_per_record: seconds_per_record(spec, &timings),
        capacity: spec.capacity,
        commits: counts_commits.then(|| commits(&timings, can.reports_commits)),
        wire_commits: spec.proxy.as_ref().map(|_| wire.commits.clone()),
        commits_per_second: crashes
            .commits_per_second
            .map(|each| each * f64::from(spec.workload.working_consumers())),
        every_crash: crashes.every,
        probes: (spec.checks_commits() && spec.proxy.is_some()).then_some(Probes {
            kills_after_early_commit: history.notes.kills_after_early_commit,
            commits: history.notes.probed_commits,
            ahead_of_effects: history.notes.open_windows,
        }),
        feed: spec.program.feed.map(|feed| Feed {
            per_second: (feed.per_second * f64::from(spec.workload.partitions)).round() as u64,
            lead: feed.lead,
        }),
        witness: story::tell(history, &tally, first_record)
            .or_else(|| Some(witness::tell(history, crashes.witness?, first_record))),
        exposure: crashes.duplicates.packed().filter(|_| spec.samples_cycles),
        faults: faults(history, &tally, &crashes.at_end, first_record, &gaps),
        missed_faults: missed.count() as u32,
        join_seconds: workers
            .first()
            .and_then(|first| timings.first_record?.checked_sub(start(first).at))
            .map(seconds),
        close_seconds: timings.longest_close.filter(|_| all_closed).map(seconds),
        cpu_seconds: cpu.sum::<Option<Nanos>>().map(seconds),
        peak_memory_bytes: workers
            .iter()
            .filter_map(|worker| worker.peak_memory_bytes)
            .max(),
        latency_ns: Latencies {
            commit: timings
                .commit
                .packed()
                .filter(|_| can.times_async_commits || !spec.commits_async),
            wire_commit: wire.latency.clone().packed(),
            blocked: timings.blocked.packed(),
            per_record: timings.per_record.packed(),
            end_to_end: end_to_end.as_ref().and_then(EndToEnd::pooled),
        },
        paced: end_to_end.as_ref().map(EndToEnd::summary),
        burst: history
            .notes
            .pace
            .and_then(|pace| burst::lag(pace, handled)),
        ..Trial::default()
    };
    service::check(history, &tally)?;
    trial.lines_missing = spec.program.reads_log() && trial.could_lose();
    if spec.run == 0 {
        trial.timeline = Some(timeline::build(history, &trial, first_record, &gaps));
    }
    if spec.triggers.is_empty() {
        throughput::refine(history, &mut trial);
    }
    if spec.program.polls_effects() && !spec.triggers.is_empty() {
        (trial.latency_ns.per_record, trial.seconds_per_record) = (None, None);
    }
    trial.findings = findings::list(history, &trial, &wire);
    Ok(trial)
}

fn seconds_per_record(spec: &TrialSpec, timings: &Timings) -> Option<f64> {
    let times = &timings.per_record.0;
    let total = (times.mean() * times.len() as f64) as Nanos;
    Some(window::at_true_share(spec, total, times.len(), timings.work)? / times.len() as f64)
}

/// When a worker was ready, and the processor time that it had used by then.
struct Start {
    at: Nanos,
    cpu: Nanos,
}

fn start(worker: &WorkerHistory) -> Start {
    let mut early = worker
        .entries
        .iter()
        .take_while(|entry| entry.event != Event::FirstRecord);
    let ready = early.find_map(|entry| match entry.event {
        Event::Ready { cpu } => Some(Start { at: entry.at, cpu }),
        _ => None,
    });
    ready.unwrap_or(Start {
        at: worker.started_at,
        cpu: 0,
    })
}

/// The faults that fired. The duplicates of any other step count against no fault.
fn faults(
    history: &History,
    tally: &Tally,
    at_end: &[Ending],
    first_record: Nanos,
    gaps: &[Range<Nanos>],
) -> Vec<FaultOutcome> {
    let ends = history
        .struck()
        .skip(1)
        .map(|next| next.at)
        .chain([Nanos::MAX]);
    let faults = history
        .struck()
        .zip(tally.by_fault.iter().zip(&tally.survivors_duplicates))
        .zip(ends);
    let fired = faults.filter_map(|((fault, (counts, &survivors)), end)| {
        let (Some(_), Some(Outcome::Fired(action))) = (fault.trigger, &fault.outcome) else {
            return None;
        };
        let time = fault.at..end;
        let overdue = history
            .workers
            .iter()
            .filter(|worker| worker.overdue && !worker.stayed);
        let was_late = overdue
            .filter_map(|worker| worker.dismissed_at)
            .any(|at| time.contains(&at));
        let idle = gaps
            .iter()
            .filter(|gap| time.contains(&gap.start))
            .map(|gap| gap.end - gap.start);
        let ending = at_end.get(fault.worker).filter(|_| history.is_kill(fault));
        Some(FaultOutcome {
            action: action.clone()
                + if was_late {
                    ", SIGKILL after the grace period"
                } else {
                    ""
                },
            is_kill: history.is_kill(fault),
            at_seconds: seconds(fault.at.saturating_sub(first_record)),
            duplicates: counts.duplicates,
            survivors_duplicates: (history.spec.workload.consumers > 1).then_some(survivors),
            lost: counts.lost,
            computed: ending.map(|ending| ending.computed),
            interrupted: ending.map_or(0, |ending| ending.interrupted),
            recovery_seconds: fault
                .recovered_at
                .map(|at| seconds(at.saturating_sub(fault.at))),
            idle_seconds: idle.max().map(seconds),
        })
    });
    fired.collect()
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
