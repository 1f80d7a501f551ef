//! A deploy that meets a slow record. The stall ends halfway through the grace period, so that a
//! close which waits for the record runs too.

use super::{BASE, Scenario};
use crate::history::Event;

pub static STALL_RESTART: Scenario = Scenario {
    name: "stall-restart",
    summary: "SIGTERM while processing hangs",
    script: |trial| {
        let time = trial.plan.stall.min(trial.plan.grace_period) / 2;
        trial.begin_stall()?;
        // A queue needs a moment to fill.
        trial.work(time / 8)?;
        let instance = trial.terminate()?;
        trial.keep_stall(time)?;
        trial.heal()?;
        trial.await_exit(instance, trial.plan.grace_period - time)
    },
    struck: |event| matches!(event, Event::Terminated(_)),
    ..BASE
};
