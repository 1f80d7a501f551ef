//! One killed worker's records over time: handled, committed, and then handled again by others.

use std::collections::BTreeMap;

use super::standing::{Step, Steps};
use crate::history::History;
use crate::saved::timeline::Killed;
use crate::saved::trial::Trial;
use commitbench_core::event::Event;
use commitbench_core::ranges::{Ranges, total};
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, seconds};

/// By partition: what the worker has handled since it took it, and what it has settled.
#[derive(Default)]
struct Holdings(BTreeMap<u32, (Ranges, Ranges)>);

impl Holdings {
    fn uncommitted(&self) -> u64 {
        let open = |(own, settled): &(Ranges, Ranges)| {
            total(settled.gaps(0..u64::MAX).flat_map(|open| own.within(open)))
        };
        self.0.values().map(open).sum()
    }

    fn is_uncommitted(&self, id: RecordId) -> bool {
        let holding = self.0.get(&id.partition);
        holding.is_some_and(|(own, settled)| {
            own.contains(id.sequence) && !settled.contains(id.sequence)
        })
    }
}

/// `None` unless the trial has a kill, and shows when each commit came to stand.
pub fn follow(
    history: &History,
    trial: &Trial,
    start: Nanos,
    instants: &[Nanos],
) -> Option<Killed> {
    let shown = trial
        .worst_kill()
        .filter(|_| history.spec.shows_commits())?;
    let kill = history
        .struck()
        .find(|fault| seconds(fault.at.saturating_sub(start)) == shown.at_seconds)?;
    let (before, after) = instants.split_at(instants.partition_point(|&at| at <= kill.at));
    let (mut killed, mut holdings, mut handled) = (Killed::default(), Holdings::default(), 0);
    let mut steps = Steps::new(history.workers.get(kill.worker)?, &history.spec).peekable();
    for &instant in before {
        // What it did while SIGKILL was on its way came before the kill.
        while let Some((_, step)) = steps.next_if(|&(at, _)| at <= instant || instant == kill.at) {
            match step {
                Step::Handled(id) => {
                    let (own, _) = holdings.0.entry(id.partition).or_default();
                    handled += u64::from(own.insert(id.sequence));
                }
                Step::Stands(new) => {
                    let (_, settled) = holdings.0.entry(new.to.partition).or_default();
                    settled.settle(history.produced.records_in(new), new.from.is_none());
                }
                Step::Released(partition) => _ = holdings.0.remove(&partition),
                Step::Began(_) | Step::Commit => {}
            }
        }
        killed.handled.push(handled);
        killed.committed.push(handled - holdings.uncommitted());
    }

    let (mut again, committed) = (vec![0; after.len()], *killed.committed.last()?);
    let others = (0..)
        .zip(&history.workers)
        .filter(|(worker, _)| *worker != kill.worker);
    let entries = others.flat_map(|(_, worker)| worker.entries.iter());
    for entry in entries.filter(|entry| entry.at > kill.at) {
        if let Event::Handled(id) = entry.event
            && holdings.is_uncommitted(id)
            && let Some(count) = again.get_mut(after.partition_point(|&at| at < entry.at))
        {
            *count += 1;
        }
    }
    let mut reached = committed;
    for count in again {
        // A later fault may have them handled a third time.
        reached = handled.min(reached + count);
        killed.handled.push(reached);
        killed.committed.push(committed);
    }
    Some(killed)
}
