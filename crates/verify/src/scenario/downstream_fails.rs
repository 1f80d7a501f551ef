//! A downstream that fails and then recovers. Most records are lost on the error path, and not in a crash.

use super::{BASE, Scenario, at_each};
use crate::history::{Event, History};
use commitbench_service::effects::Step;

pub static DOWNSTREAM_FAILS: Scenario = Scenario {
    name: "downstream-fails",
    summary: "Fail its downstream, then let that recover",
    trials: |_, profile| {
        let requests = profile
            .steps
            .iter()
            .filter(|step| matches!(step, Step::Request(..)));
        let why_not = match profile.steps.contains(&Step::Commit) {
            true => "an SQLite file can only be locked, and not made to fail",
            false => "commitbench is not between it and what it writes to",
        };
        at_each(requests.cloned(), why_not)
    },
    script: |trial| {
        trial.begin_outage(trial.plan.stall)?;
        trial.keep_fault(trial.plan.stall)?;
        trial.heal()
    },
    struck: |event| matches!(event, Event::OutageBegan(_)),
    if_missed: "the request did not come again",
    must_strike: true,
    note: hang,
    ..BASE
};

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
