//! What is checked and said before a run writes to topics that it is lent.

use anyhow::Result;

use crate::programs::Programs;
use commitbench_core::os::say;
use commitbench_kafka::broker::Broker;

pub fn check(programs: &Programs, broker: &Broker) -> Result<()> {
    let lent = programs.lent_topics(broker.lent.as_ref().map(|(name, _)| name));
    if !lent.is_empty() {
        let unknown = broker.check_unread(&lent)?;
        let unknown = unknown
            .iter()
            .map(|group| format!("`{}`, ", group.escape_debug()));
        say(format_args!(
            "note: no other group was seen to read {}. Not checked: {}groups that your login may not describe, and readers without a group.",
            lent.join(" or "),
            String::from_iter(unknown)
        ));
    }
    Ok(())
}
