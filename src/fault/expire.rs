//! Retention overtakes a stopped group. Under `latest` it then skips what is left as well.

use super::definition::*;
use super::inject::while_stopped;
use commitbench_core::record::Position;

/// Deleted from each partition, beyond what the group has read.
const UNREAD: u64 = 50;

pub static EXPIRED: Scenario = Scenario {
    name: "expired",
    summary: "Stop the group, delete records that it has not read, start it again",
    fault: Fault::new("expiry", act),
    needs: &[Need::OneFault, Need::OwnTopic, Need::ResetPolicy],
    flags: &["auto-offset-reset"],
    refusal_on_embedded: Some("it has no retention"),
    ..Scenario::BASE
};

fn act(runner: &mut Runner, topic: &Topic, _: WorkerId) -> Result<Outcome> {
    while_stopped(runner, |runner| {
        let partitions = (0..)
            .zip(&runner.group.produced.partitions)
            .zip(&runner.group.highest);
        let before = partitions.map(|((partition, offsets), read)| Position {
            partition,
            offset: offsets.offset_of(offsets.records().min(read + UNREAD)),
        });
        topic.broker.delete_records(topic, &before.collect())
    })?;
    fired("SIGTERM, unread records deleted")
}
