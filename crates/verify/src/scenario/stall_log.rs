//! The one rule for evidence from a log. A missing line may have been in a logger's buffer, so it
//! counts as a loss only if the service's commits are seen to wait for its output.
//!
//! The output of an idle service is held up, and it is given one record, whose line then waits.
//! More records follow. A commit that passes one of those shows a queue or a buffer before the output.

use std::time::Duration;

use super::{BASE, Scenario};
use crate::check::Tally;
use crate::history::{Event, History};
use commitbench_core::os::clock;
use commitbench_core::record::Position;
use commitbench_service::effects::Step;

/// Long enough for the first record to be polled alone.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub static STALL_LOG: Scenario = Scenario {
    name: "stall-log",
    summary: "Block logging, to see whether commits wait",
    // It is added wherever effects are lines of a log.
    is_default: false,
    trials: |plan, _| match plan.programs.reads_log() {
        true => Ok(vec![Some(Step::Write)]),
        false => Err("its effects are not lines of a log"),
    },
    script: |trial| {
        trial.finish_backlog()?;
        trial.begin_stall()?;
        trial.feed_one(0)?;
        trial.work(LONGEST_PAUSE.min(trial.plan.stall / 3))?;
        let since = clock::now();
        trial.resume_feed();
        let has_passed_one = |tally: &Tally| tally.gaps().any(|record| record.produced_at > since);
        trial.wait(trial.plan.stall, has_passed_one).map(drop)
    },
    // Another instance's commits would not wait for this one's output.
    has_one_consumer: true,
    fails_new_requests: false,
    kills_at_early_commit: false,
    struck: |event| matches!(event, Event::StallBegan(_)),
    why_not_injected: "its output could not be held up",
    ..BASE
};

/// For the history of this scenario's trial. `None` if its output was not held up.
pub fn commits_wait_for_output(history: &History) -> Option<bool> {
    let stalled = history
        .since(|event| matches!(event, Event::StallBegan(_)))
        .iter();
    let events = stalled
        .map(|entry| &entry.event)
        .take_while(|event| **event != Event::DrainBegan);
    let records = events.clone().filter_map(|event| match *event {
        Event::Produced { record, offset } if !history.setup.expected.is_filtered(record) => {
            Some(Position {
                partition: record.partition,
                offset,
            })
        }
        _ => None,
    });
    let later = Vec::from_iter(records.skip(1));
    let passes_later = |event: &Event| matches!(event, Event::Commit(spans) if spans.iter().any(|span| later.iter().any(|&at| span.covers(at))));
    (!later.is_empty()).then(|| !events.clone().any(passes_later))
}
