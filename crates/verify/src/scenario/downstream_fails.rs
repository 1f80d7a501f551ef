//! A dependency that fails and then recovers. Most records are lost on the error path, and not in a crash.

use anyhow::Result;

use super::{BASE, Scenario, at_each};
use crate::history::{Event, History};
use crate::trial::Trial;
use commitbench_service::effects::Step;

pub static DOWNSTREAM_FAILS: Scenario = Scenario {
    name: "downstream-fails",
    summary: "Make each dependency fail, then recover",
    trials: |_, profile| {
        let requests = profile
            .steps
            .iter()
            .filter(|step| matches!(step, Step::Request(..)));
        let why_not = match profile.steps.contains(&Step::Commit) {
            true => "an SQLite file can only be locked, and not made to fail",
            false => "commitbench cannot intercept what the service writes",
        };
        at_each(requests.cloned(), why_not)
    },
    script,
    struck: |event| matches!(event, Event::OutageBegan(_)),
    why_not_injected: "the request did not come again",
    has_trial_for_each_step: true,
    note: hang,
    ..BASE
};

fn script(trial: &mut Trial) -> Result<()> {
    let stall = trial.plan.stall;
    if !trial.begin_outage(stall)? {
        return Ok(());
    }
    trial.work(stall / 4)?;
    trial.widen_outage();
    trial.work(stall - stall / 4)?;
    trial.rotate_errors(stall / 8);
    trial.work(stall / 8)?;
    // This comes last, since a pool that waits for a connection would hide a limit on retries.
    trial.take_down(stall / 4);
    trial.work(stall / 4)?;
    trial.heal()?;
    // A service that tries seldom, or hangs at an error, meets the remaining errors one at a time.
    for _ in 0..trial.failures_left() {
        if !trial.catch_up()? {
            trial.kill()?;
        }
        if !trial.begin_outage(stall / 8)? {
            break;
        }
        trial.heal()?;
    }
    Ok(())
}

fn hang(history: &History) -> Option<String> {
    let mut after = history
        .since(|event| *event == Event::FaultEnded)
        .iter()
        .map(|entry| &entry.event);
    let next = after.find(|event| {
        matches!(
            event,
            Event::Effect { .. } | Event::Killed(_) | Event::Exited { .. }
        )
    });
    matches!(next, Some(Event::Killed(_))).then(|| {
        "After the outage it neither went back to work nor exited, and had to be restarted.".into()
    })
}
