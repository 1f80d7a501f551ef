//! The order of a run's trials, and which of them may overlap.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::alone::Alone;
use super::engine::Engine;
use super::evidence::Evidence;
use super::progress::Progress;
use super::trial::{self, Played};
use crate::analyse::habits;
use crate::fault::Need;
use crate::history::{History, WorkerHistory};
use crate::model::event::Event;
use crate::model::kinds::Input;
use crate::os::{interrupt, locked, machine};
use crate::plan::estimate::{self, Delays, MOST_WORKERS_AT_ONCE};
use crate::plan::{Case, compatibility, spec};
use crate::saved::trial::{Status, Trial};

/// A timed trial that is disturbed gets this many more attempts.
const MOST_RERUNS: usize = 2;
/// Between the starts of trials that overlap.
const LEAST_STAGGER: Duration = Duration::from_millis(150);
const MOST_STAGGER: Duration = Duration::from_secs(6);

/// Takes each trial as it ends.
type Save<'a> = &'a (dyn Fn(Trial) -> Result<()> + Sync);

pub struct Matrix<'a> {
    engine: &'a Engine,
    progress: &'a Progress,
    evidence: Mutex<Evidence>,
    save: Save<'a>,
    /// By cell, strategy and client.
    alone: HashMap<(usize, &'static str, &'static str), Alone>,
}

/// A trial that is waiting for its turn, with the harm of its disturbed attempts.
struct Waiting {
    case: Case,
    reruns: Vec<u64>,
}

fn key(case: Case) -> (usize, &'static str, &'static str) {
    (case.cell, case.strategy.name, case.client.name)
}

fn waiting(cases: &[Case]) -> Vec<Waiting> {
    Vec::from_iter(cases.iter().map(|&case| Waiting {
        case,
        reruns: Vec::new(),
    }))
}

impl<'a> Matrix<'a> {
    /// Histories go into `folder`.
    pub fn new(engine: &'a Engine, folder: &Path, progress: &'a Progress, save: Save<'a>) -> Self {
        let evidence = Mutex::new(Evidence::new(folder));
        Self {
            engine,
            progress,
            evidence,
            save,
            alone: HashMap::new(),
        }
    }

    pub fn run(&mut self, cases: &[Case]) -> Result<()> {
        let (engine, is_timed) = (self.engine, |case: &Case| case.scenario.fault.is_none());
        let (timed, faulty): (Vec<Case>, Vec<Case>) = cases.iter().copied().partition(is_timed);
        for &case in timed.iter().chain(&faulty) {
            self.warm_up(case)?;
        }
        self.run_timed(timed)?;
        let planned = faulty.len();
        let faulty = Vec::from_iter(
            faulty
                .into_iter()
                .flat_map(|case| self.for_each_step(engine.as_found(case))),
        );
        self.progress.add(faulty.len() - planned);

        let (alone, mut together): (Vec<Case>, Vec<Case>) = faulty.into_iter().partition(|&case| {
            let pilot = self.alone(case).pilot();
            // Without its rate, a trial that was disturbed by others could not be told.
            pilot.rate.is_none() && !engine.plan.is_gate
                || self.alone(case).broken.is_some()
                || engine.plan.takes_turns(case, pilot)
                || compatibility::refusal(&engine.plan, case).is_some()
                || case.scenario.has(Need::WholeCluster) && engine.broker.can_fail_over()
        });
        // Under KIP-848 the embedded broker has one session for all the groups that form at a time.
        let batch = |case: &Case| (case.cell, case.scenario.has(Need::FullSession));
        together.sort_by_key(batch);
        for cases in together.chunk_by(|a, b| batch(a) == batch(b)) {
            self.foretell(cases, self.first_overlap(cases) as usize);
            self.run_together(cases)?;
        }
        for (index, &case) in alone.iter().enumerate() {
            self.foretell(&alone[index..], 1);
            self.finish(case, self.attempt(case)?)?;
        }
        Ok(())
    }

