//! A renamed service has no offsets. It repeats everything, or under `latest` skips its backlog.

use super::{Definition, Fault, Need, while_stopped};

pub static DEFINITION: Definition = Definition {
    name: "new-group-id",
    summary: "Stop the group and start it again under another group id",
    fault: Fault::new("rename", |stage, _| {
        while_stopped(stage, |stage| stage.change_group())
    }),
    needs: &[Need::OneFault, Need::ResetPolicy],

    ..Definition::BASE
};
