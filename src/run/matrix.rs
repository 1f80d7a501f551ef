//! The order of a run's trials, and which of them may overlap.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::engine::Engine;
use super::plan::Slot;
use super::progress::Progress;
use super::trial::Attempt;
use super::{input, schedule, support};
use crate::model::results::Client;
use crate::model::time::HumanDuration;
use crate::model::trial::{Status, Trial};
use crate::model::workload::Workload;
use crate::os::{locked, machine};
use crate::scenario::{self, Need};
use crate::stats;

const WARM_UP: HumanDuration = HumanDuration::millis(400);
pub const MOST_WORKERS_AT_ONCE: u32 = 20;
/// How far a worker's rate may stray from its rate alone before its trial is run again.
const RATE_TOLERANCE: f64 = 0.10;

/// How a strategy runs with the machine to itself.
#[derive(Default)]
struct Alone {
    rates: Vec<f64>,
    /// Median times per record.
    typical: Vec<f64>,
    /// Cores that one worker keeps busy.
    load: f64,
    cycle: Option<Duration>,
    /// Why a user's program failed its warm-up. Every trial would wait as long to fail alike.
    broken: Option<String>,
}

type Key = (usize, &'static str, Client);

fn key(slot: Slot) -> Key {
    (slot.cell, slot.strategy.name, slot.client)
}

pub struct Matrix<'a> {
    engine: &'a Engine,
    progress: &'a Progress,
    keep: &'a (dyn Fn(Trial) -> Result<()> + Sync),
    alone: HashMap<Key, Alone>,
}

/// Records per second of one worker while it worked, whatever the downtime.
fn working_rate(trial: &Trial) -> Option<f64> {
    Some(1e9 / trial.latency_ns.per_record.as_ref()?.0.mean()).filter(|rate| rate.is_finite())
}

fn typical_time(trial: &Trial) -> Option<f64> {
    Some(
        trial
            .latency_ns
            .per_record
            .as_ref()?
            .0
            .value_at_quantile(0.5) as f64,
    )
}

impl<'a> Matrix<'a> {
    /// Runs every trial of the plan, handing each to `keep` as it ends.
    pub fn run(
        engine: &'a Engine,
        progress: &'a Progress,
        keep: &'a (dyn Fn(Trial) -> Result<()> + Sync),
    ) -> Result<()> {
        let mut matrix = Self {
            engine,
            progress,
            keep,
            alone: HashMap::new(),
        };
        let (mut timed, faulty): (Vec<Slot>, Vec<Slot>) = engine
            .plan
            .slots()
            .into_iter()
            .partition(|slot| slot.scenario.fault.is_none());
        for &slot in timed.iter().chain(&faulty) {
            matrix.warm_up(slot)?;
        }
        // Each round holds every strategy once, in a new order, so drift falls on all alike.
        let mut random = ChaCha8Rng::seed_from_u64(engine.plan.seed);
        timed.sort_by_key(|slot| slot.run);
        timed
            .chunk_by_mut(|a, b| a.run == b.run)
            .for_each(|round| round.shuffle(&mut random));
        for slot in timed {
            let trial = matrix.attempt(slot)?;
            matrix.learn(slot, &trial);
            keep(trial)?;
        }
        let (alone, together): (Vec<Slot>, Vec<Slot>) = faulty.into_iter().partition(|&slot| {
            matrix.rate_alone(slot).is_none()
                || support::refusal(&engine.plan, slot).is_some()
                || slot.scenario.has(Need::WholeCluster) && engine.broker.can_fail_over()
        });
        together
            .chunk_by(|a, b| a.cell == b.cell)
            .try_for_each(|cell| matrix.run_faulty(cell.to_vec()))?;
        alone
            .into_iter()
            .try_for_each(|slot| keep(matrix.attempt(slot)?))
    }

