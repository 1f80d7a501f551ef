//! The `run` subcommand.

use std::path::Path;

use anyhow::{Context, Result};

use super::given::Given;
use super::output::{Exit, print};
use super::resolve::{self, Resolved};
use super::{dry_run, experiment, saved};
use crate::os::file::write_file;
use crate::os::{interrupt, say};
use crate::plan::estimate::{self, Delays};
use crate::report;
use crate::report::store::Journal;
use crate::run::engine::Engine;
use crate::run::folder::Folder;
use crate::run::{describe, matrix};
use crate::saved::results::Results;
use crate::saved::trial::Status;

pub fn run(given: &Given) -> Result<Exit> {
    execute(resolve::resolve(given)?, |results, folder| {
        let exit = saved::publish(results, folder)?;
        let is_inconclusive = results
            .trials
            .iter()
            .any(|trial| trial.status == Status::Inconclusive);
        Ok(if is_inconclusive { Exit::Failed } else { exit })
    })
}

/// Runs the plan, and has `publish` report on the trials that finished.
pub fn execute(resolved: Resolved, publish: fn(&Results, &Path) -> Result<Exit>) -> Result<Exit> {
    let Resolved {
        plan,
        flags,
        experiment,
        notices,
    } = resolved;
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
    let folder = Folder::claim(flags.out.as_deref())?;
    let engine = Engine::start(plan, &std::env::current_exe()?)?;
    let (plan, broker) = (&engine.plan, engine.broker.info.label());
    let time = estimate::words(estimate::duration(plan, &Delays::of(plan, &engine.broker)));
    say(format_args!(
        "Running {}, which will take {time}. Seed {}; {broker}.",
        report::counted(plan.cases().count() as u64, "trial"),
        plan.seed
    ));

    let mut journal = Journal::new(describe::run(&engine)?, &folder.path);
    let mut experiment = Some(experiment);
    let ended = matrix::run(&engine, &folder.path, &mut |trial| {
        journal.add(trial)?;
        experiment.take().map_or(Ok(()), |text| {
            write_file(&folder.path.join(experiment::FILE_NAME), text.as_bytes())
        })
    });
    let results = journal.results;
    let published = (!results.trials.is_empty()).then(|| publish(&results, &folder.path));
    ended?;
    published.context("no trial ran")?
}
