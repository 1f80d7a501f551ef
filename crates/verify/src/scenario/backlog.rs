//! A start after a long stop. Polls are full, queues fill up, and one partition is read long before the next.

use bytesize::ByteSize;

use super::{BASE, Scenario};
use crate::history::{Event, History};
use commitbench_core::format::{count, counted};

pub static BACKLOG: Scenario = Scenario {
    name: "backlog",
    summary: "Start it under a large backlog",
    trials: |plan, profile| match profile.subscription.is_share {
        true => Err("a share group hands out only a few records at a time"),
        false => (BASE.trials)(plan, profile),
    },
    script: |trial| {
        trial.feed_large_backlog()?;
        trial.get_to_work()?;
        trial.strike_other_requests();
        let is_through = |tally: &crate::check::Tally| {
            tally.partitions.iter().all(|own| own.reached >= own.end())
        };
        trial.wait(trial.plan.stall, is_through).map(drop)
    },
    starts_it: true,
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
        "The backlog was {} in each of {}, about {} in each. It handled {} of them in the time that it had.",
        counted(each, "record"),
        counted(partitions, "partition"),
        ByteSize(bytes),
        count(handled)
    ))
}
