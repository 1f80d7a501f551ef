//! What `kafka-consumer-groups.sh --reset-offsets` does. Offsets kept in a database ignore it.

use super::definition::*;
use super::inject::while_stopped;
use crate::model::kinds::Sink;

pub static RESET: Scenario = Scenario {
    name: "reset",
    summary: "Stop the group, move its offsets to --reset-to, start it again",
    fault: Fault::new("reset", act),
    needs: &[Need::OneFault, Need::Reset],
    flags: &["reset-to", "reset-partitions"],
    refusal_on_embedded: Some("it refuses commits from outside a group"),
    ..Scenario::BASE
};

fn act(runner: &mut Runner, topic: &Topic, _: WorkerId) -> Result<Outcome> {
    let spec = runner.spec;
    while_stopped(runner, |runner| {
        if spec.sink != Sink::Store {
            spec.targets
                .iter()
                .for_each(|&to| runner.group.note_jump(to));
        }
        topic.set_offsets(&spec.group, &spec.targets, spec.stall_timeout.0)
    })?;
    fired("SIGTERM, offsets reset")
}
