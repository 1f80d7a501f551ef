//! A history as JSON Lines: one object for the trial, then one for each event in order of time.

use std::io::{Read, Write};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::soundness;
use super::types::{Entries, History, WorkerId};
use commitbench_core::event::{Entry, Event};
use commitbench_core::ledger::Ledger;
use commitbench_core::time::Nanos;

/// About 8 MB.
const MOST_EVENTS: usize = 100_000;

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(default)]
    omitted_events: usize,
    #[serde(flatten)]
    history: History,
}

#[derive(Serialize, Deserialize)]
struct Line {
    at: Nanos,
    /// `None` for an effect that was found after the trial.
    worker: Option<WorkerId>,
    #[serde(flatten)]
    event: Event,
}

/// A long history keeps the events that are nearest in time to a fault or to a worker's end.
pub fn write(history: History, mut out: impl Write) -> Result<()> {
    let ends = history
        .workers
        .iter()
        .filter_map(|worker| worker.dismissed_at);
    let mut marks: Vec<Nanos> = ends.chain(history.struck().map(|fault| fault.at)).collect();
    marks.sort_unstable();
    let distance = |at: Nanos| {
        let next = marks.partition_point(|&mark| mark < at);
        marks[next.saturating_sub(1)..]
            .iter()
            .take(2)
            .map(|mark| mark.abs_diff(at))
            .min()
    };
    let keep_nearest = |lines: &mut Vec<(usize, Line)>| {
        if lines.len() > MOST_EVENTS {
            lines.select_nth_unstable_by_key(MOST_EVENTS, |(_, line)| distance(line.at));
            lines.truncate(MOST_EVENTS);
        }
    };
    let sources = (0..)
        .map(Some)
        .zip(history.workers.iter().map(|worker| &worker.entries));
    let (mut lines, mut all) = (Vec::new(), 0);
    for (worker, entries) in sources.chain([(None, &history.notes.effects)]) {
        for Entry { at, event } in entries.iter() {
            lines.push((all, Line { at, worker, event }));
            all += 1;
            if lines.len() == 2 * MOST_EVENTS {
                keep_nearest(&mut lines);
            }
        }
    }
    keep_nearest(&mut lines);
    // Threads stamp an entry just before they append it. The order of appending is what counts.
    lines.sort_unstable_by_key(|&(order, _)| order);
    let mut latest = (None, 0);
    for (order, line) in &mut lines {
        latest = (
            line.worker,
            if latest.0 == line.worker {
                line.at.max(latest.1)
            } else {
                line.at
            },
        );
        *order = latest.1 as usize;
    }
    lines.sort_by_key(|&(time, _)| time);

    let omitted_events = all - lines.len();
    writeln!(
        out,
        "{}",
        serde_json::to_string(&Header {
            omitted_events,
            history
        })?
    )?;
    for (_, line) in &lines {
        writeln!(out, "{}", serde_json::to_string(line)?)?;
    }
    Ok(())
}

pub fn read(source: impl Read) -> Result<History> {
    let mut json = serde_json::Deserializer::from_reader(source);
    let Header {
        omitted_events,
        mut history,
    } = Header::deserialize(&mut json)?;
    ensure!(
        omitted_events == 0,
        "it was too long to keep whole, and lacks {omitted_events} events"
    );
    let lines: Vec<Line> = json.into_iter().collect::<Result<_, _>>()?;
    ensure!(
        lines
            .iter()
            .all(|line| line.worker.is_none_or(|id| id < history.workers.len())),
        "an event names a worker that is not listed"
    );
    let entries_of = |worker: Option<WorkerId>| {
        let own = lines.iter().filter(|line| line.worker == worker);
        let own: Vec<Entry> = own
            .map(|&Line { at, event, .. }| Entry { at, event })
            .collect();
        Ledger::holding(&own).map(|ledger| Entries(Some(Arc::new(ledger))))
    };
    for (id, worker) in history.workers.iter_mut().enumerate() {
        worker.entries = entries_of(Some(id))?;
    }
    history.notes.effects = entries_of(None)?;
    soundness::check(&history)?;
    Ok(history)
}
