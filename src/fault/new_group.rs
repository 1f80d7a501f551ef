//! A renamed service has no offsets. It repeats everything, or under `latest` skips its backlog.

use super::definition::*;
use super::inject::while_stopped;

pub static NEW_GROUP_ID: Scenario = Scenario {
    name: "new-group-id",
    summary: "Stop the group and start it again under another group id",
    fault: Fault::new("rename", act),
    needs: &[Need::OneFault, Need::ResetPolicy, Need::NewGroup],
    flags: &["auto-offset-reset"],
    ..Scenario::BASE
};

fn act(runner: &mut Runner, topic: &Topic, _: WorkerId) -> Result<Outcome> {
    while_stopped(runner, |runner| {
        let group = topic.broker.new_group();
        runner.job.settings.insert("group.id".into(), group.clone());
        runner.observer = topic.observe(&group, topic.partitions)?;
        runner.history.notes.new_group = Some(group);
        Ok(())
    })?;
    fired("SIGTERM, new group id")
}
