//! What the results say about a run, apart from its trials.

use anyhow::Result;

use super::engine::Engine;
use crate::driver::Client;
use crate::fault::{Need, STEADY, Scenario};
use crate::model::kinds::Sink;
use crate::plan::warnings;
use crate::plan::{CellPlan, Plan};
use crate::saved::results::{
    Cell, FORMAT_VERSION, Recipe, Results, ScenarioInfo, StrategyInfo, Versions,
};
use crate::saved::trial::Trial;
use crate::strategy::{self, Definition};
use commitbench_core::os::machine;

/// The results before any trial.
pub fn run(engine: &Engine) -> Result<Results> {
    let (plan, broker) = (&engine.plan, &engine.broker);
    let cell = |cell: &CellPlan| {
        Ok(Cell {
            swept: cell.swept.clone(),
            workload: (&cell.workload).try_into()?,
            client_settings: Default::default(),
            given_settings: cell.written.keys().cloned().collect(),
        })
    };
    let mut warnings = broker.warnings.clone();
    warnings.extend(warnings::evictions(plan, broker.info.share_rules().lock));
    if cfg!(debug_assertions) {
        warnings
            .push("This is a debug build, so its timings mislead. Build with --release.".into());
    }
    Ok(Results {
        format_version: FORMAT_VERSION,
        title: plan.title.clone(),
        limits: plan.limits.clone(),
        month: plan.month,
        started_at: format!("{:.0}", jiff::Timestamp::now()),
        command: plan.command.clone(),
        base_command: plan.base_command.clone(),
        lacks_private_values: plan.lacks_private_values,
        seed: plan.seed,
        versions: Versions {
            commitbench: env!("CARGO_PKG_VERSION").into(),
            librdkafka: rdkafka::util::get_rdkafka_version().1,
            fetched_client: engine.drivers.values().find_map(|driver| driver.version()),
            debug_build: cfg!(debug_assertions),
        },
        machine: machine::describe(),
        broker: broker.info.clone(),
        strategies: plan
            .contenders()
            .map(|(strategy, client)| strategy_info(plan, strategy, client))
            .collect(),
        scenarios: plan.scenarios.iter().copied().map(scenario).collect(),
        cells: plan.cells.iter().map(cell).collect::<Result<_>>()?,
        planned_trials: plan.cases_with_copies().count(),
        warnings,
        tuning: None,
        trials: Vec::new(),
    })
}

/// Adds a trial that the plan did not have. Only `steady` may be a new scenario.
pub fn add_unplanned(results: &mut Results, trial: Trial) {
    if results
        .scenarios
        .iter()
        .all(|listed| listed.name != trial.scenario)
    {
        results.scenarios.push(scenario(&STEADY));
    }
    results.planned_trials += 1;
    results.trials.push(trial);
}

fn strategy_info(plan: &Plan, strategy: &Definition, client: &Client) -> StrategyInfo {
    let cell = plan.cell_of(strategy, client);
    let is_offered = (client.refusal)(strategy).is_none();
    let code =
        (client.recipe)(strategy, &plan.cells[cell.unwrap_or(0)].workload).filter(|_| is_offered);
    let command = plan.programs.commands.get(strategy.name);
    let place = |all: &[&Definition]| all.iter().position(|other| other.name == strategy.name);
    let listed = place(strategy::ALL);
    let is_ignored = |name: &String| {
        let mut cases = plan.cases_with_copies();
        !cases.any(|case| {
            (case.strategy.name, case.client.name) == (strategy.name, client.name)
                && plan.depends_on(case, name)
        })
    };
    let swept = plan.cells[0].swept.iter().map(|swept| swept.name.clone());
    StrategyInfo {
        name: strategy.name.into(),
        summary: strategy.summary.into(),
        client: client.name.into(),
        client_label: client.label.map(String::from),
        command: command.map(|command| command.shown.clone()),
        effects: command
            .and(plan.programs.effects.as_ref())
            .map(ToString::to_string),
        threads: strategy.default_threads(),
        uses_store: strategy.sink == Sink::Store,
        claims: plan.claims(strategy),
        cadence: strategy.cadence,
        settings: Some(strategy.client_settings())
            .filter(|_| !client.runs_programs)
            .unwrap_or_default(),
        commits_on_revoke: strategy.commits_on_revoke,
        commits_on_close: strategy.commits_on_close,
        commits_async: strategy.commits_async,
        shares_partitions: strategy.shares_partitions,
        cell,
        ignores: swept.filter(is_ignored).collect(),
        recipe: code.map(|(language, code)| Recipe {
            language: language.into(),
            code,
        }),
        control: strategy.role == strategy::Role::Control,
        index: listed.unwrap_or(strategy::ALL.len() + place(&plan.strategies).unwrap_or(0)),
    }
}

pub fn scenario(scenario: &Scenario) -> ScenarioInfo {
    ScenarioInfo {
        name: scenario.name.into(),
        summary: scenario.summary.into(),
        fault: scenario.fault.as_ref().map(|fault| fault.noun.into()),
        is_aimed: scenario.has(Need::Aim),
        seeks_loss_only: false,
        flags: scenario.flags.iter().copied().map(String::from).collect(),
    }
}
