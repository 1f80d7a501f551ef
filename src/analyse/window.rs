//! The steady state of a trial on a backlog: every worker at work, over whole commit cycles.

use std::ops::RangeInclusive;

use crate::history::{History, WorkerHistory};
use crate::model::spec::TrialSpec;
use crate::saved::trial::Window;
use commitbench_core::event::{Entry, Event};
use commitbench_core::time::{Nanos, nanos, seconds};

pub struct Steady {
    pub window: Window,
    pub records_per_second: f64,
    /// The longest wait for a record that neither the handler nor a commit accounts for.
    pub longest_stall: Nanos,
}

/// A worker's running totals at one instant.
#[derive(Clone, Copy, Default)]
struct Mark {
    at: Nanos,
    records: u64,
    /// The handler time that those records were given.
    work: Nanos,
    blocked: Nanos,
    asked: u64,
    answered: u64,
    /// The number of the latest commit.
    commit: u64,
}

/// The first and the last of some marks.
#[derive(Clone, Copy, Default)]
struct Ends(Option<(Mark, Mark)>);

impl Ends {
    fn add(&mut self, mark: Mark) {
        self.0 = Some((self.0.map_or(mark, |(first, _)| first), mark));
    }

    fn holding_records(self) -> Option<(Mark, Mark)> {
        self.0
            .filter(|(first, last)| last.records > first.records && last.at > first.at)
    }
}

/// The time that `records` would have taken with the stated share of slow ones. A short trial
/// meets too many or too few of them by chance, and what each costs is known: the handler time
/// of these came to `work`.
pub fn at_true_share(spec: &TrialSpec, time: Nanos, records: u64, work: Nanos) -> Option<f64> {
    let missing = spec.workload.mean_handler_time().as_secs_f64() * records as f64 - seconds(work);
    Some(seconds(time) + missing / f64::from(spec.threads.max(1))).filter(|&time| time > 0.0)
}

/// `None` when the workers were never all at work for long enough.
pub fn measure(history: &History) -> Option<Steady> {
    let spec = &history.spec;
    let working = Vec::from_iter(
        history
            .workers
            .iter()
            .filter_map(|worker| Some((worker, at_work(worker)?))),
    );
    let opens = working.iter().map(|(_, time)| *time.start()).max()?;
    let closes = working.iter().map(|(_, time)| *time.end()).min()?;
    let window = Window {
        seconds: seconds(closes.checked_sub(opens)?),
        ..Window::default()
    };
    let (mut steady, mut blocked) = (
        Steady {
            window,
            records_per_second: 0.0,
            longest_stall: 0,
        },
        0,
    );
    // Without a cycle the whole trial gives the better rate, unless it must be corrected for its tail.
    let needs_cycles =
        spec.cadence.is_by_hand() && spec.workload.tails_that_affect_throughput().is_empty();
    for (worker, _) in working {
        let marks = Marks::read(worker, spec, opens..=closes);
        let (first, last) = marks.records.holding_records()?;
        // A burst of commits in one corner of the window is no cycle.
        let cycles = marks
            .commits
            .holding_records()
            .filter(|(a, b)| 4 * b.at.saturating_sub(a.at) >= last.at.saturating_sub(first.at));
        let (first, last) = cycles.or(Some((first, last)).filter(|_| !needs_cycles))?;
        let (records, mut time) = (
            last.records - first.records,
            last.at.saturating_sub(first.at),
        );
        if cycles.is_some() {
            steady.window.cycles += last.asked - first.asked;
            time = time.max(marks.time_to_answer(worker, first, last).unwrap_or(0));
        }
        steady.records_per_second +=
            records as f64 / at_true_share(spec, time, records, last.work - first.work)?;
        steady.window.records += records;
        steady.longest_stall = steady.longest_stall.max(marks.longest_stall);
        blocked += last.blocked - first.blocked;
    }
    steady.window.blocked_ns_per_record =
        (!spec.is_program()).then(|| blocked as f64 / steady.window.records as f64);
    Some(steady)
}

