//! The search of `--tune`. One history gives a worker's worst crash, so a candidate needs no kill.

use std::time::Duration;

use anyhow::Result;

use super::engine::Engine;
use super::progress::Progress;
use super::trial;
use super::unsaved::UnsavedHarm;
use crate::fault::CRASH;
use crate::plan::cadence::{Behaviour, Tuner};
use crate::plan::estimate::{self, Delays};
use crate::plan::{Case, Plan, WarmUpFigures};
use crate::saved::results::Candidate;
use crate::saved::trial::Trial;
use commitbench_core::time::HumanDuration;

const MOST_CANDIDATES: usize = 4;
/// A cadence that meets the limit is kept, unless the best looks this many times longer or shorter.
const CLOSE_ENOUGH: f64 = 1.3;
/// The commit cycles that a trial of the search lasts.
const CYCLES: f64 = 3.3;
/// One rebalance may find every survivor at a commit, by chance.
const KILLS: u32 = 2;

/// Gives each strategy a cell with its cadence, and returns all the candidates that were tried.
pub fn search(
    engine: &mut Engine,
    progress: &Progress,
    unsaved: &mut UnsavedHarm,
) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    let contenders = Vec::from_iter(engine.plan.contenders());
    for (place, (strategy, client)) in contenders.into_iter().enumerate() {
        let case = Case::steady(0, strategy, client);
        let Some(mut tuner) = Tuner::of(&engine.plan, case) else {
            continue;
        };
        let workload = &engine.plan.workload(case);
        let consumers = workload.working_consumers();
        let round_trip = Delays::of(&engine.plan, &engine.broker).round_trip(workload);
        let blocks = strategy.cadence.is_by_hand() && !strategy.commits_async;
        let guess = tuner.guess(if blocks { round_trip } else { 0.0 });
        if consumers > 1 && tuner.most_repeats.is_finite() {
            let kill = Case {
                scenario: &CRASH,
                ..case
            };
            let faults =
                measure(engine, progress, unsaved, kill, &tuner, tuner.best(guess))?.faults;
            // If no kill could be made, the survivors are assumed to repeat records.
            if faults.is_empty()
                || faults
                    .iter()
                    .any(|kill| kill.survivors_duplicates > Some(0))
            {
                tuner.share_among(consumers);
            }
        }

        let (mut steps, mut tried) = (tuner.best(guess), Vec::new());
        while tried.len() < MOST_CANDIDATES && tried.iter().all(|&(known, _)| known != steps) {
            let trial = measure(engine, progress, unsaved, case, &tuner, steps)?;
            let (worst, mut workload) = (trial.own_peak(), engine.plan.cells[0].workload.clone());
            let fits = worst.is_some_and(|worst| worst as f64 <= tuner.most_repeats);
            tried.push((steps, fits));
            candidates.push(Candidate {
                strategy: place,
                cadence: tuner.set_cadence(&mut workload, steps).remove(0),
                records_per_second: trial.records_per_second,
                worst_duplicates: worst,
            });
            let Some(worst) = worst else { break };
            let next = tuner.best(Behaviour {
                blocked: trial
                    .latency_ns
                    .blocked
                    .map_or(0.0, |times| times.p50 as f64 / 1e9),
                repeats_per_step: worst.max(1) as f64 / steps as f64,
            });
            if fits && (1.0 / CLOSE_ENOUGH..=CLOSE_ENOUGH).contains(&(next as f64 / steps as f64)) {
                break;
            }
            steps = next;
        }
        // The latest cadence that met the limit, or else the shortest that was tried.
        let chosen = tried.iter().rfind(|(_, fits)| *fits).or(tried.iter().min());
        let cell = add_cell(
            &mut engine.plan,
            &tuner,
            chosen.map_or(steps, |&(steps, _)| steps),
        );
        let tuned = engine.plan.tuned.get_or_insert_default();
        tuned.insert((strategy.name, client.name), cell);
    }
    Ok(candidates)
}

fn add_cell(plan: &mut Plan, tuner: &Tuner, steps: u64) -> usize {
    let mut cell = plan.cells[0].clone();
    cell.swept = tuner.set_cadence(&mut cell.workload, steps);
    plan.cells.push(cell);
    plan.cells.len() - 1
}

/// A trial of a few cycles or of a few kills. Its cell has the index that the chosen cadence will get.
fn measure(
    engine: &mut Engine,
    progress: &Progress,
    unsaved: &mut UnsavedHarm,
    case: Case,
    tuner: &Tuner,
    steps: u64,
) -> Result<Trial> {
    let case = Case {
        cell: add_cell(&mut engine.plan, tuner, steps),
        ..case
    };
    let (cell, strategy) = (&mut engine.plan.cells[case.cell], case.strategy);
    let cadence = crate::judge::label(&cell.swept);
    progress.doing(format!("trying {} at {cadence}", case.name()));
    let workload = &mut cell.workload;
    let cycles = strategy
        .cycle(workload, strategy.ceiling_rate(workload))
        .mul_f64(CYCLES);
    let length = cycles
        .max(Duration::from_millis(1500))
        .max(4 * strategy.longest_gap(workload));
    (workload.duration, workload.budget) = (Some(HumanDuration(length)), None);
    (workload.runs, workload.fault_runs, workload.faults) = (1, 1, KILLS);
    let played = trial::play(engine, case, WarmUpFigures::default())?;
    let trial = played.trial.clone();
    unsaved.add_candidate(played, &cadence);
    progress.advance(estimate::added_seconds(
        &engine.plan,
        case,
        &Delays::of(&engine.plan, &engine.broker),
    ));
    engine.plan.cells.pop();
    Ok(trial)
}
