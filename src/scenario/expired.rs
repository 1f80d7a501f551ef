//! Retention overtakes a stopped group. Under `latest` it then skips what is left as well.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "expired",
    summary: "Stop the group, delete records that it has not read, start it again",
    fault: Fault::new("expiry", |stage, _| {
        let workers = stage.workers();
        stage.stop(&workers)?;
        stage.expire_unread()?;
        workers
            .into_iter()
            .try_for_each(|worker| stage.replace(worker))
    }),
    needs: &[Need::OneFault, Need::OwnTopic, Need::ResetPolicy],
    beyond_embedded: Some("it has no retention"),
    ..Definition::BASE
};
