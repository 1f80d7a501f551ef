//! A dependency that is down while the service starts. A service may then go on without its schema or its cache.

use super::{BASE, Scenario, at_each};
use crate::history::Event;
use commitbench_service::effects::Step;
use commitbench_service::sink::Fate;

pub static DOWN_AT_START: Scenario = Scenario {
    name: "down-at-start",
    summary: "Start it while a dependency is down",
    trials: |_, profile| {
        at_each(
            profile.dependencies.iter().cloned().map(Step::Connect),
            "commitbench is not between it and any server, or --skip leaves each alone",
        )
    },
    script: |trial| {
        let stall = trial.plan.stall;
        trial.fail_start_up_requests();
        trial.take_down(stall);
        trial.start()?;
        if trial.await_event(trial.plan.programs.start_timeout.0, has_failed)? {
            trial.take_down(stall);
            trial.work(stall)?;
        }
        trial.heal()
    },
    starts_it: true,
    strikes_others: false,
    struck: has_failed,
    if_missed: "it did not connect again",
    is_for_each: true,
    ..BASE
};

fn has_failed(event: &Event) -> bool {
    matches!(
        event,
        Event::Request {
            fate: Fate::Failed(_),
            ..
        }
    )
}