    fn for_each_step(&self, case: Case) -> impl Iterator<Item = Case> + use<> {
        let steps = match compatibility::refusal(&self.engine.plan, case) {
            Some(_) => 1,
            None => spec::steps(case, &self.engine.habits_of(case)).len().max(1),
        };
        (0..steps).map(move |step| Case { step, ..case })
    }

    /// A gate's trials mostly wait, so the clock tells how far they have got.
    fn foretell(&self, cases: &[Case], at_once: usize) {
        let plan = &self.engine.plan;
        let alone = cases.first().map(|&case| self.alone(case));
        if let Some(alone) = alone.filter(|alone| plan.is_gate && alone.broken.is_none()) {
            self.progress.ends_in(estimate::gate_seconds(
                plan,
                cases,
                alone.pilot(),
                alone.start,
                at_once,
            ));
        }
    }

    /// One at a time. Each round holds every strategy once, in a new order, so drift falls on all alike.
    fn run_timed(&mut self, mut cases: Vec<Case>) -> Result<()> {
        let mut random = ChaCha8Rng::seed_from_u64(self.engine.plan.seed);
        // In the user's topic, each paced trial would bury the backlog that the others share.
        let comes_last = |case: &Case| {
            self.engine.plan.target.topic.is_some() && case.scenario.input == Input::Paced
        };
        let round = |case: &Case| (comes_last(case), case.run);
        cases.sort_by_key(round);
        cases
            .chunk_by_mut(|a, b| round(a) == round(b))
            .for_each(|round| round.shuffle(&mut random));
        // A machine that is never calm must not make the run endless.
        let (mut queue, mut spare) = (
            VecDeque::from(waiting(&cases)),
            MOST_RERUNS + cases.len() / 2,
        );
        while let Some(Waiting { case, mut reruns }) = queue.pop_front() {
            let mut played = self.attempt(case)?;
            let trial = &mut played.trial;
            if trial.disturbed_by.is_some()
                && !trial.shows_harm()
                && reruns.len() < MOST_RERUNS
                && spare > 0
            {
                spare -= 1;
                reruns.push(trial.worst_duplicates().unwrap_or(0));
                queue.push_back(Waiting { case, reruns });
                self.progress.rerunning(&case.name());
            } else {
                trial.reruns = reruns;
                self.learn(case, trial);
                self.finish(case, played)?;
            }
        }
        Ok(())
    }

    fn weight(&self, case: Case) -> f64 {
        let Engine { plan, broker, .. } = self.engine;
        estimate::weight(plan, case, &Delays::of(plan, broker))
    }

    fn alone(&self, case: Case) -> &Alone {
        static UNKNOWN: Alone = Alone::UNKNOWN;
        self.alone.get(&key(case)).unwrap_or(&UNKNOWN)
    }

    fn attempt(&self, case: Case) -> Result<Played> {
        if let Some(warm_up) = &self.alone(case).broken {
            let mut played =
                Played::without_running(case, Status::Inconclusive, warm_up.reason.clone());
            played.trial.history = warm_up.history.clone();
            return Ok(played);
        }
        self.progress
            .doing(match self.engine.plan.is_gate && !case.is_warm_up {
                true => "running the trials".into(),
                false => format!("running {}", case.name()),
            });
        trial::play(self.engine, case, self.alone(case).pilot())
    }

    fn finish(&self, case: Case, mut played: Played) -> Result<()> {
        locked(&self.evidence).keep(&mut played);
        let outcome = played.trial.reason.as_deref().unwrap_or("ok");
        self.progress
            .finished(&case.name(), outcome, self.weight(case));
        (self.save)(played.trial)
    }

