//! A start after a long stop. Polls are full, queues fill up, and one partition is read long before the next.

use bytesize::ByteSize;

use super::{BASE, Scenario};
use crate::history::{Event, History};
use commitbench_core::format::{count, counted};

pub static BACKLOG: Scenario = Scenario {
    name: "backlog",
    summary: "Start with a large backlog",
    trials: |plan, profile| match profile.subscription.is_share {
        true => Err("a share group hands out only a few records at a time"),
        false => (BASE.trials)(plan, profile),
    },
    script: |trial| {
        trial.feed_large_backlog()?;
        trial.await_first_effect()?;
        trial.fail_new_kinds_of_request();
        let has_processed_backlog = |tally: &crate::check::Tally| {
            tally.partitions.iter().all(|own| own.reached >= own.end())
        };
        trial
            .wait(trial.plan.stall, has_processed_backlog)
            .map(drop)
    },
    script_starts_service: true,
    struck: |event| matches!(event, Event::Backlog { .. }),
    note: size,
    ..BASE
};

fn size(history: &History) -> Option<String> {
    let (each, bytes) = history.events().find_map(|event| match *event {
        Event::Backlog { each, bytes } => Some((each, bytes)),
        _ => None,
    })?;
    let partitions = history.setup.first_offsets.len() as u64;
    let handled = crate::check::tally(history).done.min(each * partitions);
    Some(format!(
        "The backlog was {} in each of {} (about {} each). The service processed {} of them before the trial ended.",
        counted(each, "record"),
        counted(partitions, "partition"),
        ByteSize(bytes),
        count(handled)
    ))
}
