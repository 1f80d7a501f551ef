//! Producers find a new partition before consumers do. Under `latest`, what they write to it
//! meanwhile is never read.

use super::definition::*;
use commitbench_kafka::producer::Producer;

/// Written to each added partition.
pub const RECORDS: u64 = 50;
pub const PARTITIONS: u32 = 2;

pub static ADD_PARTITIONS: Scenario = Scenario {
    name: "add-partitions",
    summary: "Add two partitions and write to them at once",
    fault: Fault::new("addition", act),
    needs: &[Need::OneFault, Need::OwnTopic, Need::NewPartitions],
    flags: &["auto-offset-reset"],
    refusal_on_embedded: Some("it cannot add partitions"),
    ..Scenario::BASE
};

fn act(runner: &mut Runner, topic: &Topic, _: WorkerId) -> Result<Outcome> {
    let (broker, spec, partitions) = (&topic.broker, runner.spec, topic.partitions + PARTITIONS);
    broker.grow_topic(topic, partitions)?;
    let records = spec.records(&runner.payload);
    let producer = Producer::for_pace(&broker.settings, topic, records)?;
    let added = producer
        .fill_added(partitions, RECORDS)?
        .partitions
        .split_off(topic.partitions as usize);
    runner.group.produced.partitions.extend(added);
    // The trial then goes on until the group has got to the end of them.
    runner.group.highest.resize(partitions as usize, RECORDS);
    runner.observer = topic.observe(&spec.group, partitions)?;
    fired("partitions added")
}
