//! From a plan to saved results.

mod bottleneck;
pub mod consumer_settings;
mod disk;
pub mod engine;
pub mod estimate;
mod findings;
pub mod folder;
pub mod input;
mod matrix;
mod outcome;
pub mod plan;
mod progress;
mod schedule;
mod setup;
mod sink;
pub mod support;
mod timeline;
pub mod trial;

use std::sync::Mutex;

use anyhow::Result;

use crate::client::properties::hidden;
use crate::model::results::{Cell, FORMAT_VERSION, Results, Versions};
use crate::model::trial::Trial;
use crate::os::{locked, machine};
use engine::Engine;
use matrix::Matrix;
use progress::Progress;

/// Runs the plan, adding each trial to `results` once `save` has taken it. When the run is cut
/// short, `results` holds what was finished.
pub fn execute(
    engine: &Engine,
    results: &mut Results,
    save: impl FnMut(&Trial) -> Result<()> + Send,
) -> Result<()> {
    let progress = Progress::new(results.planned_trials);
    let shared = Mutex::new((results, save));
    Matrix::run(engine, &progress, &|trial: Trial| {
        let (results, save) = &mut *locked(&shared);
        progress.finished(&trial, results.trials.len() + 1, results.planned_trials);
        save(&trial)?;
        results.trials.push(trial);
        Ok(())
    })
}

/// The results before any trial.
pub fn describe(engine: &Engine) -> Results {
    let (plan, broker) = (&engine.plan, &engine.broker);
    let cells = plan.cells.iter().enumerate().map(|(index, cell)| {
        let workload = cell.workload.clone();
        let chunk = engine.chunk_records(&workload, plan.ceiling_rate(index));
        let client_settings = hidden(&consumer_settings::shared(
            &cell.settings,
            &workload,
            broker.timing,
            chunk,
        ));
        Cell {
            swept: cell.swept.clone(),
            workload,
            client_settings,
        }
    });
    let mut warnings = broker.warnings.clone();
    if cfg!(debug_assertions) {
        warnings
            .push("This is a debug build, so its timings mislead. Build with --release.".into());
    }
    Results {
        format_version: FORMAT_VERSION,
        title: plan.title.clone(),
        limits: plan.limits.clone(),
        started_at: format!("{:.0}", jiff::Timestamp::now()),
        command: plan.command.clone(),
        seed: plan.seed,
        versions: Versions {
            commitbench: env!("CARGO_PKG_VERSION").into(),
            librdkafka: rdkafka::util::get_rdkafka_version().1,
            java_client: engine.java.as_ref().map(|build| build.version.clone()),
            debug_build: cfg!(debug_assertions),
        },
        machine: machine::describe(),
        broker: broker.info.clone(),
        strategies: plan
            .contenders()
            .map(|(strategy, client)| {
                strategy.info(
                    client,
                    crate::strategy::ALL
                        .iter()
                        .position(|other| other.name == strategy.name)
                        .unwrap_or(0),
                )
            })
            .collect(),
        scenarios: plan
            .scenarios
            .iter()
            .map(|scenario| scenario.info())
            .collect(),
        cells: cells.collect(),
        planned_trials: plan.slots().len(),
        warnings,
        trials: Vec::new(),
    }
}
