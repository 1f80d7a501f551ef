//! A record that is slow to finish. A chance of loss that lasts a millisecond then stays open for
//! as long as the stall, whichever thread or timer commits.

use super::{BASE, Scenario, at_each};
use crate::history::Event;

pub static STALL: Scenario = Scenario {
    name: "stall",
    summary: "Make a record's processing hang",
    trials: |_, profile| {
        at_each(
            profile.steps.iter().cloned(),
            "commitbench cannot intercept what the service writes",
        )
    },
    script: |trial| {
        trial.stall(trial.plan.stall)?;
        // What a service does about a timeout may show only once it can go on.
        if trial.has_timed_out() {
            trial.heal()?;
        }
        Ok(())
    },
    struck: |event| matches!(event, Event::StallBegan(_)),
    why_not_injected: "the request did not come again",
    has_trial_for_each_step: true,
    ..BASE
};
