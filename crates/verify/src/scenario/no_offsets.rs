//! A group with no offsets shows where `auto.offset.reset` sends it. The same happens in a
//! partition that is added, and when an offset expires.

use super::{BASE, Scenario};
use crate::history::{Event, History};

pub static NO_OFFSETS: Scenario = Scenario {
    name: "no-offsets",
    summary: "Start with no committed offsets, and see where it reads",
    trials: |plan, profile| match profile.group.is_share {
        true => Err(
            "its share group was set to start at the oldest record. By default one starts at the newest, \
                     and share.auto.offset.reset=earliest on the group prevents that",
        ),
        false => (BASE.trials)(plan, profile),
    },
    has_offsets: false,
    note: where_it_starts,
    ..BASE
};

fn where_it_starts(history: &History) -> Option<String> {
    let first = history.events().find_map(|event| match event {
        Event::Fetched(at) => Some(at),
        _ => None,
    })?;
    let text = match first.offset > *history.setup.first_offsets.get(first.partition as usize)? {
        true => {
            "With no offset it starts at the newest record. It would skip what an added partition holds before it is \
                 noticed, and its whole backlog if an offset expired. auto.offset.reset=earliest prevents that."
        }
        false => {
            "With no offset it starts at the oldest record, so an added partition or an expired offset would skip nothing."
        }
    };
    Some(text.into())
}
