//! The search of `--tune`. One history gives the worst crash, so a candidate needs no kill.

use std::time::Duration;

use anyhow::Result;

use super::engine::Engine;
use super::progress::Progress;
use super::trial;
use crate::driver::Client;
use crate::model::kinds::Guarantee;
use crate::model::time::HumanDuration;
use crate::plan::cadence::{Behaviour, Dial};
use crate::plan::estimate::{self, Delays};
use crate::plan::{Case, Pilot, Plan, input, settings, warnings};
use crate::saved::results::{Candidate, Swept};
use crate::saved::trial::Trial;
use crate::strategy::Definition;

const MOST_CANDIDATES: usize = 4;
/// A cadence that meets the limit is kept, unless the best looks this many times longer or shorter.
const NEAR: f64 = 1.3;
const CYCLES: f64 = 3.3;

/// Gives each strategy a cell with its cadence, and returns all the candidates that were tried.
pub fn search(engine: &mut Engine, progress: &Progress) -> Result<Vec<Candidate>> {
    let mut tried = Vec::new();
    for (place, (strategy, client)) in Vec::from_iter(engine.plan.contenders())
        .into_iter()
        .enumerate()
    {
        let Some(dial) = dial(&engine.plan, strategy, client) else {
            continue;
        };
        let workload = &engine.plan.cells[0].workload;
        let round_trip = Delays::of(&engine.plan, &engine.broker).round_trip(workload);
        let blocks = strategy.cadence.is_by_hand() && !strategy.commits_async;
        let guess = dial.guess(
            input::ceiling_rate(workload, strategy),
            if blocks { round_trip } else { 0.0 },
        );
        let (mut steps, mut rate, mut fitting) = (dial.best(guess), guess.rate, None);
        for _ in 0..MOST_CANDIDATES {
            let (cell, cadence) = add_cell(&mut engine.plan, &dial, steps);
            let case = Case::steady(cell, strategy, client);
            progress.doing(format!(
                "trying {} at {}={}",
                strategy.name, cadence.name, cadence.value
            ));
            let trial = measure(engine, progress, case, rate)?;
            engine.plan.cells.pop();
            let worst_duplicates = trial.own_peak();
            tried.push(Candidate {
                strategy: place,
                cadence,
                records_per_second: trial.records_per_second,
                worst_duplicates,
            });
            let (Some(worst), Some(seconds)) = (worst_duplicates, trial.seconds_per_record) else {
                break;
            };
            rate = 1.0 / seconds;
            let blocked = trial
                .latency_ns
                .blocked
                .map_or(0.0, |times| times.p50 as f64 / 1e9);
            let repeats_per_step = worst.max(1) as f64 / steps as f64;
            let next = dial.best(Behaviour {
                rate,
                blocked,
                repeats_per_step,
            });
            let fits = worst as f64 <= dial.allowed;
            fitting = fits.then_some(steps).or(fitting);
            if next == steps || fits && next > steps && next as f64 <= NEAR * steps as f64 {
                break;
            }
            if fits && next < steps && NEAR * next as f64 >= steps as f64 {
                // A little shorter only widens the margin, and needs no trial of its own.
                fitting = Some(next);
                break;
            }
            steps = next;
        }
        let (cell, _) = add_cell(&mut engine.plan, &dial, fitting.unwrap_or(steps));
        engine
            .plan
            .tuned
            .get_or_insert_default()
            .insert((strategy.name, client.name), cell);
    }
    Ok(tried)
}

fn dial(plan: &Plan, strategy: &'static Definition, client: &'static Client) -> Option<Dial> {
    let cell = &plan.cells[0];
    let poll_limit = settings::poll_limit(plan, Case::steady(0, strategy, client))
        .unwrap_or(warnings::USUAL_POLL_LIMIT);
    let between_polls =
        input::ceiling_rate(&cell.workload, strategy) * poll_limit.as_secs_f64() / 2.0;
    let in_backlog = cell.backlog / (4 * u64::from(cell.workload.working_consumers()));
    // Committing first, a crash loses up to a batch.
    let losable = plan
        .limits
        .max_lost
        .filter(|_| strategy.claims == Guarantee::AtMostOnce);
    let largest = in_backlog
        .min(between_polls as u64)
        .min(losable.unwrap_or(u64::MAX));
    Dial::of(
        strategy,
        &cell.workload,
        plan.limits.max_duplicates,
        largest,
    )
}

fn add_cell(plan: &mut Plan, dial: &Dial, steps: u64) -> (usize, Swept) {
    let mut cell = plan.cells[0].clone();
    let cadence = dial.turn(&mut cell.workload, steps);
    cell.swept = vec![cadence.clone()];
    plan.cells.push(cell);
    (plan.cells.len() - 1, cadence)
}

/// A trial of a few cycles, for a consumer that handles about `rate` records a second.
fn measure(engine: &mut Engine, progress: &Progress, case: Case, rate: f64) -> Result<Trial> {
    let workload = &mut engine.plan.cells[case.cell].workload;
    let cycles = case.strategy.cycle(workload, rate).mul_f64(CYCLES);
    let length = cycles
        .max(Duration::from_millis(1500))
        .max(4 * workload.longest_handler_time());
    (workload.duration, workload.budget) = (Some(HumanDuration(length)), None);
    let trial = trial::play(engine, case, Pilot::default())?.trial;
    progress.passed(estimate::weight(
        &engine.plan,
        case,
        &Delays::of(&engine.plan, &engine.broker),
    ));
    Ok(trial)
}
