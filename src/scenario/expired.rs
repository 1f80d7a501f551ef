//! Retention overtakes a stopped group. Under `latest` it then skips what is left as well.

use super::{Definition, Fault, Need, while_stopped};

pub static DEFINITION: Definition = Definition {
    name: "expired",
    summary: "Stop the group, delete records that it has not read, start it again",
    fault: Fault::new("expiry", |stage, _| {
        while_stopped(stage, |stage| stage.expire_unread())
    }),
    needs: &[Need::OneFault, Need::OwnTopic, Need::ResetPolicy],
    beyond_embedded: Some("it has no retention"),
    ..Definition::BASE
};
