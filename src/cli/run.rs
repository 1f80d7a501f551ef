//! The `run` subcommand.

use std::path::Path;

use anyhow::Result;

use super::flags::RunFlags;
use super::given::Given;
use super::{Exit, dry_run, print, resolve};
use crate::model::results::Results;
use crate::model::trial::Status;
use crate::os::{interrupt, say};
use crate::report;
use crate::run::engine::Engine;
use crate::run::estimate;
use crate::run::folder::Folder;

pub fn run(flags: RunFlags, given: &Given) -> Result<Exit> {
    let (dry, out) = (flags.dry_run, flags.out.clone());
    let (plan, notices) = resolve::plan(flags, given)?;
    notices
        .iter()
        .for_each(|notice| say(format_args!("note: {notice}")));
    if dry {
        print(&dry_run::text(&plan)?)?;
        return Ok(Exit::Ran);
    }
    interrupt::install()?;
    let folder = Folder::claim(out.as_deref())?;
    let engine = Engine::start(plan, std::env::current_exe()?)?;
    let (plan, broker) = (&engine.plan, engine.broker.info.label());
    let time = estimate::words(estimate::duration(plan, &engine.delays()));
    say(format_args!(
        "Running {} trials, which will take {time}. Seed {}; {broker}.",
        plan.slots().len(),
        plan.seed
    ));

    let (results, ended) = crate::run::execute(&engine, |results| {
        report::store::save(results, &folder.path)
    });
    let published = if results.trials.is_empty() {
        Ok(())
    } else {
        publish(&results, &folder.path)
    };
    ended.and(published)?;
    let inconclusive = results
        .trials
        .iter()
        .any(|trial| trial.status == Status::Inconclusive);
    Ok(if inconclusive {
        Exit::Failed
    } else {
        Exit::Ran
    })
}

/// Prints the tables and writes the report.
pub fn publish(results: &Results, dir: &Path) -> Result<()> {
    let printed = print(&report::table(results));
    results
        .warnings
        .iter()
        .for_each(|warning| say(format_args!("warning: {warning}")));
    report::write(results, dir)?;
    say(format_args!(
        "Report and charts: {}",
        dir.join("report.md").display()
    ));
    printed
}
