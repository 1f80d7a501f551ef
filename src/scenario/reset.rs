//! What `kafka-consumer-groups.sh --reset-offsets` does. Offsets kept in a database ignore it.

use super::{Definition, Fault, Need, while_stopped};

pub static DEFINITION: Definition = Definition {
    name: "reset",
    summary: "Stop the group, move its offsets to --reset-to, start it again",
    fault: Fault::new("reset", |stage, _| {
        while_stopped(stage, |stage| stage.reset_offsets())
    }),
    needs: &[Need::OneFault],
    beyond_embedded: Some("it refuses commits from outside a group"),
    ..Definition::BASE
};
