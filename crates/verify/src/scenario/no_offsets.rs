//! Records wait in partitions for which the group has no offsets, so `auto.offset.reset` decides their fate.
//! The same happens in a partition that is added, and when an offset expires. In the first partition the
//! group has an offset, which retention has passed.

use super::{BASE, Scenario};
use crate::check::refuses_to_start;

pub static NO_OFFSETS: Scenario = Scenario {
    name: "no-offsets",
    summary: "Start with a backlog and no valid offsets",
    trials: |plan, profile| match profile.subscription.is_share {
        true => Err(
            "its share group was set to start at the oldest record. By default one starts at the newest, \
                     and share.auto.offset.reset=earliest on the group prevents that",
        ),
        false => (BASE.trials)(plan, profile),
    },
    has_offsets: false,
    note: |history| {
        refuses_to_start(history).then(|| {
            "Without a valid offset it does not read a partition, which loses nothing.".into()
        })
    },
    ..BASE
};
