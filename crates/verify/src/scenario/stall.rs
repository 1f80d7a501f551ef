//! A record that is slow to finish. A window for loss that lasts a millisecond then stays open for
//! as long as the stall, whichever thread or timer commits.

use super::{BASE, Scenario, at_each};
use crate::history::Event;

pub static STALL: Scenario = Scenario {
    name: "stall",
    summary: "Stall a record while time passes",
    trials: |_, profile| {
        at_each(
            profile.steps.iter().cloned(),
            "commitbench is not between it and what it writes to",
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
    if_missed: "the request did not come again",
    is_for_each: true,
    ..BASE
};
