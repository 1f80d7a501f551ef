//! Producers find a new partition before consumers do. Under `latest`, what they write to it
//! meanwhile is never read.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "add-partitions",
    summary: "Add two partitions and write to them at once",
    fault: Fault::new("addition", |stage, _| stage.add_partitions(2)),
    needs: &[Need::OneFault, Need::OwnTopic, Need::NewPartitions],
    beyond_embedded: Some("it cannot add partitions"),
    ..Definition::BASE
};
