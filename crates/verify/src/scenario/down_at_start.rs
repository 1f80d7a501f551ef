//! A dependency that is down while the service starts. A service may then go on without its schema or its cache.

use super::{BASE, Scenario, at_each};
use crate::history::Event;
use commitbench_service::effects::Step;
use commitbench_service::sink::RequestOutcome;

pub static DOWN_AT_START: Scenario = Scenario {
    name: "down-at-start",
    summary: "Start while a dependency is down",
    trials: |_, profile| {
        at_each(
            profile.dependencies.iter().cloned().map(Step::Connect),
            "commitbench intercepts none of the service's dependencies, or all are skipped",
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
    script_starts_service: true,
    fails_new_requests: false,
    struck: has_failed,
    why_not_injected: "it did not connect again",
    has_trial_for_each_step: true,
    ..BASE
};

fn has_failed(event: &Event) -> bool {
    matches!(
        event,
        Event::Request {
            fate: RequestOutcome::Failed(_),
            ..
        }
    )
}
