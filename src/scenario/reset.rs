//! What `kafka-consumer-groups.sh --reset-offsets` does. Offsets kept in a database ignore it.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "reset",
    summary: "Stop the group, move its offsets to --reset-to, start it again",
    fault: Fault::new("reset", |stage, _| {
        let workers = stage.workers();
        stage.stop(&workers)?;
        stage.reset_offsets()?;
        workers
            .into_iter()
            .try_for_each(|worker| stage.replace(worker))
    }),
    needs: &[Need::OneFault],
    beyond_embedded: Some("it refuses commits from outside a group"),
    ..Definition::BASE
};
