//! A trial's rate, and whether it was long enough and calm enough for its timings to be trusted.

use std::time::Duration;

use super::window::{self, Steady};
use crate::history::History;
use crate::model::kinds::{Cadence, Input};
use crate::saved::trial::Trial;
use commitbench_core::time::{Nanos, nanos};

/// The fewest slow records for a rate, in each trial, and for a p99, over all of them.
const SLOW_FOR_A_RATE: f64 = 2.0;
const SLOW_FOR_A_P99: f64 = 5.0;
/// The share of a trial that may be stolen or paused.
const TOLERANCE: f64 = 0.05;
/// A built-in worker that stands still for longer than this was disturbed.
const STALL: Duration = Duration::from_millis(250);

/// For a trial without faults, whose figures so far are over all of its time.
pub fn refine(history: &History, trial: &mut Trial) {
    let spec = &history.spec;
    let tails = spec.workload.tails_that_affect_throughput();
    let (handled, duplicates) = (
        trial.handled.unwrap_or(0) as f64,
        trial.duplicates.unwrap_or(0) as f64,
    );
    let steady = (spec.input != Input::Paced)
        .then(|| window::measure(history))
        .flatten();
    trial.disturbed_by = disturbance(history, trial, steady.as_ref()).map(String::from);

    let mut records = handled;
    if let Some(Steady {
        window,
        records_per_second,
        ..
    }) = steady
    {
        // Without `elapsed_seconds` a worker was killed with commits unanswered, and there is no rate.
        trial.records_per_second = trial
            .records_per_second
            .and(Some(records_per_second * (1.0 - duplicates / handled)));
        trial.window = Some(window);
        if window.cycles > 0 && spec.cadence != Cadence::Interval && !tails.is_empty() {
            trial.commits_per_second =
                Some(records_per_second * window.cycles as f64 / window.records as f64);
        }
        records = records.max(records_per_second * window.seconds);
    }
    let needed = match spec.input {
        Input::Paced => SLOW_FOR_A_P99 / f64::from(spec.workload.paced_runs.max(1)),
        _ => SLOW_FOR_A_RATE,
    };
    if tails.iter().any(|tail| records * tail.share < needed) {
        (trial.too_short_for, trial.records_per_second) =
            (Some("its share of slow records".into()), None);
    } else if trial.window.is_none_or(|window| window.cycles == 0)
        && spec.input != Input::Paced
        && spec.cadence.is_by_hand()
    {
        trial.too_short_for = Some("a whole commit cycle".into());
        // Only a window corrects for the slow records that it happened to meet.
        trial.records_per_second = trial
            .records_per_second
            .filter(|_| tails.is_empty() || trial.window.is_some());
    } else if spec.workload.flush_time.is_some()
        && trial.window.is_none()
        && trial.latency_ns.end_to_end.is_none()
        && trial.burst.is_none()
    {
        trial.too_short_for = Some("two flushes".into());
    }

    let paused = history.notes.load.map_or(0.0, |load| load.paused);
    if paused > 0.25
        && trial
            .elapsed_seconds
            .is_some_and(|elapsed| paused * elapsed > 1.0)
    {
        trial.forget_timings();
    }
}

fn disturbance(history: &History, trial: &Trial, steady: Option<&Steady>) -> Option<&'static str> {
    let (spec, load) = (&history.spec, history.notes.load?);
    let longest: Nanos = nanos(STALL + 4 * spec.workload.rtt.0);
    let has_stalled = |steady: &Steady| {
        steady.longest_stall > longest.max((TOLERANCE * 1e9 * steady.window.seconds) as u64)
    };
    // A trial that fills the machine by itself would do so again.
    let workers = trial
        .cpu_seconds
        .zip(trial.elapsed_seconds)
        .map_or(0.0, |(cpu, time)| cpu / time);
    let is_crowded = load.machine > Some(0.9) && workers + load.harness < load.cores as f64 / 2.0;
    if load.steal > Some(TOLERANCE) {
        Some("steal time")
    } else if load.paused > TOLERANCE {
        Some("a pause in commitbench itself")
    } else if is_crowded && load.waiting > TOLERANCE {
        Some("other work on the machine")
    } else {
        // What a user's program does between its records is not known.
        (!spec.is_program() && steady.is_some_and(has_stalled))
            .then_some("a consumer that stopped making progress")
    }
}