/// From the worker's first record to its last before it was told to stop.
fn at_work(worker: &WorkerHistory) -> Option<RangeInclusive<Nanos>> {
    let mut times = (worker.handled().map(|(at, _)| at))
        .take_while(|&at| worker.dismissed_at.is_none_or(|end| at <= end));
    let first = times.next()?;
    Some(first..=times.last()?)
}

#[derive(Default)]
struct Marks {
    records: Ends,
    commits: Ends,
    /// Whether commits are taken from the proxy, as a program need not report its own.
    on_wire: bool,
    longest_stall: Nanos,
}

impl Marks {
    fn read(worker: &WorkerHistory, spec: &TrialSpec, window: RangeInclusive<Nanos>) -> Self {
        let on_wire = spec.is_program() && spec.proxy.is_some();
        let (mut marks, mut now) = (
            Self {
                on_wire,
                ..Self::default()
            },
            Mark::default(),
        );
        let longest = nanos(spec.workload.longest_gap(spec.cadence, spec.threads));
        // Only a flush's last record marks a whole number of buffers.
        let mut flushed_up_to = 0;
        for Entry { at, event } in worker.entries.iter() {
            now.at = at;
            match event {
                Event::Handled(id) => {
                    now.records += 1;
                    now.work += spec.workload.handler_time_of(spec.seed, id);
                    if window.contains(&at) && now.records >= flushed_up_to {
                        if let Some((_, before)) = marks.records.0 {
                            let explained = before.at + longest + now.blocked - before.blocked;
                            marks.longest_stall =
                                marks.longest_stall.max(at.saturating_sub(explained));
                        }
                        marks.records.add(now);
                    }
                }
                Event::Flushed { records } => flushed_up_to = now.records + records,
                Event::Blocked { nanos } => now.blocked += nanos,
                Event::CommitRequested { commit } | Event::WireCommit { commit }
                    if on_wire == matches!(event, Event::WireCommit { .. }) =>
                {
                    (now.asked, now.commit) = (now.asked + 1, commit);
                    if window.contains(&at) {
                        marks.commits.add(now);
                    }
                }
                _ => now.answered += u64::from(marks.answer_in(event).is_some()),
            }
        }
        marks
    }

    fn answer_in(&self, event: Event) -> Option<u64> {
        match event {
            Event::CommitAnswered { commit, .. } if !self.on_wire => Some(commit),
            Event::WireAnswer { commit, .. } if self.on_wire => Some(commit),
            _ => None,
        }
    }

    /// Where the queue of unanswered commits grew, the broker sets the pace that can be kept up.
    fn time_to_answer(&self, worker: &WorkerHistory, first: Mark, last: Mark) -> Option<Nanos> {
        let queue = |mark: Mark| mark.asked.saturating_sub(mark.answered);
        let answered = |mark: Mark| {
            worker
                .entries
                .iter()
                .find(|entry| self.answer_in(entry.event) == Some(mark.commit))
        };
        (queue(last) > queue(first) + 1)
            .then(|| answered(last)?.at.checked_sub(answered(first)?.at))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::tail::Tail;
    use commitbench_core::time::HumanDuration;

    #[test]
    fn however_many_slow_records_a_trial_met_its_rate_is_the_same() {
        let mut spec = TrialSpec::example();
        spec.workload.handler_tail.0.push(Tail {
            share: 0.01,
            time: HumanDuration::millis(200),
        });
        for (threads, slow) in [(1, 0), (1, 5), (1, 12), (4, 2)] {
            spec.threads = threads;
            let work = (500 + 199 * slow) * 1_000_000;
            let rate = 500.0 / at_true_share(&spec, work / u64::from(threads), 500, work).unwrap();
            assert_eq!((rate / f64::from(threads)).round(), 334.0);
        }
    }
}
