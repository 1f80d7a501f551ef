//! The `run` subcommand.

use std::sync::Mutex;

use anyhow::{Context, Result};

use super::flags::Given;
use super::resolve::{self, Resolved};
use super::{dry_run, saved};
use crate::judge::choice;
use crate::plan::estimate::{self, Delays};
use crate::plan::warnings;
use crate::report;
use crate::report::journal::Journal;
use crate::run::engine::Engine;
use crate::run::progress::Progress;
use crate::run::scheduler::TrialScheduler;
use crate::run::unsaved::UnsavedHarm;
use crate::run::{describe, tune};
use crate::saved::results::Results;
use crate::saved::trial::Status;
use commitbench_core::exit::{Exit, print};
use commitbench_core::flags::config;
use commitbench_core::os::folder::Folder;
use commitbench_core::os::outputs::Outputs;
use commitbench_core::os::{interrupt, locked, say};

/// Runs the plan and reports on the trials that finished.
pub fn run(given: &Given) -> Result<Exit> {
    let Resolved {
        plan,
        flags,
        experiment,
        notices,
    } = resolve::resolve(given)?;
    notices
        .iter()
        .for_each(|notice| say(format_args!("note: {notice}")));
    if flags.dry_run {
        print(&dry_run::text(&plan)?)?;
        return Ok(Exit::Ran);
    }
    if flags.verbose {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_target(false)
            .with_level(false)
            .log_internal_errors(false)
            .init();
    }
    interrupt::install()?;
    let folder = Folder::claim(flags.out.as_deref(), None)?;
    warnings::by_arithmetic(&plan)
        .iter()
        .for_each(|warning| say(format_args!("warning: {warning}")));
    let progress = Progress::start("starting the broker and the clients");
    let mut engine = Engine::start(plan, &std::env::current_exe()?)?;
    announce(&engine, &progress);
    let mut unsaved = UnsavedHarm::default();
    let tuning = engine
        .plan
        .tunes()
        .then(|| tune::search(&mut engine, &progress, &mut unsaved))
        .transpose()?;
    let journal = Mutex::new(Journal::new(
        Results {
            tuning,
            ..describe::run(&engine)?
        },
        &folder.path,
    ));
    let save = |trial| {
        let mut journal = locked(&journal);
        journal.add(trial)?;
        if journal.results.trials.len() == 1 {
            let mut outputs = Outputs::default();
            outputs.add(config::FILE_NAME, experiment.as_str());
            outputs.save(&folder.path)?;
        }
        Ok(())
    };
    let mut scheduler = TrialScheduler::new(&engine, &folder.path, &progress, &save);
    scheduler.unsaved = Mutex::new(unsaved);
    let cases = Vec::from_iter(engine.plan.cases());
    if engine.plan.tunes() {
        let delays = Delays::of(&engine.plan, &engine.broker);
        progress.expect(
            cases.len(),
            estimate::seconds(&engine.plan, &cases, &delays),
        );
    }
    let ended = scheduler.run(&cases);
    progress.clear();
    let journal = &mut *locked(&journal);
    // A run that ended before its first trial leaves nothing.
    if !journal.results.trials.is_empty() {
        for trial in scheduler.take_unsaved_harm() {
            describe::add_unplanned(&mut journal.results, trial);
        }
    }
    let saved = journal.save();
    let results = &journal.results;
    let published = (!results.trials.is_empty()).then(|| saved::publish(results, &folder.path));
    ended.and(saved)?;
    published.context("no trial ran")??;
    let mut trials = results.trials.iter();
    Ok(
        match trials.any(|trial| trial.status == Status::Inconclusive) {
            true => Exit::Failed,
            false => choice::limits_answer(results).into(),
        },
    )
}

fn announce(engine: &Engine, progress: &Progress) {
    let Engine { plan, broker, .. } = engine;
    let (trials, time) = (
        plan.cases().count(),
        estimate::duration(plan, &Delays::of(plan, broker)),
    );
    say(format_args!(
        "Running {}, which will take {}. Seed {}; {}.",
        report::counted(trials as u64, "trial"),
        estimate::words(time),
        plan.seed,
        broker.info.label()
    ));
    progress.expect(trials, time.as_secs_f64());
}
