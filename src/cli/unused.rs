//! Flags that nothing in a plan would use.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::flags::Given;
use crate::fault;
use crate::model::kinds::Sink;
use crate::plan::Plan;
use commitbench_core::error::refuse;
use commitbench_service::flags::FOR_PROGRAMS;

/// An unused flag gets a notice. Sweeping one is refused, since noise would pass for its effect.
pub fn check(given: &Given, plan: &mut Plan, notices: &mut BTreeSet<String>) -> Result<()> {
    let has_faults = plan
        .scenarios
        .iter()
        .any(|scenario| scenario.fault.is_some());
    let has_store = plan
        .strategies
        .iter()
        .any(|strategy| strategy.sink == Sink::Store);
    let is_used = |flag: &str| match flag {
        "faults" | "fault-at" => has_faults,
        "store" => has_store || plan.programs.use_store(),
        "topic" if plan.target.topic.is_some() => true,
        _ if FOR_PROGRAMS.contains(&flag) => !plan.programs.commands.is_empty(),
        _ => plan
            .scenarios
            .iter()
            .any(|scenario| scenario.flags.contains(&flag)),
    };
    let general = [
        ("faults", "--scenario crash"),
        ("fault-at", "--scenario crash"),
        ("store", "--strategy external-store"),
    ];
    let mut users = BTreeMap::from(general.map(|(flag, user)| (flag, user.to_owned())));
    users.extend(FOR_PROGRAMS.map(|flag| (flag, "--worker".into())));
    for scenario in fault::ALL {
        for flag in scenario.flags {
            users
                .entry(flag)
                .or_insert(format!("--scenario {}", scenario.name));
        }
    }
    for (flag, user) in users.into_iter().filter(|(flag, _)| !is_used(flag)) {
        let words = format!(
            "nothing in this run uses --{flag}. It applies only with, for example, {user}."
        );
        if plan.cells[0]
            .swept
            .iter()
            .any(|swept| swept.name.replace('.', "-") == flag)
        {
            refuse!("{words}");
        }
        notices.extend((!given.values(flag).is_empty()).then_some(words));
    }
    plan.postgres.take_if(|_| !has_store);
    Ok(())
}
