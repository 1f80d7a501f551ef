//! A renamed service has no offsets. It repeats everything, or under `latest` skips its backlog.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "new-group-id",
    summary: "Stop the group and start it again under another group id",
    fault: Fault::new("rename", |stage, _| {
        let workers = stage.workers();
        stage.stop(&workers)?;
        stage.change_group()?;
        workers
            .into_iter()
            .try_for_each(|worker| stage.replace(worker))
    }),
    needs: &[Need::OneFault, Need::ResetPolicy],

    ..Definition::BASE
};
