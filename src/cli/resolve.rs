//! From flags to a plan: the experiment file merged in, and a cell for each swept combination.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result};

use super::flags::Given;
use super::flags::{ALL, CORE, RunFlags};
use super::{cell, sweep, unused};
use crate::plan::{CellPlan, Plan, check, input, paced};
use crate::run::describe;
use crate::saved::results::Limits;
use crate::strategy::{Role, Threads};
use crate::{driver, fault, strategy};
use commitbench_core::error::{bad_input, refuse};
use commitbench_core::flags::config;
use commitbench_core::guarantee::Guarantee;

/// Trials that one run may hold. They all stay in memory for the report.
const MOST_TRIALS: usize = 5000;

/// Left out of a command that shows one strategy under one scenario.
const NARROWED: [&str; 12] = [
    "tune",
    "worker",
    "strategy",
    "client",
    "scenario",
    "max-duplicates",
    "max-lost",
    "min-throughput",
    "max-p99",
    "deploys",
    "crashes",
    "burst",
];

/// One shows what a cadence costs, and the other confirms its worst crash.
const FOR_TUNING: [&str; 2] = ["steady", "crash-aimed"];

pub struct Resolved {
    pub plan: Plan,
    /// After the experiment file has been merged in.
    pub flags: RunFlags,
    /// The experiment file that repeats the run.
    pub experiment: String,
    /// What the user should be told about their settings.
    pub notices: BTreeSet<String>,
}

pub fn resolve(typed: &Given) -> Result<Resolved> {
    let given = typed.with_config()?;
    let flags = given.parse()?;
    given.check_whole()?;
    let wanted = |client: &&driver::Client| match client.runs_programs {
        true => !flags.worker.is_empty(),
        false => flags.client.iter().any(|name| name == client.name),
    };
    let clients = Vec::from_iter(driver::ALL.iter().copied().filter(wanted));
    let payload = flags.program.payload(flags.record_size)?;
    let size = flags
        .program
        .has_payload()
        .then(|| payload.largest())
        .transpose()
        .map_err(bad_input)?
        .flatten();
    let (mut cells, mut notices, mut target) = (Vec::<CellPlan>::new(), BTreeSet::new(), None);
    for (swept, given) in sweep::cells(&given)? {
        let (mut cell, its_target) = cell::build(given.parse()?, swept, &mut notices)?;
        cell.workload.record_size = size.unwrap_or(cell.workload.record_size);
        if let Some(twin) = cells.iter().find(|other| {
            other.workload == cell.workload
                && other.settings == cell.settings
                && (other.written == cell.written || clients.iter().all(|client| !client.is_apache))
        }) {
            let [a, b] = [twin, &cell].map(|cell| {
                cell.swept
                    .iter()
                    .map(|s| format!("{}={}", s.name, s.value))
                    .collect::<Vec<_>>()
                    .join(" ")
            });
            refuse!(
                "{a} and {b} would run with the same settings. Check for a repeated value, an ignored property, or a flag that overrides it."
            );
        }
        cells.push(cell);
        target = Some(its_target);
    }
    let seed = flags
        .seed
        .unwrap_or_else(|| RandomState::new().hash_one(0) >> 32);
    let mut asked = flags.scenario.clone();
    // In a group, every deploy rebalances.
    let is_group = cells
        .iter()
        .any(|cell| cell.workload.working_consumers() > 1);
    if asked.is_empty() {
        asked.push(CORE.into());
        asked.extend(is_group.then(|| fault::ROLLING_RESTART.name.into()));
    }
    asked.extend(cells[0].workload.burst.map(|_| fault::BURST.name.into()));
    if flags.tune {
        asked.extend(FOR_TUNING.map(String::from));
        let chosen = ["batch-size", "auto-commit-interval"]
            .into_iter()
            .filter(|flag| !given.values(flag).is_empty());
        notices.extend(chosen.map(|flag| format!("--tune chooses --{flag} itself.")));
        notices.extend(flags.commit_interval.map(|_| {
            "--tune chooses --commit-interval for the per-interval strategies. For the others, yours still ends a batch early.".into()
        }));
    }
    let scenarios = select(fault::ALL, &asked, |s| (s.name, s.in_default_run));
    let described = Vec::from_iter(scenarios.iter().copied().map(describe::scenario));
    let limits = flags.judging.limits(&Limits::default(), &described)?;
    let target = target.context("the plan has no cell")?;
    let programs = flags.programs()?;
    let postgres = flags.postgres(&programs)?;
    // Only now are all the secrets known that it must leave out.
    let (repeat, lacks_private_values) = typed.to_repeat(&given, seed);
    // Flags cannot take away what a file sets.
    let narrowed = repeat
        .values("config")
        .is_empty()
        .then(|| repeat.without(&NARROWED));
    let mut plan = Plan {
        title: flags.judging.title.clone(),
        strategies: strategies(&flags, &limits, is_group),
        limits,
        month: flags.judging.month(None, &described, is_group)?,
        clients,
        programs,
        payload,
        jobs: flags.jobs,
        kafka_version: flags.local.kafka_version.clone(),
        scenarios,
        cells,
        target,
        topic_bytes: input::LARGEST_BACKLOG_BYTES,
        postgres,
        seed,
        command: repeat.command(),
        base_command: narrowed.map(|flags| flags.command()),
        lacks_private_values,
        claim: flags.program.claim,
        program_login: None,
        tuned: flags.tune.then(BTreeMap::new),
    };
    let trials = plan.cases_with_copies().count();
    if trials > MOST_TRIALS {
        refuse!(
            "the plan has {trials} trials, and a run takes at most {MOST_TRIALS}. Lower --runs, or split the run."
        );
    }
    unused::check(&given, &mut plan, &mut notices)?;
    check::has_something_to_measure(&plan)?;
    if flags.budget.is_none() {
        paced::share_budget(&mut plan);
    }
    input::size_backlogs(&mut plan)?;
    check::with_librdkafka(&plan)?;
    Ok(Resolved {
        plan,
        flags,
        experiment: config::render(&given.public(seed).0)?,
        notices,
    })
}

