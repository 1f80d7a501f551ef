//! A replay or a skip from inside the application. The batch being processed is ended first.

use super::definition::*;

pub static SEEK: Scenario = Scenario {
    name: "seek",
    summary: "Running consumers seek to --reset-to",
    fault: Fault::new("seek", |runner, _, _| {
        let targets = runner.spec.targets.len();
        runner.control.ask_to_seek();
        runner.release_fault_call();
        runner.wait("the seek", |group| group.jumps.len() >= targets)?;
        fired("seek")
    }),
    needs: &[Need::OneFault, Need::Seek],
    flags: &["reset-to", "reset-partitions"],
    ..Scenario::BASE
};