    /// A short trial that is not kept. It also gives the rate that fault timing needs.
    fn warm_up(&mut self, case: Case) -> Result<()> {
        let plan = &self.engine.plan;
        let is_exact = case.scenario.fault.is_some() && !plan.workload(case).fault_at.is_empty();
        if is_exact
            || compatibility::refusal(plan, case).is_some()
            || self.alone.contains_key(&key(case))
        {
            return Ok(());
        }
        let (began, before) = (Instant::now(), machine::ticks());
        let mut played = self.attempt(case.warm_up())?;
        let load = before
            .zip(machine::ticks())
            .map(|(before, now)| now.share_since(before, |ticks| ticks.busy));
        let cost = began.elapsed().as_secs_f64() * load.unwrap_or(0.5);
        // What it has shown of filters and of several effects is checked by counting again.
        if self.learn_habits(case, &played)
            || played.trial.disturbed_by.is_some() && plan.effects(case).is_none()
        {
            played = self.attempt(case.warm_up())?;
            self.learn_habits(case, &played);
        }
        self.progress.passed(self.weight(case.warm_up()));
        self.learn(case, &played.trial);
        let notes = |played: &Played| {
            played
                .evidence
                .as_ref()
                .map(|(history, _)| (history.spec.program.reads_log(), history.notes.queues_log))
        };
        if notes(&played) == Some((true, None)) && played.trial.status == Status::Ok {
            // It ran out of records before its logger could be tried. Its pace now sizes the backlog.
            played = self.attempt(case.warm_up())?;
        }
        let queues_log = notes(&played) == Some((true, Some(true)));
        let is_broken = case.client.can.own_loop && played.trial.status == Status::Inconclusive;
        if is_broken {
            locked(&self.evidence).keep(&mut played);
        }
        let transacts_alone = self.engine.habits_of(case).transacts_alone;
        self.alone.entry(key(case)).and_modify(|alone| {
            alone.transacts_alone = transacts_alone;
            // A long warm-up that waited for something says little of what a start costs.
            alone.start.cost = cost.min(2.0 * alone.start.seconds);
            (alone.queues_log, alone.broken) = (queues_log, is_broken.then_some(played.trial))
        });
        Ok(())
    }

    /// Says whether its records must now be counted in another way.
    fn learn_habits(&self, case: Case, played: &Played) -> bool {
        let history = played.evidence.as_ref().map(|(history, _)| history);
        let Some(history) = history.filter(|history| {
            history.spec.program.learns_habits && history.notes.failure.is_none()
        }) else {
            return false;
        };
        let habits = habits::learn(history, self.engine.plan.payload.samples());
        let is_new = habits.yields != history.spec.program.habits.yields;
        locked(&self.engine.habits).insert(case.strategy.name, habits);
        is_new
    }

    fn learn(&mut self, case: Case, trial: &Trial) {
        let case = self.engine.as_found(case);
        let consumers = self
            .engine
            .plan
            .workload(case.warm_up())
            .working_consumers();
        let alone = self.alone.entry(key(case)).or_insert(Alone::UNKNOWN);
        alone.learn(trial, consumers, case.client.can.warms_up);
    }

    /// Fault trials mostly wait, so they overlap. One whose workers did not keep their rate is
    /// run again with less beside it, and in the end alone.
    fn run_together(&self, cases: &[Case]) -> Result<()> {
        let mut waiting = waiting(cases);
        waiting.sort_by_key(|waiting| std::cmp::Reverse(self.length(waiting.case)));
        // Workers that all start at once would slow each other down. A gate's longest trials can
        // do their waiting while the others start.
        let start = cases
            .first()
            .filter(|_| self.engine.plan.is_gate)
            .map_or(0.0, |&case| self.alone(case).start.cost);
        let stagger = Duration::from_secs_f64(start).clamp(LEAST_STAGGER, MOST_STAGGER);
        let mut overlap = self.first_overlap(cases);
        while !waiting.is_empty() {
            overlap = overlap.min(waiting.len() as u32);
            let queue = &Mutex::new(VecDeque::from(waiting));
            let lane = |lane: u32| {
                interrupt::retry(stagger * lane, || {
                    Ok(locked(queue).is_empty().then_some(()))
                })?;
                self.run_lane(queue, overlap)
                    .inspect_err(|_| locked(queue).clear())
            };
            let disturbed = std::thread::scope(|scope| {
                let lanes =
                    Vec::from_iter((0..overlap).map(|index| scope.spawn(move || lane(index))));
                let ended = lanes.into_iter().map(|lane| {
                    lane.join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                });
                ended.collect::<Result<Vec<_>>>()
            })?;
            waiting = disturbed.into_iter().flatten().collect();
            overlap = if self.engine.plan.is_gate {
                let again = Vec::from_iter(waiting.iter().map(|waiting| waiting.case));
                self.foretell(&again, 1);
                1
            } else {
                (overlap / 2).max(1)
            };
        }
        Ok(())
    }