fn strategies(
    flags: &RunFlags,
    limits: &Limits,
    is_group: bool,
) -> Vec<&'static strategy::Definition> {
    let programs = &flags.worker;
    let is_default_run = flags.strategy.is_empty() && programs.is_empty();
    let asked = match is_default_run {
        true => &[CORE.into()][..],
        false => &flags.strategy,
    };
    let can_run = |strategy: &strategy::Definition| {
        let mut clients = driver::ALL
            .iter()
            .filter(|client| flags.client.iter().any(|name| name == client.name));
        clients.any(|client| (client.refusal)(strategy).is_none())
            && (strategy.threads != Threads::One || flags.handler_threads <= Some(1))
    };
    let mut chosen = select(strategy::ALL, asked, |s| {
        let joins = s.role == Role::CoreInAGroup && is_default_run && is_group && can_run(s);
        (s.name, s.role == Role::Core || joins)
    });
    // Where only committing first can meet the limits, it joins the default run, or its control.
    let commits_first = |strategy: &&strategy::Definition| strategy.claims == Guarantee::AtMostOnce;
    if limits.ask_for_at_most_once() && (is_default_run || chosen.iter().any(commits_first)) {
        let is_new = |strategy: &&strategy::Definition| {
            strategy.role != Role::Control && chosen.iter().all(|known| known.name != strategy.name)
        };
        chosen.extend(Vec::from_iter(
            strategy::ALL
                .iter()
                .copied()
                .filter(commits_first)
                .filter(is_new),
        ));
    }
    chosen.extend(programs.iter().map(|(name, _)| strategy::named(name)));
    chosen
}

/// `describe` gives an item's name, and whether it is among the core ones.
fn select<T>(
    all: &[&'static T],
    asked: &[String],
    describe: impl Fn(&T) -> (&str, bool),
) -> Vec<&'static T> {
    let wanted = |item: &&T| {
        let (name, is_core) = describe(item);
        let names_it = |asked: &String| asked == name || asked == ALL || is_core && asked == CORE;
        asked.iter().any(names_it)
    };
    all.iter().copied().filter(wanted).collect()
}