    fn workload(&self, slot: Slot) -> &'a Workload {
        &self.engine.plan.cells[slot.cell].workload
    }

    fn rate_alone(&self, slot: Slot) -> Option<f64> {
        stats::median(&self.alone.get(&key(slot))?.rates)
    }

    fn attempt(&self, slot: Slot) -> Result<Trial> {
        let alone = self.alone.get(&key(slot));
        if let Some(reason) = alone.and_then(|alone| alone.broken.clone()) {
            return Ok(slot.label(Trial {
                status: Status::Inconclusive,
                reason: Some(reason),
                ..Trial::default()
            }));
        }
        self.progress.doing(&format!(
            "{} under {}",
            slot.strategy.name, slot.scenario.name
        ));
        Attempt {
            engine: self.engine,
            slot,
            workload: &slot.scenario.adapt(self.workload(slot)),
            rate: self.rate_alone(slot),
            cycle: alone.and_then(|alone| alone.cycle),
        }
        .run()
    }

    /// A short trial that is not kept. It also gives the rate that fault timing needs.
    fn warm_up(&mut self, slot: Slot) -> Result<()> {
        let workload = self.workload(slot);
        let exact = slot.scenario.fault.is_some() && !workload.fault_at.is_empty();
        let unsupported = support::refusal(&self.engine.plan, slot).is_some();
        if exact || unsupported || self.alone.contains_key(&key(slot)) {
            return Ok(());
        }
        self.progress
            .doing(&format!("warming up {}", slot.strategy.name));
        let duration = Some(WARM_UP.max(HumanDuration(3 * workload.longest_handler_time())));
        let workload = Workload {
            duration,
            fail_commit: Vec::new(),
            ..workload.clone()
        };
        let slot = Slot {
            scenario: scenario::STEADY,
            ..slot
        };
        let trial = Attempt {
            engine: self.engine,
            slot,
            workload: &workload,
            rate: None,
            cycle: None,
        }
        .run()?;
        self.learn(slot, &trial);
        self.alone.entry(key(slot)).or_default().broken =
            trial.reason.filter(|_| slot.client == Client::Command);
        Ok(())
    }

    fn learn(&mut self, slot: Slot, trial: &Trial) {
        let consumers = f64::from(self.workload(slot).working_consumers());
        let alone = self.alone.entry(key(slot)).or_default();
        if let (Some(rate), Some(elapsed)) = (working_rate(trial), trial.elapsed_seconds) {
            alone.rates.push(rate);
            alone.typical.extend(typical_time(trial));
            alone.cycle = trial
                .commits_per_second
                .map(|commits| Duration::from_secs_f64(consumers / commits))
                .or(alone.cycle);
            // Starting a JVM or a user's program takes more than its figures show.
            alone.load = trial
                .cpu_seconds
                .filter(|_| slot.client == Client::Rust)
                .map_or(0.5, |cpu| cpu / elapsed / consumers);
        }
    }

    /// Fault trials mostly wait, so they overlap. One whose workers did not keep their rate is
    /// discarded and run again with less beside it, and in the end alone.
    fn run_faulty(&self, mut slots: Vec<Slot>) -> Result<()> {
        slots.sort_by_key(|&slot| std::cmp::Reverse(self.cycle(slot)));
        let mut overlap = self.first_overlap(&slots);
        while !slots.is_empty() {
            overlap = overlap.min(slots.len() as u32);
            let (queue, disturbed) = (Mutex::new(VecDeque::from(slots)), Mutex::new(Vec::new()));
            std::thread::scope(|scope| {
                let lanes: Vec<_> = (0..overlap)
                    .map(|lane| {
                        let (queue, disturbed) = (&queue, &disturbed);
                        scope.spawn(move || {
                            // Workers that all start at once would slow each other down.
                            std::thread::sleep(Duration::from_millis(150) * lane);
                            self.run_lane(queue, disturbed, overlap)
                                .inspect_err(|_| locked(queue).clear())
                        })
                    })
                    .collect();
                lanes.into_iter().try_for_each(|lane| {
                    lane.join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
            })?;
            slots = std::mem::take(&mut *locked(&disturbed));
            overlap = (overlap / 2).max(1);
        }
        Ok(())
    }

    fn run_lane(
        &self,
        queue: &Mutex<VecDeque<Slot>>,
        disturbed: &Mutex<Vec<Slot>>,
        overlap: u32,
    ) -> Result<()> {
        loop {
            let Some(slot) = locked(queue).pop_front() else {
                return Ok(());
            };
            let trial = self.attempt(slot)?;
            if overlap == 1 || self.kept_its_rate(slot, &trial) {
                (self.keep)(Trial { overlap, ..trial })?;
            } else {
                locked(disturbed).push(slot);
            }
        }
    }

    fn kept_its_rate(&self, slot: Slot, trial: &Trial) -> bool {
        let Some(alone) = self.alone.get(&key(slot)) else {
            return false;
        };
        let pair = match slot.scenario.has(Need::Stalls) {
            true => typical_time(trial).zip(stats::median(&alone.typical)),
            false => working_rate(trial).zip(stats::median(&alone.rates)),
        };
        pair.is_some_and(|(here, alone)| (here / alone - 1.0).abs() <= RATE_TOLERANCE)
    }

    fn cycle(&self, slot: Slot) -> Duration {
        let workload = self.workload(slot);
        schedule::cycle(
            slot.strategy,
            workload,
            self.rate_alone(slot)
                .unwrap_or(input::ceiling_rate(workload, slot.strategy)),
        )
    }

    /// As many trials as would fill the machine if they never waited, which they mostly do.
    fn first_overlap(&self, slots: &[Slot]) -> u32 {
        let (mut load, mut workers) = (0.0, 0.0);
        for &slot in slots {
            let consumers = f64::from(slot.scenario.peak_consumers(self.workload(slot)));
            load += consumers * self.alone.get(&key(slot)).map_or(1.0, |alone| alone.load);
            workers += consumers;
        }
        let share = (machine::cores() as f64 / load).min(f64::from(MOST_WORKERS_AT_ONCE) / workers);
        ((share * slots.len() as f64) as u32).max(1)
    }
}