    /// Returns the trials that must run again.
    fn run_lane(&self, queue: &Mutex<VecDeque<Waiting>>, overlap: u32) -> Result<Vec<Waiting>> {
        let mut again = Vec::new();
        for Waiting { case, mut reruns } in std::iter::from_fn(|| locked(queue).pop_front()) {
            let mut played = self.attempt(case)?;
            if overlap > 1 && !self.stands(case, &mut played) {
                reruns.push(played.trial.worst_duplicates().unwrap_or(0));
                again.push(Waiting { case, reruns });
                self.progress.rerunning(&case.name());
            } else {
                (played.trial.overlap, played.trial.reruns) = (overlap, reruns);
                self.finish(case, played)?;
            }
        }
        Ok(again)
    }

    /// Aimed faults and a gate's trials feed no mean, so they need not keep their rate.
    fn stands(&self, case: Case, played: &mut Played) -> bool {
        let (trial, history) = (
            &mut played.trial,
            played.evidence.as_ref().map(|(history, _)| history),
        );
        if trial.status == Status::Inconclusive {
            // Copies of a service may have met at a port as they started, or at a lock that a
            // stalled one held in their database. Any other failure stands.
            let failed_to_start = |worker: &WorkerHistory| {
                worker.ended_unasked
                    && !worker
                        .entries
                        .iter()
                        .any(|entry| matches!(entry.event, Event::Handled(_)))
            };
            let has_collided = |history: &History| {
                history
                    .spec
                    .program
                    .effects
                    .as_ref()
                    .is_some_and(|effects| {
                        effects.is_shared() && history.notes.failure.is_some()
                            || history.workers.iter().any(failed_to_start)
                    })
            };
            return !history
                .is_some_and(|history| history.ran_out_of_records() || has_collided(history));
        }
        // A feed can make a program wait, and so does the check on its log in the warm-up.
        let has_gaps = case.scenario.has(Need::Stalls)
            || trial.feed.is_some()
            || self.engine.plan.effects(case).is_some();
        self.engine.plan.is_gate_trial(case)
            || case.scenario.has(Need::Aim)
            || self.alone(case).accept(trial, has_gaps)
    }

    /// Puts trials in order of how long they take.
    fn length(&self, case: Case) -> Duration {
        let (plan, pilot) = (&self.engine.plan, self.alone(case).pilot());
        if plan.is_gate {
            return Duration::from_secs_f64(estimate::gate_trial_seconds(plan, case, pilot));
        }
        let workload = &plan.cells[case.cell].workload;
        case.strategy.cycle(
            workload,
            pilot.rate.unwrap_or(case.strategy.ceiling_rate(workload)),
        )
    }

    /// As many trials as would fill the machine if they never waited, which they mostly do.
    fn first_overlap(&self, cases: &[Case]) -> u32 {
        let (mut load, mut workers) = (0.0, 0.0);
        for &case in cases {
            let consumers = f64::from(
                case.scenario
                    .peak_consumers(&self.engine.plan.cells[case.cell].workload),
            );
            load += consumers * self.alone(case).load;
            workers += consumers;
        }
        let spare = if self.engine.plan.is_gate {
            1.0
        } else {
            machine::cores() as f64 / load
        };
        let most_workers = MOST_WORKERS_AT_ONCE.min(self.engine.most_workers);
        let share = spare.min(f64::from(most_workers) / workers);
        ((share * cases.len() as f64) as u32).clamp(1, self.engine.plan.jobs.unwrap_or(u32::MAX))
    }
}
